"""Decoding with fMLLR. The adapted model is the demo's, for features of three times the size."""

import re
import weakref

import numpy as np
import pytest

import kaldilat
from egs.benchmark.fmllr import TRAIN_SAT
from kaldilat.pipelines.recognize import adaptation
from tests.support.recordings import CLIPS, RATE, format_matrix, read_clip, scale_gmms, write_wav
from tests.support.shell import DEMO, ROOT, Shell

SPEAKER_INDEPENDENT = "--acoustic-model sat/final.alimdl"
REFERENCES = dict(line.split(maxsplit=1) for line in (DEMO / "text").read_text().splitlines())


@pytest.fixture
def sat(sh, monkeypatch):
    """The model is in `sat`, and `data` has the clips of two speakers."""
    monkeypatch.chdir(sh.directory)
    sh("mkdir sat data; cp $DEMO/{HCLG.fst,words.txt,word_boundary.int,silence.csl,mfcc.conf} sat")
    sh("cp $DEMO/final.mdl sat/final.alimdl; cp $DEMO/text data")
    sh.write("sat/final.mdl", scale_gmms(DEMO / "final.mdl", 3))
    clips = [clip for clip in CLIPS if clip.name.startswith(("awb", "kal"))]
    sh.write("data/wav.scp", "".join(f"{clip.stem} {clip}\n" for clip in clips))
    sh.write("data/utt2spk", "".join(f"{clip.stem} {clip.stem[:3]}\n" for clip in clips))
    return sh


def count_errors(sh, arguments):
    command = f"kaldilat decode {arguments} | compute-wer --mode=present ark:$DEMO/text ark:-"
    return int(re.search(r"\[ (\d+)", sh(command).out)[1])


def read_lattices(sh, arguments, directory):
    sh(f"kaldilat decode sat {arguments} --out {directory}")
    return sh(f"gunzip -c {directory}/lat.*.gz | lattice-copy ark:- ark,t:-").out


def test_the_adapted_model_needs_and_gets_a_transform(sat):
    sat("cp sat/final.mdl sat/copy.mdl")
    assert count_errors(sat, "sat data --acoustic-model sat/copy.mdl") > 50
    assert count_errors(sat, "sat data") <= count_errors(sat, f"sat data {SPEAKER_INDEPENDENT}")
    assert read_lattices(sat, "data", "default") != read_lattices(sat, f"data {SPEAKER_INDEPENDENT}", "plain")


def test_naming_the_adapted_model_changes_nothing(sat):
    finished = sat("kaldilat decode sat data --acoustic-model sat/final.mdl")
    assert "Estimating fMLLR" in finished.err
    assert finished.out == sat("kaldilat decode sat data").out


def test_threads_jobs_and_the_library_give_the_same_lattices(sat):
    expected = read_lattices(sat, "data", "single")
    assert read_lattices(sat, "data --num-threads 4", "threads") == expected
    sat("kaldilat decode sat data --job 2/2 --out jobs")
    assert read_lattices(sat, "data --job 1/2", "jobs") == expected
    # The commands keep BLAS on one thread, and its rounding depends on that.
    code = "import kaldilat; kaldilat.Recognizer('sat').decode('data', 'library', num_threads=2)"
    sat(f'OPENBLAS_NUM_THREADS=1 $KALDILAT_PYTHON -c "{code}"')
    assert sat("gunzip -c library/lat.1.gz | lattice-copy ark:- ark,t:-").out == expected


def test_a_short_recording_is_decoded_by_the_speaker_independent_model(sat):
    expected = read_lattices(sat, f"{CLIPS[1]} {SPEAKER_INDEPENDENT}", "independent")
    assert read_lattices(sat, CLIPS[1], "default") == expected


def test_speakers_without_a_transform_are_reported_once(sat):
    message = "is decoded without fMLLR"
    assert sat(f"kaldilat decode sat {CLIPS[1]} {CLIPS[2]} --num-threads 2").err.count(message) == 1
    assert message not in sat("kaldilat decode sat data").err


def test_a_failed_adapted_pass_is_reported(sat, monkeypatch):
    def fail_search(*_):
        raise kaldilat.LatticeError("no path")

    expected = kaldilat.Recognizer("sat", acoustic_model="sat/final.alimdl").decode("data")
    monkeypatch.setattr(adaptation.SpeechSearch, "search_states", fail_search)
    with pytest.warns(kaldilat.KaldilatWarning, match="the adapted model gave no lattice"):
        assert kaldilat.Recognizer("sat").decode("data") == expected


def test_pauses_stay_silent_and_keep_the_times(sat):
    pause = np.random.default_rng(0).normal(0, 1e-3, 2 * RATE)
    parts = [part for index in range(10, 15) for part in (read_clip(index), pause)]
    result = kaldilat.Recognizer("sat").recognize(np.concatenate(parts), RATE)
    expected = " ".join(REFERENCES[clip.stem] for clip in CLIPS[10:15]).split()
    assert len(set(expected) - set(result.text.split())) <= 2
    ends = np.cumsum(list(map(len, parts))) / RATE
    assert all(np.searchsorted(ends, (word.start + word.end) / 2) % 2 == 0 for word in result.words())


def test_an_unusable_utterance_does_not_affect_the_others(sat):
    expected = sat("kaldilat decode sat data").out
    write_wav("short.wav", read_clip(0)[8000:8100])
    sat("for key in short missing; do echo $key $key.wav >>data/wav.scp; echo $key awb >>data/utt2spk; done")
    finished = sat("kaldilat decode sat data --num-threads 2")
    assert finished.out == expected
    assert "shorter than a frame" in finished.get_messages("WARNING")[0]


def test_a_phrase_list_is_decoded_with_adaptation(sat):
    phrases = [REFERENCES[clip.stem] for clip in CLIPS[:5]]
    texts = kaldilat.Recognizer("sat", grammar=phrases).decode("data")
    assert [texts[clip.stem] for clip in CLIPS[:5]] == phrases


def test_batches_are_bounded_and_none_is_short(monkeypatch):
    monkeypatch.setattr(adaptation, "FRAMES_PER_BATCH", 10)
    model_input = adaptation.ModelInput(None, None, np.ones(4, bool), None, None, None)
    batches = adaptation._split_into_batches((index, model_input) for index in range(11))
    assert [[index for index, _ in batch] for batch in batches if batch] == [
        [0, 1, 2],
        [3, 4, 5],
        [6, 7, 8, 9, 10],
    ]


def test_the_passes_of_a_batch_are_freed_after_its_utterances(sat, monkeypatch):
    references, live_counts = [], []
    run_first_pass = adaptation.SpeakerAdapter._run_first_pass

    def record_input(adapter, model_input):
        references.append(weakref.ref(model_input.features))
        live_counts.append(sum(reference() is not None for reference in references))
        return run_first_pass(adapter, model_input)

    monkeypatch.setattr(adaptation.SpeakerAdapter, "_run_first_pass", record_input)
    sat.write("data/wav.scp", "".join(f"{clip.stem} {clip}\n" for clip in CLIPS))
    sat.write("data/utt2spk", "".join(f"{clip.stem} {clip.stem[:3]}\n" for clip in CLIPS))
    kaldilat.Recognizer("sat").decode("data")
    assert len(live_counts) == 20
    assert max(live_counts) <= 10


@pytest.mark.parametrize("has_model_options", [False, True])
def test_an_online_directory_is_adapted(sat, has_model_options):
    sat("mkdir sat/conf; mv sat/mfcc.conf sat/conf; mv sat/final.{alimdl,oalimdl}")
    sat.write("sat/global_cmvn.stats", format_matrix([[8e4, *np.zeros(12), 1000], np.ones(14)]))
    options = "--mfcc-config=conf/mfcc.conf --global-cmvn-stats=global_cmvn.stats --add-deltas"
    options += " --online-alignment-model=final.oalimdl --model=final.mdl" * has_model_options
    sat.write("sat/conf/online_decoding.conf", options.replace(" ", "\n"))
    independent = "data --acoustic-model sat/final.oalimdl"
    assert count_errors(sat, "sat data") <= count_errors(sat, f"sat {independent}")
    assert read_lattices(sat, "data", "default") != read_lattices(sat, independent, "independent")


def test_an_unrelated_final_model_is_not_used(sat, data_dir):
    sat(f"cp -f {data_dir}/an4/final.mdl sat/final.mdl")
    finished = sat("kaldilat decode sat data")
    assert "differ in their transition-ids" in finished.get_messages("WARNING")[0]
    assert finished.out == sat(f"kaldilat decode sat data {SPEAKER_INDEPENDENT}").out


def test_same_best_paths_as_the_stock_script(recipe):
    kaldi = recipe(use_kaldilat=False)
    kaldi(f"{TRAIN_SAT} 0", timeout=900)
    ours = Shell(kaldi.directory, [ROOT / "bin"])
    options = "--nj 1 --skip-scoring true --first-beam 13 --first-max-active 7000"
    best_paths = "gunzip -c {}/lat.1.gz | lattice-best-path --acoustic-scale=0.0833 ark:- ark,t:-"
    for model in ("exp/deltas0", "exp/lda0"):
        arguments = f"{model}/graph data/heldout0"
        kaldi(f"steps/decode_fmllr.sh {options} {arguments} {model}/kaldi", timeout=600)
        ours(f"kaldilat decode {arguments} --out {model}/ours")
        expected, actual = (
            set(ours(best_paths.format(f"{model}/{name}")).out.splitlines()) for name in ("kaldi", "ours")
        )
        assert len(actual) == len(expected) == 65
        assert len(actual - expected) <= 3
