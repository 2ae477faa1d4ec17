"""Compares each library call with its command on the demo set. Commands are compared with Kaldi elsewhere."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kaldilat

# Not representable in float32, so that the rounding of scales matters.
SCALE = 0.0714
SCALE_OPTION = f"--acoustic-scale={SCALE}"
SEARCH_OPTIONS = f"{SCALE_OPTION} --beam=11 --lattice-beam=4 --allow-partial"
PRUNE_PIPE = f"lattice-prune {SCALE_OPTION} --beam=1 ark:lat.1.gz ark:- |"
ALIGNMENT_PIPE = "lattice-best-path ark:lat.1.gz ark:/dev/null ark:- |"
BOOST_OPTIONS = "--b=0.1 --max-silence=0.5 --silence-phones=1:2"


class Files:
    def __init__(self):
        self.model = kaldilat.Model("final.mdl")
        self.old, self.new = kaldilat.LanguageModel("G.fst"), kaldilat.LanguageModel("G.carpa")
        self.arpa = kaldilat.LanguageModel("big.arpa.gz", symbols="words.txt")
        self.grammar = kaldilat.Fst("G.fst")
        self.aligner = kaldilat.WordAligner(self.model, word_boundary="word_boundary.int")
        self.lexicon_aligner = kaldilat.WordAligner(self.model, lexicon="align_lexicon.int")
        self.lattices = dict(kaldilat.read_lattices("lat.1.gz", symbols="words.txt"))


@pytest.fixture
def files(demo):
    return Files()


def split_output(result):
    return [line.split() for line in result.out.splitlines()]


def prune_narrowly(lattice):
    return lattice.prune(1, acoustic_scale=SCALE)


OPERATIONS = {
    f"lattice-scale {SCALE_OPTION} --lm-scale=0.3": lambda x, _: x.scale(acoustic_scale=SCALE, lm_scale=0.3),
    "lattice-add-penalty --word-ins-penalty=0.3": lambda x, _: x.add_word_penalty(0.3),
    f"lattice-prune {SCALE_OPTION} --beam=3.3": lambda x, _: x.prune(3.3, acoustic_scale=SCALE),
    f"lattice-1best {SCALE_OPTION} --lm-scale=0.9 --word-ins-penalty=0.7": lambda x, _: (
        x.best_path(acoustic_scale=SCALE, lm_scale=0.9, word_penalty=0.7).lattice
    ),
    f"lattice-determinize-pruned {SCALE_OPTION} --beam=3": lambda x, _: x.determinize(
        3, acoustic_scale=SCALE
    ),
    f"lattice-determinize-phone-pruned {SCALE_OPTION} --beam=3 final.mdl": lambda x, files: x.determinize(
        3, acoustic_scale=SCALE, model=files.model
    ),
    "lattice-minimize": lambda x, _: x.minimize(),
    "lattice-copy --write-compact=false": lambda x, _: x.to_plain(),
    "lattice-compose --phi-label=$(awk '/^#0/ { print $2 }' words.txt) IN G.fst": lambda x, files: x.compose(
        files.grammar, phi_label="#0"
    ),
    "lattice-project ark:lat.1.gz ark:- | lattice-compose IN ark:-": lambda x, _: x.compose(x),
    "lattice-union IN ark:lat.1.gz": lambda x, _: x.union(x).determinize(np.inf),
    "lattice-lmrescore-const-arpa --lm-scale=0.7 IN G.carpa": lambda x, files: x.rescore(
        files.new, weight=0.7
    ),
    f"lattice-lmrescore-pruned {SCALE_OPTION} --add-const-arpa G.fst G.carpa": lambda x, files: (
        x.rescore_pruned(files.old, files.new, acoustic_scale=SCALE)
    ),
    "lattice-align-words word_boundary.int final.mdl": lambda x, files: x.align_words(files.aligner),
    "lattice-align-words-lexicon align_lexicon.int final.mdl": lambda x, files: x.align_words(
        files.lexicon_aligner
    ),
    "lattice-align-phones --replace-output-symbols final.mdl": lambda x, files: x.align_phones(files.model),
    "lattice-align-phones --remove-epsilon=false final.mdl": lambda x, files: x.align_phones(
        files.model, keep_words=True
    ),
    "lattice-scale --acoustic2lm-scale=0.3 --lm2acoustic-scale=2": lambda x, _: x.scale(
        acoustic_to_lm=0.3, lm_to_acoustic=2
    ),
    f"lattice-limit-depth {SCALE_OPTION} --max-arcs-per-frame=9": lambda x, _: x.limit_depth(
        9, acoustic_scale=SCALE
    ),
    f"lattice-determinize-pruned {SCALE_OPTION} --beam=1 --write-compact=false": lambda x, _: x.determinize(
        1, acoustic_scale=SCALE, compact=False
    ),
    "lattice-push --push-weights=false": lambda x, _: x.push(weights=False),
    "lattice-reverse": lambda x, _: x.reverse(),
    "lattice-project": lambda x, _: x.project(),
    "lattice-rmali": lambda x, _: x.remove_alignments(),
    "lattice-expand-ngram --n=2": lambda x, _: x.expand_ngram(2),
    f"lattice-expand {SCALE_OPTION} --epsilon=0.3": lambda x, _: x.expand(0.3, acoustic_scale=SCALE),
    "lattice-add-trans-probs --self-loop-scale=0.1 final.mdl": lambda x, files: x.add_transition_costs(
        files.model, self_loop_scale=0.1
    ),
    "lattice-to-phone-lattice final.mdl": lambda x, files: x.to_phones(files.model),
    "lattice-to-phone-lattice --replace-words=false final.mdl": lambda x, files: x.to_phones(
        files.model, replace_words=False
    ),
    f"{PRUNE_PIPE} lattice-interp --alpha=0.7 IN ark:-": lambda x, _: x.interpolate(
        prune_narrowly(x), alpha=0.7
    ),
    f"{PRUNE_PIPE} lattice-difference IN ark:-": lambda x, _: x.difference(prune_narrowly(x)),
    f"{PRUNE_PIPE} lattice-combine {SCALE_OPTION} --lat-weights=3:1 IN ark:-": lambda x, _: x.combine(
        prune_narrowly(x), weights=[3, 1], acoustic_scale=SCALE
    ),
    f"{ALIGNMENT_PIPE} lattice-boost-ali {BOOST_OPTIONS} final.mdl IN ark:-": lambda x, files: x.boost(
        files.model, x.best_path().alignment, factor=0.1, silence_phones=[1, 2], silence_error=0.5
    ),
    "lattice-lmrescore-const-arpa IN G.carpa": lambda x, files: x.rescore(files.arpa),
}


@pytest.mark.parametrize("command", OPERATIONS)
def test_lattices_have_the_same_bytes_on_any_thread(demo, files, tmp_path, command):
    line = command.replace("IN", "ark:lat.1.gz") if "IN" in command else f"{command} ark:lat.1.gz"
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda lattice: OPERATIONS[command](lattice, files), files.lattices.values())
        assert kaldilat.write_lattices(tmp_path / "out", zip(files.lattices, results, strict=True)) == 20
    assert (tmp_path / "out").read_bytes() == demo(f"{line} ark:-").stdout


def test_n_best(demo, files, tmp_path):
    demo(f"lattice-to-nbest {SCALE_OPTION} --n=5 ark:lat.1.gz ark:{tmp_path}/out")
    assert dict(kaldilat.read_lattices(tmp_path / "out")) == {
        f"{key}-{rank}": path.lattice
        for key, lattice in files.lattices.items()
        for rank, path in enumerate(lattice.n_best(5, acoustic_scale=SCALE), 1)
    }


def test_word_times(demo, files):
    ctm = demo(
        f"lattice-1best {SCALE_OPTION} ark:lat.1.gz ark:- | lattice-align-words word_boundary.int final.mdl "
        "ark:- ark:- | nbest-to-ctm --frame-shift=1 --precision=0 ark:- -"
    )
    assert split_output(ctm) == [
        [key, "1", str(span.start), str(span.end - span.start), str(span.id)]
        for key, lattice in files.lattices.items()
        for span in lattice.best_path(acoustic_scale=SCALE).word_times(files.aligner)
    ]


@pytest.mark.parametrize("improve", [True, False])
def test_mbr(demo, files, improve):
    ctm = demo(
        "lattice-align-words word_boundary.int final.mdl ark:lat.1.gz ark:- | lattice-to-ctm-conf "
        f"{SCALE_OPTION} --decode-mbr={improve} --frame-shift=1 --confidence-digits=5 ark:- -"
    )
    rows = []
    for lattice in files.lattices.values():
        words = None if improve else lattice.best_path(acoustic_scale=SCALE).text
        consensus = lattice.align_words(files.aligner).mbr(acoustic_scale=SCALE, words=words)
        columns = zip(consensus.times, consensus.words, consensus.confidences, strict=True)
        rows += [(start, end - start, word, confidence) for (start, end), word, confidence in columns]
    np.testing.assert_allclose(rows, np.array([row[2:] for row in split_output(ctm)], float), atol=1e-4)


def test_posteriors(demo, files):
    output = split_output(demo(f"lattice-arc-post {SCALE_OPTION} --min-post=-1 ark:lat.1.gz -"))
    arcs = np.concatenate([x.arc_posteriors(acoustic_scale=SCALE) for x in files.lattices.values()])
    actual = np.stack([arcs["start"], arcs["end"] - arcs["start"], arcs["posterior"], arcs["word"]], axis=1)
    np.testing.assert_allclose(actual, np.array([row[1:] for row in output], float), atol=1e-5)

    frames, (key, total) = split_output(demo(f"lattice-to-post {SCALE_OPTION} ark:lat.1.gz ark,t:- ark,t:-"))[
        1::-1
    ]
    lattice = files.lattices[key]
    flat = [x for frame in lattice.frame_posteriors(acoustic_scale=SCALE) for entry in frame for x in entry]
    assert flat == pytest.approx([float(field) for field in frames[1:] if field not in "[]"], rel=1e-5)
    assert lattice.log_likelihood(acoustic_scale=SCALE) == pytest.approx(float(total))


@pytest.mark.parametrize("criterion", ["mpe", "smbr"])
def test_sequence_training(demo, files, tmp_path, criterion):
    demo(f"{ALIGNMENT_PIPE} cat >{tmp_path}/ali")
    options = f"{SCALE_OPTION} --silence-phones=1:2 --one-silence-class"
    result = demo(f"lattice-to-{criterion}-post {options} final.mdl ark:{tmp_path}/ali ark:lat.1.gz ark,t:-")
    actual = [
        getattr(files.lattices[key], f"{criterion}_posteriors")(
            files.model, alignment, silence_phones=[1, 2], one_silence_class=True, acoustic_scale=SCALE
        )
        for key, alignment in kaldilat.read_alignments(tmp_path / "ali")
    ]
    output = [float(field) for field in split_output(result)[0][1:] if field not in "[]"]
    assert [x for frame in actual[0].frames for entry in frame for x in entry] == pytest.approx(
        output, rel=1e-5
    )
    accuracy = sum(entry.expected_correct_frames for entry in actual) / sum(
        len(entry.frames) for entry in actual
    )
    assert f"frame-accuracy is {accuracy:g} over" in result.err


def test_sentence_margin_and_depth(demo, files):
    margins = split_output(demo(f"lattice-confidence {SCALE_OPTION} ark:lat.1.gz ark,t:-"))
    depths = split_output(demo("lattice-depth-per-frame ark:lat.1.gz ark,t:-"))
    for lattice, (_, margin), (_, *depth) in zip(files.lattices.values(), margins, depths, strict=True):
        assert lattice.sentence_margin(acoustic_scale=SCALE) == pytest.approx(float(margin), rel=1e-5)
        assert lattice.depth_per_frame() == list(map(int, depth))


def test_word_fst(demo, files):
    key, lattice = next(iter(files.lattices.items()))
    output = demo(f"lattice-to-fst {SCALE_OPTION} --lm-scale=1 ark:lat.1.gz ark,t:-").out.split("\n\n")[0]
    expected = kaldilat.Fst.from_text(output.removeprefix(key))
    assert lattice.to_fst(acoustic_scale=SCALE).to_text() == expected.to_text()


def test_path_cover_and_arc_costs(demo, files, tmp_path):
    key, lattice = next(iter(files.lattices.items()))
    kaldilat.write_lattices(tmp_path / "one", {key: lattice})
    cover = lattice.path_cover(acoustic_scale=SCALE)
    output = split_output(demo(f"lattice-path-cover {SCALE_OPTION} ark:{tmp_path}/one '' ark,t:-"))
    assert [path.states for path in cover] == [list(map(int, states)) for _, *states in output]
    costs = {
        pair: sum(pair) / 8
        for path in cover
        for pair in zip(path.states, [*path.states[1:], path.states[-1]], strict=True)
    }
    (tmp_path / "costs").write_text("".join(f"{key} {a} {b} {cost}\n" for (a, b), cost in costs.items()))
    demo(f"lattice-add-nnlmscore --lm-scale=0.5 ark:{tmp_path}/one {tmp_path}/costs ark:{tmp_path}/out")
    assert lattice.add_arc_costs(costs, weight=0.5) == next(kaldilat.read_lattices(tmp_path / "out"))[1]


def test_acoustic_rescoring(demo, files, tmp_path):
    demo(f"gmm-compute-likes final.mdl ark:feats.ark ark:{tmp_path}/likes")
    demo(
        f"lattice-rescore-mapped --old-acoustic-scale=0.5 final.mdl ark:lat.1.gz "
        f"ark:{tmp_path}/likes ark:{tmp_path}/out"
    )
    assert dict(kaldilat.read_lattices(tmp_path / "out")) == {
        key: files.lattices[key].rescore_acoustics(files.model, likes, old_scale=0.5)
        for key, likes in kaldilat.read_matrices(tmp_path / "likes")
    }


def test_search(demo, files):
    output = demo(
        f"kaldilat search {SCALE_OPTION} --format=json --frame-shift=1 --max-silence=50 --model=final.mdl "
        "--word-boundary=word_boundary.int words.txt lat.1.gz train 'to vienna'"
    )
    hits = [json.loads(line) for line in output.out.splitlines()]
    assert len(hits) > 5
    assert [(x["term"], x["start"], x["end"], pytest.approx(x["posterior"], rel=1e-5)) for x in hits] == [
        hit
        for lattice in files.lattices.values()
        for hit in lattice.search(["train", "to vienna"], aligner=files.aligner, acoustic_scale=SCALE)
    ]


@pytest.mark.parametrize("determinize", [True, False])
def test_decoding(demo, files, tmp_path, determinize):
    demo(f"gmm-compute-likes final.mdl ark:feats.ark ark:{tmp_path}/likes")
    options = f"{SEARCH_OPTIONS} --determinize-lattice={determinize} final.mdl HCLG.fst"
    demo(f"latgen-faster-mapped {options} ark:{tmp_path}/likes ark:{tmp_path}/mapped")
    demo(f"gmm-latgen-faster {options} ark:feats.ark ark:{tmp_path}/gmm")
    settings = {"acoustic_scale": SCALE, "beam": 11, "lattice_beam": 4, "allow_partial": True}
    decoder = kaldilat.Decoder("HCLG.fst", files.model, determinize=determinize, **settings)
    # Neither float32 nor C-contiguous.
    likes = {key: np.asfortranarray(x, float) for key, x in kaldilat.read_matrices(tmp_path / "likes")}
    assert {key: decoder.decode(x) for key, x in likes.items()} == dict(
        kaldilat.read_lattices(tmp_path / "mapped")
    )
    for (_, features), (_, expected) in zip(
        kaldilat.read_matrices("feats.ark"), kaldilat.read_lattices(tmp_path / "gmm"), strict=True
    ):
        paths = [x.best_path(acoustic_scale=SCALE) for x in (decoder.decode_features(features), expected)]
        assert paths[0].words == paths[1].words
        assert paths[0].cost == pytest.approx(paths[1].cost)


@pytest.mark.parametrize(
    ("command", "export"),
    [
        ("draw --acoustic-scale=0.1 --frame-shift=0.03", lambda lattice: lattice.draw(frame_shift=0.03).dot),
        ("draw --acoustic-scale=0.1 --merge=false", lambda lattice: lattice.draw(merge=False).dot),
        ("convert --to=slf --align", lambda lattice: lattice.to_slf()),
        ("convert --to=slf --align --words-on-nodes", lambda lattice: lattice.to_slf(words_on_nodes=True)),
        ("convert --to=k2 --align", lambda lattice: lattice.to_k2()),
        ("convert --to=k2 --align --acceptor=false", lambda lattice: lattice.to_k2(acceptor=False)),
    ],
)
def test_exports(demo, files, command, export):
    key, lattice = next(iter(files.lattices.items()))
    output = demo(f"kaldilat {command} --utterance={key} lat.1.gz -").out
    assert export(lattice.align_words(files.aligner)).splitlines() == output.splitlines()
