"""`kaldilat align` and `ForcedAligner` with the demo's GMM."""

import json
import shutil

import numpy as np
import pytest
import soundfile

import kaldilat
from tests.support.bad_input import TEXT_VARIANTS
from tests.support.recordings import RATE, read_demo_features, write_matrix_table
from tests.support.shell import DEMO

TEXTS = dict(line.split(" ", 1) for line in (DEMO / "text").read_text().splitlines())
KEYS = list(TEXTS)
ALIGN = "kaldilat align $DEMO"


@pytest.fixture(scope="module")
def aligner():
    return kaldilat.ForcedAligner(DEMO)


@pytest.fixture
def corpus(sh):
    """Two speakers with two recordings each, whose files have the same names."""
    for index, key in enumerate(KEYS[:4]):
        (directory := sh.directory / f"corpus/speaker{index // 2}").mkdir(parents=True, exist_ok=True)
        shutil.copy(get_clip(key), directory / f"take{index % 2}.flac")
        (directory / f"take{index % 2}.lab").write_text(TEXTS[key].capitalize() + ".\n")
    return sh


def get_clip(key):
    return DEMO / f"audio/{key}.flac"


def read_samples(key):
    return soundfile.read(get_clip(key), dtype="float32")[0]


def read_report(sh, directory="out"):
    return [line.split("\t") for line in sh.read(f"{directory}/report.tsv").splitlines()[1:]]


def read_words(sh, directory="out"):
    records = map(json.loads, sh(f"kaldilat transcribe {directory} --format json").out.splitlines())
    return {record["utterance"]: record["words"] for record in records}


def format_textgrid(tiers):
    lines = ['"ooTextFile"', '"TextGrid"', "0 100 <exists>", str(len(tiers))]
    for name, intervals in tiers.items():
        lines.append(f'"IntervalTier" "{name}" 0 100 {len(intervals)}')
        lines += [f'{start} {end} "{text}"' for start, end, text in intervals]
    return "\n".join(lines)


def test_times_agree_with_those_of_decoding(aligner):
    recognizer, differences = kaldilat.Recognizer(DEMO), []
    for key in KEYS[:8]:
        alignment, recognition = aligner.align(get_clip(key), TEXTS[key]), recognizer.recognize(get_clip(key))
        assert [word.word for word in alignment.words] == TEXTS[key].split()
        if recognition.text == TEXTS[key]:
            differences += [
                abs(a.start - b.start) for a, b in zip(alignment.words, recognition.words(), strict=True)
            ]
    assert len(differences) > 20
    assert np.mean(differences) < 0.02


def test_phones_fill_their_words(aligner):
    alignment = aligner.align(get_clip(KEYS[0]), TEXTS[KEYS[0]])
    phones = [phone for phone in alignment.phones if alignment.words[phone.word_index].word == "six"]
    assert [phone.name for phone in phones] == ["S", "IH", "K", "S"]
    assert (phones[0].start, phones[-1].end) == pytest.approx(alignment.words[2][1:3])


def test_an_unknown_word_gets_a_pronunciation(aligner):
    expected = aligner.align(get_clip(KEYS[0]), TEXTS[KEYS[0]])
    actual = aligner.align(get_clip(KEYS[0]), TEXTS[KEYS[0]].replace("seats", "seets"))
    assert [(finding.kind, finding.text) for finding in actual.findings] == [("predicted", "seets")]
    assert actual.words[3][1:3] == pytest.approx(expected.words[3][1:3], abs=0.05)


def test_the_command_and_the_library_agree(corpus, aligner):
    printed = corpus(f"{ALIGN} corpus --out out").out
    scores = aligner.align_corpus(corpus.directory / "corpus", corpus.directory / "library", num_threads=2)
    assert list(scores) == ["speaker0-take0", "speaker0-take1", "speaker1-take0", "speaker1-take1"]
    assert printed == "".join(f"{key} {score:.3f}\n" for key, score in scores.items())
    assert read_words(corpus) == read_words(corpus, "library")
    assert kaldilat.DecodeDir(corpus.directory / "out").alignment_scores() == pytest.approx(scores, abs=1e-4)
    corpus(f"{ALIGN} corpus/speaker0/take0.flac --out one")
    words = aligner.align(get_clip(KEYS[0]), corpus.read("corpus/speaker0/take0.lab")).words
    assert [(word["word"], word["start"]) for word in read_words(corpus, "one")["take0"]] == [
        (word.word, round(word.start, 3)) for word in words
    ]


def test_the_output_is_a_decode_directory(corpus):
    corpus(f"{ALIGN} corpus --out out; kaldilat transcribe out grids --format textgrid")
    assert 'name = "phones"' in corpus.read("grids/speaker0-take0.TextGrid")
    assert "vienna tonight." in corpus("kaldilat transcribe out --format srt --only speaker0-take0").out
    assert "speaker0-take0" in corpus("kaldilat search out tonight").out


def test_kaldi_reads_the_alignments(corpus, kaldi):
    corpus(f"{ALIGN} corpus --out out")
    command = (
        "zcat out/lat.1.gz | lattice-best-path ark:- '' ark:- | ali-to-phones out/final.mdl ark:- ark,t:-"
    )
    assert kaldi(command).out == corpus(command).out != ""


def test_jobs_give_the_same_result(corpus):
    corpus(f"{ALIGN} corpus --out out; for job in 2 1; do {ALIGN} corpus --out jobs --job $job/2; done")
    assert read_words(corpus, "jobs") == read_words(corpus)
    assert read_report(corpus, "jobs") == read_report(corpus)
    assert corpus.read("jobs/utt2spk").split()[1::2] == ["speaker0", "speaker0", "speaker1", "speaker1"]


def test_a_wrong_transcript_heads_the_report(corpus):
    corpus.write("corpus/speaker1/take1.lab", TEXTS[KEYS[9]])
    assert "unspoken" in corpus(f"{ALIGN} corpus --out out").get_messages("WARNING")[0]
    scores = {row[0]: float(row[1]) for row in read_report(corpus)}
    assert next(iter(scores)) == "speaker1-take1"
    assert sorted(scores.values())[0] < 0.5 < sorted(scores.values())[1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("rm take0.lab", "has no .lab, .txt or .TextGrid file"),
        ("printf 'caf\\xe9' >take0.lab", "take0.lab': line 1 is not valid UTF-8"),
        ("echo 0.1 0.5 six >take0.lab", "two times"),
        ("mv take0.lab take0.TextGrid", "ooTextFile"),
        ("echo junk >take0.flac", "take0.flac"),
    ],
)
def test_a_failure_is_reported_and_stops_no_other(corpus, change, cause):
    corpus(f"chmod -R u+w corpus; cd corpus/speaker0; {change}")
    assert cause in corpus(f"{ALIGN} corpus --out out").get_messages("WARNING")[0]
    key, _, kind, _, _, text = read_report(corpus)[0]
    assert (key, kind, cause in text) == ("speaker0-take0", "failed", True)
    assert len(read_words(corpus)) == 3


def test_a_failed_run_keeps_the_earlier_result(corpus):
    corpus(f"{ALIGN} corpus --out out")
    expected = read_words(corpus)
    assert "--overwrite" in corpus.get_error(f"{ALIGN} corpus --out out")
    corpus(f"rm corpus/*/*.lab; {ALIGN} corpus --out out --overwrite", status=1)
    assert read_words(corpus) == expected


def test_a_transcript_without_a_recording_is_reported(corpus):
    result = corpus(f"rm -f corpus/speaker0/take0.flac; {ALIGN} corpus --out out")
    assert "take0.lab" in result.get_messages("WARNING")[0]


@pytest.mark.parametrize("form", [*TEXT_VARIANTS, "utf-16"])
def test_a_transcript_as_users_save_it(corpus, form):
    command, path = (
        f"{ALIGN} corpus/speaker0/take0.flac --out",
        corpus.directory / "corpus/speaker0/take0.lab",
    )
    corpus(f"{command} out")
    path.write_bytes(
        TEXT_VARIANTS[form](path.read_bytes()) if form in TEXT_VARIANTS else path.read_text().encode(form)
    )
    corpus(f"{command} variant")
    assert read_words(corpus, "variant") == read_words(corpus)


def test_the_intervals_of_a_textgrid_are_utterances(sh, aligner):
    first, second = map(read_samples, KEYS[:2])
    soundfile.write(sh.directory / "talk.wav", np.concatenate([first, second]), RATE)
    middle, end = len(first) / RATE, (len(first) + len(second)) / RATE
    tiers = {"Ann": [(0, middle, TEXTS[KEYS[0]]), (middle, end, "")], "Bo": [(middle, end, TEXTS[KEYS[1]])]}
    sh.write("talk.TextGrid", format_textgrid(tiers | {"notes": [(0, end, "not speech")]}))
    sh(f"{ALIGN} talk.wav --out out")
    _, words = read_words(sh).values()
    expected = [middle + word.start for word in aligner.align(second, TEXTS[KEYS[1]], RATE).words]
    assert [word["start"] for word in words] == pytest.approx(expected, abs=0.011)
    assert '"speaker": "talk-Bo"' in sh("kaldilat transcribe out --format json").out.replace('":"', '": "')
    assert 'name = "Ann - phones"' in sh("kaldilat transcribe out --format textgrid").out


@pytest.mark.parametrize("tier", ["Ann", "words"])
def test_a_textgrid_of_utterances_is_not_replaced(sh, tier):
    shutil.copy(get_clip(KEYS[0]), sh.directory / "talk.flac")
    sh.write("talk.TextGrid", content := format_textgrid({tier: [(0, 2.5, TEXTS[KEYS[0]])]}))
    sh(f"{ALIGN} talk.flac --out out")
    assert "is not replaced" in sh.get_error("kaldilat transcribe out . --format textgrid")
    assert sh.read("talk.TextGrid") == content


def test_an_earlier_alignment_is_replaced_but_is_no_transcript(corpus):
    corpus(f"{ALIGN} corpus/speaker0 --out out")
    corpus("for run in 1 2; do kaldilat transcribe out corpus/speaker0 --format textgrid || exit; done")
    result = corpus(f"rm corpus/speaker0/take0.lab; {ALIGN} corpus/speaker0 --out again")
    assert "it is an alignment" in result.get_messages("WARNING")[0]


def test_a_textgrid_covers_trailing_silence(sh):
    soundfile.write(sh.directory / "a.wav", np.pad(read_samples(KEYS[0]), (0, 9 * RATE))[: 9 * RATE], RATE)
    sh.write("a.txt", TEXTS[KEYS[0]])
    assert "\nxmax = 9.0\n" in sh(f"{ALIGN} a.wav --out out; kaldilat transcribe out --format textgrid").out


def test_accents_that_the_lexicon_lacks_are_ignored(aligner):
    alignment = aligner.align(get_clip(KEYS[0]), TEXTS[KEYS[0]].replace("vienna", "viénna"))
    assert (alignment.words[5].word, alignment.findings) == ("viénna", [])


def test_a_data_directory_of_features_with_a_model_that_has_no_graph(sh):
    sh("""
        mkdir -p data exp lang/phones; cd $DEMO; cp final.mdl tree $OLDPWD/exp; cp text $OLDPWD/data
        cp words.txt phones.txt $OLDPWD/lang; cp align_lexicon.int word_boundary.int $OLDPWD/lang/phones
    """)
    write_matrix_table(
        sh.directory / "data",
        "feats",
        {key: matrix[:, :13].copy() for key, matrix in read_demo_features().items()},
        "data/",
    )
    assert "--lang" in sh.get_error("kaldilat align exp data --out out")
    sh("kaldilat align exp data --lang lang --out out --verbatim")
    assert sh("kaldilat transcribe out").out == (DEMO / "text").read_text()


def test_a_long_recording_with_edits(aligner):
    """Digital silence separates some sentences, one is not in the text, and the text has one more."""
    lines, chunks, expected = [], [], []
    for index, key in enumerate(KEYS):
        offset = sum(map(len, chunks)) / RATE
        chunks += [read_samples(key), np.zeros(2 * RATE * (index % 7 == 0), np.float32)]
        lines += ["six seats from paris in vienna before sunday"] * (index == 12)
        if index != 5:
            lines.append(TEXTS[key])
            expected += [offset + word.start for word in aligner.align(get_clip(key), TEXTS[key]).words]
    alignment = aligner.align(np.concatenate(chunks), "\n".join(lines), RATE)
    edits = [finding for finding in alignment.findings if finding.kind in ("unspoken", "untranscribed")]
    assert [(edit.kind, len(edit.text.split())) for edit in edits] == [("untranscribed", 0), ("unspoken", 8)]
    actual = [word.start for word in alignment.words if not word.word.startswith("<")]
    assert np.mean(np.abs(np.subtract(actual, expected)) < 0.05) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("corpus", "--out"),
        ("corpus --out out --channel each", "one channel"),
        ("corpus --out out --frame-shift 0.02", "does not apply"),
        ("corpus/speaker0/take0.lab --out out", "is a transcript"),
        ("corpus --out out --dictionary $DEMO/text", "another model"),
    ],
)
def test_invalid_arguments(corpus, arguments, message):
    assert message in corpus.get_error(f"{ALIGN} {arguments}")
    assert not (corpus.directory / "out").exists()
