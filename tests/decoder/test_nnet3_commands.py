"""nnet3-latgen-faster and the library's networks, on a model that can be checked by eye."""

import numpy as np
import pytest

import kaldilat
from kaldilat.formats.vector import VECTOR
from tests.support.lattices import format_archive
from tests.support.networks import TEXT_MODEL, read_model_bytes
from tests.support.shell import DEMO

# Word 1 is a frame of pdf 0, and word 2 a frame of pdf 1.
GRAPH = "0 0 1 1\n0 0 3 2\n0\n"
DECODE = "nnet3-latgen-faster --acoustic-scale=1 %s final.mdl HCLG.fst ark:feats.ark ark:1.lats ark,t:-"
LOOPED = DECODE.replace("faster", "faster-looped")
SINGLE = "--ivectors=ark:ivectors.ark"
ONLINE = "--online-ivectors=ark:online.ark --online-ivector-period=2"
FEATURES = [[1], [2], [-3], [4]]


@pytest.fixture(autouse=True)
def _write_inputs(sh, monkeypatch):
    sh.write("final.mdl", TEXT_MODEL)
    kaldilat.Fst.from_text(GRAPH).save(sh.directory / "HCLG.fst")
    sh.write("feats.ark", "utt [\n 1\n 2\n -3\n 4 ]\n")
    sh.write("ivectors.ark", "utt [ 5 ]\n")
    sh.write("online.ark", "utt [\n -9\n 20 ]\n")
    monkeypatch.chdir(sh.directory)


def test_log_likelihoods():
    model = kaldilat.Model("final.mdl")
    assert (model.feature_dim, model.ivector_dim, model.num_pdfs) == (1, 1, 2)
    np.testing.assert_allclose(
        model.log_likelihoods(FEATURES, ivectors=[5]), [[6, 5], [6, 1], [7, 9], [2, 9]], atol=1e-6
    )
    assert model.log_likelihoods(np.zeros((0, 1)), ivectors=[5]).shape == (0, 2)


@pytest.mark.parametrize(
    ("options", "chunking", "ivectors", "words"),
    [
        (SINGLE, {}, {"ivectors": [5]}, [1, 1, 2, 2]),
        (SINGLE, {"frame_subsampling_factor": 3}, {"ivectors": [5]}, [1, 2]),
        # One chunk takes the i-vector of its middle frame, and two chunks take one each.
        (ONLINE, {}, {"ivectors": [[-9], [20]], "ivector_period": 2}, [2, 2, 2, 2]),
        (ONLINE, {"frames_per_chunk": 2}, {"ivectors": [[-9], [20]], "ivector_period": 2}, [2, 2, 1, 1]),
    ],
)
def test_the_command_and_the_library_decode_identically(options, chunking, ivectors, words, sh):
    options += "".join(f" --{name}={value}" for name, value in chunking.items())
    assert sh(DECODE % options).out.split() == ["utt", *map(str, words)]
    decoder = kaldilat.Decoder("HCLG.fst", kaldilat.Model("final.mdl", **chunking), acoustic_scale=1)
    assert decoder.decode_features(FEATURES, **ivectors) == dict(kaldilat.read_lattices("1.lats"))["utt"]


def test_the_library_takes_the_frame_rate_from_the_recipe_and_never_guesses_it(sh):
    chain = TEXT_MODEL.replace("<PdfClass> 0", "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1")
    sh.write(
        "final.mdl", chain.replace("Triples> 2 1 0 0 2 0 1 </Triples", "Tuples> 2 1 0 0 1 2 0 0 1 </Tuples")
    )
    with pytest.raises(ValueError, match="pass frame_subsampling_factor to Model"):
        kaldilat.Model("final.mdl").log_likelihoods(FEATURES, ivectors=[5])
    sh.write("frame_subsampling_factor", "3\n")
    assert len(kaldilat.Model("final.mdl").log_likelihoods(FEATURES, ivectors=[5])) == 2
    assert (
        len(kaldilat.Model("final.mdl", frame_subsampling_factor=1).log_likelihoods(FEATURES, ivectors=[5]))
        == 4
    )


def test_kaldi_decodes_this_model_identically(sh, kaldi):
    options = f"{ONLINE} --frames-per-chunk=2 --optimization.optimize=false --computation.debug=false"
    assert sh(DECODE % options).out == kaldi(DECODE % options).out


@pytest.mark.parametrize("shell_name", ["sh", "kaldi"])
def test_a_looped_chunk_takes_the_ivector_at_the_end_of_its_input(shell_name, sh, request):
    # Chunk 0 reads frames 0 and 1, and takes row 2 for both. Chunk 1 takes row 3, for frame 2.
    ivectors = [[0], [0], [-9], [20], [-9]]
    sh.write("online.ark", "utt [\n 0\n 0\n -9\n 20\n -9 ]\n")
    options = "--online-ivectors=ark:online.ark --online-ivector-period=1 --frames-per-chunk=1"
    assert request.getfixturevalue(shell_name)(LOOPED % options).out == "utt 2 2 2 1 \n"
    model = kaldilat.Model("final.mdl", looped=True, frames_per_chunk=1)
    decoder = kaldilat.Decoder("HCLG.fst", model, acoustic_scale=1)
    lattice = decoder.decode_features(FEATURES, ivectors=ivectors, ivector_period=1)
    assert lattice.best_path().words == dict(kaldilat.read_lattices("1.lats"))["utt"].best_path().words


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("ReplaceIndex(input, t, 0)", "cannot be streamed: a ReplaceIndex reads a node other than"),
        ("IfDefined(Offset(input, -999))", "cannot be streamed in chunks of 2 frames"),
    ],
)
def test_a_network_that_cannot_be_streamed_is_refused(new, cause, sh):
    sh.write("final.mdl", TEXT_MODEL.replace("input=input", f"input={new}"))
    assert f"final.mdl: the network {cause}" in sh.get_error(LOOPED % f"{SINGLE} --frames-per-chunk=2")
    with pytest.raises(kaldilat.KaldilatError, match=cause):
        kaldilat.Model("final.mdl", looped=True, frames_per_chunk=2)


def test_a_looped_blstm_gives_a_warning(sh):
    sh.write("final.mdl", read_model_bytes("blstm"))
    with pytest.warns(match="backward recurrence"):
        kaldilat.Model("final.mdl", looped=True, frame_subsampling_factor=1)


def test_a_looped_model_refuses_extra_context():
    with pytest.raises(ValueError, match="extra_left_context_initial is the only extra context"):
        kaldilat.Model("final.mdl", looped=True, extra_left_context=40)


def test_ivectors_of_speakers_and_a_table_of_graphs(sh):
    sh.write("ivectors.ark", b"anna " + VECTOR.encode(np.float32([5]), True))
    sh.write("utt2spk", "utt anna\n")
    sh.write("graphs.txt", format_archive(utt="0 0 1 7; 0 0 3 8; 0"))
    command = DECODE.replace("HCLG.fst", "ark:graphs.txt") % f"{SINGLE} --utt2spk=ark:utt2spk"
    assert sh(command).out == "utt 7 7 8 8 \n"


def test_a_model_with_a_bom_and_crlf(sh):
    sh.write("final.mdl", "\ufeff" + TEXT_MODEL.replace("\n", "\r\n"))
    assert sh(DECODE % SINGLE).out == "utt 1 1 2 2 \n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (SINGLE, "its i-vector is not in 'ivectors.ark'"),
        (ONLINE, "its i-vectors are not in 'online.ark'"),
        (f"{SINGLE} --utt2spk=ark:utt2spk", "the i-vector of its speaker anna is not in"),
    ],
)
def test_an_utterance_without_its_ivector_is_skipped(options, cause, sh):
    sh("printf 'other [\\n 1 ]\\n' >>feats.ark; echo other anna >utt2spk; echo utt utt >>utt2spk")
    result = sh(DECODE % options)
    assert [line.split()[0] for line in result.out.splitlines()] == ["utt"]
    assert f"other: {cause}" in result.get_messages("WARNING")[0]


@pytest.mark.parametrize(
    ("options", "file", "content", "cause"),
    [
        (SINGLE, "feats.ark", "utt [ 1 2 ]\n", "utt: the features have 2 dimensions, but the model has 1"),
        (SINGLE, "feats.ark", "utt [ nan ]\n", "utt: the feature in frame 0, column 0 is nan"),
        (
            SINGLE,
            "ivectors.ark",
            "utt [ 1 2 ]\n",
            "utt: the i-vectors have 2 dimensions, but the model has 1",
        ),
        (SINGLE, "ivectors.ark", "utt [ ]\n", "utt: the i-vector matrix has 0 rows"),
        (ONLINE, "online.ark", "utt [ 1 2 3 ]\n", "utt: the i-vectors have 3 dimensions"),
        (ONLINE, "feats.ark", "utt [" + " 1\n" * 200 + "]\n", "is the i-vector period wrong?"),
        ("", "", "", "needs i-vectors of 1 dimensions, but none were given"),
        (f"{SINGLE} {ONLINE}", "", "", "both kinds of i-vector"),
        ("--online-ivectors=ark:online.ark", "", "", "need --online-ivector-period"),
        (f"{SINGLE} --extra-left-context=99999", "", "", "--extra-left-context: 99999 is more than"),
        (SINGLE, "final.mdl", (DEMO / "final.mdl").read_bytes(), "has GMMs and no nnet3 network"),
        (SINGLE, "final.mdl", TEXT_MODEL.partition("<Nnet3>")[0], "nothing follows its transition model"),
        (SINGLE, "final.mdl", "".join(TEXT_MODEL.partition("<Nnet3>")[1:]), "nnet3-am-init adds one"),
        (SINGLE, "HCLG.fst", (DEMO / "HCLG.fst").read_bytes(), "was the graph built for another model?"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mismatched_inputs(options, file, content, cause, sh):
    if file:
        sh.write(file, content)
    assert cause in sh.get_error(DECODE % options)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("RectifiedLinear", "Swish", "SwishComponent relu: Kaldi has no component of this type"),
        ("<Dim> 1", "<Dim> 2", "node tdnn: its input has 3 dimensions, expected 2"),
        ("<Dim> 1", "<Dim> 2000000000", "its <Dim> is 2000000000"),
        ("<TimeOffsets>", "<Offsets>", "its field <TimeOffsets> is missing"),
        ("[ -1 1 ]", "[ -1 0 1 ]", "its size 4 is not a multiple of 3"),
        ("[ -1 1 ]", "[ -1 99999 ]", "span more than the limit"),
        ("input=input", "input=Offset(relu, -1)", "output cannot be computed"),
        (
            "input=input",
            "input=Mean(input)",
            "node relu: its input has an unknown or ill-formed function Mean",
        ),
        ("input=input", "input=Offset(input, 1", "node relu: its input has an unknown or ill-formed"),
        ("input=input", "input=feats", "node relu: it reads 'feats'"),
        ("component=relu", "component=lost", "there is no component 'lost'"),
        ("name=output", "name=output-xent", "no output-node named output"),
        ("[ 1 0.3678794 ]", "[ 1 ]", "1 priors for 2 outputs"),
        ("2 0 1 </Triples>", "2 0 2 </Triples>", "2 outputs for 3 pdfs"),
        ("<Priors> [ 1 0.3678794 ]", "", "is the file truncated?"),
    ],
)
def test_an_invalid_network_is_reported_and_its_transition_model_still_loads(old, new, cause, sh):
    sh.write("final.mdl", TEXT_MODEL.replace(old, new))
    message = sh.get_error(DECODE % SINGLE)
    assert "final.mdl" in message
    assert cause in message
    model = kaldilat.Model("final.mdl")
    assert model.phones() == [0, 1, 1, 2, 2]
    with pytest.raises(ValueError, match=cause):
        model.log_likelihoods(FEATURES, ivectors=[5])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("input=input", "input=IfDefined(Offset(relu, -1))", "recurrence through relu has no first frame"),
        ("ReplaceIndex(ivector, t, 0)", "Round(ivector, 2)", "from a chunk and one i-vector"),
        ("0 0 0 2 ]", "0 0 0 nan ]", "the score of frame 0, column 1 is nan"),
    ],
)
def test_networks_that_fail_on_a_chunk(old, new, cause, sh):
    sh.write("final.mdl", TEXT_MODEL.replace(old, new))
    assert cause in sh.get_error(DECODE % SINGLE)


def test_the_library_reports_ivector_errors():
    model = kaldilat.Model("final.mdl")
    with pytest.raises(ValueError, match="ivector_period is 0"):
        model.log_likelihoods(FEATURES, ivectors=[[1], [2]])
    with pytest.raises(kaldilat.KaldilatError, match="needs i-vectors"):
        model.log_likelihoods(FEATURES)
    with pytest.raises(kaldilat.KaldilatError, match="takes none"):
        kaldilat.Model(DEMO / "final.mdl").log_likelihoods(np.zeros((1, 39)), ivectors=[1])
