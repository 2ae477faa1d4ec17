import gc
import json
import random

import pytest

import kaldilat
from tests.support.shell import DEMO


@pytest.fixture
def chain(sh, monkeypatch):
    """The demo set as a directory that was decoded at the weight 14, with frames of 0.03 s."""
    sh("mkdir -p exp/decode/log exp/graph && cp $DEMO/lat.1.gz exp/decode && cp $DEMO/final.mdl exp")
    sh("cp $DEMO/{words.txt,word_boundary.int} exp/graph && echo 3 >exp/frame_subsampling_factor")
    sh.write("exp/decode/log/decode.1.log", "# latgen --acoustic-scale=0.0714 exp/final.mdl\n")
    monkeypatch.chdir(sh.directory)
    return kaldilat.DecodeDir(sh.directory / "exp/decode")


def test_lattices_know_their_words_frame_shift_and_scale(chain):
    lattices = dict(chain.lattices())
    lattice = lattices["awb0-test0000"]
    assert (lattice.frame_shift, lattice.acoustic_scale) == pytest.approx((0.03, 1 / 14))
    assert {key: value.best_path().text for key, value in lattices.items()} == chain.transcribe()
    aligned = next(chain.lattices(aligned=True))[1]
    assert [span.start for span in aligned.best_path().word_times(None)][:2] == [25, 75]


def test_every_result_is_the_commands(chain, sh):
    texts = "".join(f"{key} {text}\n" for key, text in chain.transcribe(lmwt=9, mbr=True).items())
    assert texts == sh("kaldilat transcribe --lmwt 9 --decode-mbr true exp/decode").out
    record = json.loads(sh("kaldilat transcribe --format json exp/decode").out.splitlines()[0])
    timed = chain.timed_words()[record["utterance"]]
    assert [round(word.end, 3) for word in timed] == [word["end"] for word in record["words"]]
    chain.write_transcripts("out.ctm")
    assert sh.read("out.ctm") == sh("kaldilat transcribe --format ctm exp/decode").out
    sh.write("keywords.txt", "KW-1\tseattle\nKW-2\tquiet car\n")
    lines = sh("kaldilat search exp/decode --terms-file keywords.txt --format json").out.splitlines()
    hits = chain.search(terms_file="keywords.txt")
    rounded = [hit._replace(posterior=float(f"{hit.posterior:.6g}"))._asdict() for hit in hits]
    assert rounded == [json.loads(line) for line in lines]
    assert {hit.kwid for hit in hits} == {"KW-1", "KW-2"}


def test_scoring_writes_only_when_asked_and_sets_the_defaults(chain, sh):
    references = dict(kaldilat.read_transcripts(DEMO / "text"))
    scores = chain.score(references, lmwts=[2.5, 9], word_penalties=[-1, 0.5])
    assert (chain.lmwt, chain.word_penalty) == (scores.lmwt, scores.word_penalty) != (14, 0)
    assert kaldilat.error_rate(references, chain.transcribe()).percent == scores.percent
    assert min(scores.grid.values()) == round(scores.percent, 2)
    assert sh("ls exp/decode").out == "lat.1.gz\nlog\n"
    character_scores = chain.score(DEMO, characters=True)
    assert chain.score(DEMO, characters=True, save=True).grid == character_scores.grid
    saved = sh("cat exp/decode/scoring_kaldi/best_?er && rm -r exp/decode/scoring_kaldi").out
    assert f"{character_scores.best.errors} / {character_scores.best.words}," in saved
    assert (
        sh("kaldilat score --cer $DEMO $PWD/exp/decode >/dev/null && cat exp/decode/*/best_?er").out == saved
    )


def test_warnings_point_at_the_caller(chain):
    with pytest.warns(kaldilat.KaldilatWarning, match="the vocabulary lacks 'zzz'") as caught:
        assert chain.search(["zzz", "seattle"])
    assert caught[0].filename == __file__


def test_error_rates_are_compute_wers_and_their_alignments_hold_the_counts(sh):
    rng = random.Random(0)
    texts = [{f"u{n}": rng.choices("abc", k=rng.randrange(6)) for n in range(200)} for _ in range(3)]
    for name, text in zip(("ref", "one", "two"), texts, strict=True):
        sh.write(name, "".join(f"{key} {' '.join(words)}\n" for key, words in text.items()))
    rate, other = (kaldilat.error_rate(texts[0], text) for text in texts[1:])
    counts = f"{rate.insertions} ins, {rate.deletions} del, {rate.substitutions} sub"
    assert sh("compute-wer ark:ref ark:one").out.startswith(
        f"%WER {rate.percent:.2f} [ {rate.errors} / {rate.words}, {counts} ]\n"
        f"%SER {rate.wrong_sentences / 2:.2f} [ {rate.wrong_sentences} / {rate.sentences} ]"
    )
    pairs = [pair for alignment in rate.alignments.values() for pair in alignment]
    assert [sum(pair[side] is None for pair in pairs) for side in (0, 1)] == [rate.insertions, rate.deletions]
    report = sh("compute-wer-bootci ark:ref ark:one ark:two").out
    assert "[ {:.2f}, {:.2f} ]".format(*rate.interval()) in report
    assert rate.chance_of_improvement(other) == pytest.approx(float(report.split()[-1]), abs=3)


def test_a_missing_hypothesis_is_an_error_by_default():
    references, hypotheses = {"u": "a b", "v": "c d"}, {"u": "a b", "w": "e"}
    with pytest.raises(ValueError, match="utterance v has no hypothesis"):
        kaldilat.error_rate(references, hypotheses)
    rates = [kaldilat.error_rate(references, hypotheses, mode=mode) for mode in ("present", "all")]
    assert [(rate.percent, rate.missing) for rate in rates] == [(0, ["v"]), (50, ["v"])]
    with pytest.raises(ValueError, match="nothing to score"):
        kaldilat.error_rate({"u": ""}, hypotheses)


def test_each_interface_spells_a_parameter_in_its_own_syntax(sh):
    sh("mkdir decode && cp $DEMO/lat.1.gz decode")
    assert sh.get_error("kaldilat transcribe decode").endswith(" with --lang")
    with pytest.raises(kaldilat.KaldilatError, match=r" with `lang`$"):
        kaldilat.DecodeDir(sh.directory / "decode").transcribe()


def test_only_and_beam_are_the_commands(chain, sh):
    key = "rms0-test0001"
    chain.write_transcripts("one.ctm", only=key, mbr=True, beam=2)
    command = f"kaldilat transcribe --format ctm --only {key} --decode-mbr true exp/decode"
    assert sh.read("one.ctm") == sh(f"{command} --beam 2").out != sh(command).out
    assert list(chain.transcribe(only=key)) == list(chain.timed_words(only=key)) == [key]
    with pytest.raises(kaldilat.KaldilatError, match="no utterance or recording 'nobody'"):
        chain.transcribe(only="nobody")


def test_transcripts_have_the_words_that_were_scored_with_mbr(chain):
    scores = chain.score(f"cat {DEMO}/text |", lmwts=[14], word_penalties=[0], mbr=True, beam=3)
    scored = {key: [word for _, word in pairs if word] for key, pairs in scores.best.alignments.items()}
    assert {key: text.split() for key, text in chain.transcribe().items()} == scored
    assert {key: [timed.word for timed in words] for key, words in chain.timed_words().items()} == scored
    assert chain.transcribe(mbr=False) != chain.transcribe()


def test_references_in_another_letter_case_are_refused(chain):
    with pytest.raises(kaldilat.KaldilatError, match="letter case"):
        chain.score({key: text.upper() for key, text in chain.transcribe().items()})


def test_a_recognition_has_the_words_of_its_decode_directory(tmp_path):
    recognizer = kaldilat.Recognizer(DEMO)
    paths = sorted((DEMO / "audio").iterdir())[:8]
    texts = recognizer.decode(paths, tmp_path / "decode")
    timed_words = kaldilat.DecodeDir(tmp_path / "decode").timed_words()
    for recognition in map(recognizer.recognize, paths):
        expected = texts[recognition.key].split()
        assert recognition.text.split() == [timed.word for timed in recognition.words()] == expected
        assert [timed.word for timed in timed_words[recognition.key]] == expected


def test_threads_give_the_results_of_one_thread(sh):
    def compute_results(num_threads):
        directory = kaldilat.DecodeDir(DEMO, num_threads=num_threads)
        directory.write_transcripts(sh.directory / "out.ctm")
        rescored = directory.rescore(DEMO / "big.arpa.gz", sh.directory / str(num_threads)).folder
        return (
            sh.read("out.ctm"),
            directory.score(DEMO).grid,
            directory.transcribe(mbr=True),
            directory.timed_words(),
            directory.search(["seattle", "quiet car"]),
            sh(f"gunzip <{num_threads}/lat.1.gz | cksum").out,
            rescored.transcribe(),
        )

    assert compute_results(3) == compute_results(1)
    with pytest.raises(ValueError, match="num_threads"):
        kaldilat.DecodeDir(DEMO, num_threads=0)


def test_an_overwritten_mapped_model_does_not_fail_calls_that_do_not_use_it(tmp_path):
    path = tmp_path / "G.carpa"
    kaldilat.LanguageModel(DEMO / "big.arpa.gz", symbols=DEMO / "words.txt").save(path)
    model = kaldilat.LanguageModel(path, symbols=DEMO / "words.txt", mapped=True)
    path.write_bytes(b"")
    assert len(kaldilat.DecodeDir(DEMO).transcribe()) == 20
    assert kaldilat.Recognizer(DEMO).recognize(DEMO / "audio/awb0-test0000.flac").text.endswith("tonight")
    with pytest.raises(kaldilat.KaldilatError, match="changed while it was in use"):
        model.score("vienna")
    # Commands that later tests run in this process check every mapped file.
    del model
    gc.collect()


@pytest.mark.parametrize("num_threads", [1, 2])
def test_a_warning_during_discovery_points_at_the_callers_line(chain, sh, num_threads):
    sh("mv exp/decode/lat.{1,2}.gz && gzip </dev/null >exp/decode/lat.1.gz")
    with pytest.warns(kaldilat.KaldilatWarning, match="holds no lattices") as caught:
        kaldilat.DecodeDir("exp/decode", num_threads=num_threads).transcribe()
    assert {warning.filename for warning in caught} == {__file__}
