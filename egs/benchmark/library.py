"""The library's side of the benchmark: python library.py JOB OUTPUT, in a data directory."""

import sys

import kaldilat

SCALE = 0.0714
DECODING_SCALE = 0.083333


def write_mapped(output, operation, source="lat.ark"):
    lattices = kaldilat.read_lattices(source)
    kaldilat.write_lattices(output, ((key, operation(lattice)) for key, lattice in lattices))


def print_mapped(output, get_fields):
    with open(output, "w") as file:
        for key, lattice in kaldilat.read_lattices("lat.ark"):
            print(key, *get_fields(lattice), "", file=file)


def copy(output):
    kaldilat.write_lattices(output, kaldilat.read_lattices("lat.ark"))


def prune(output):
    write_mapped(output, lambda lattice: lattice.prune(4, acoustic_scale=SCALE))


def best_path(output):
    print_mapped(output, lambda lattice: lattice.best_path(acoustic_scale=SCALE).words)


def n_best(output):
    with kaldilat.LatticeWriter(output) as writer:
        for key, lattice in kaldilat.read_lattices("lat.ark"):
            for rank, path in enumerate(lattice.n_best(10, acoustic_scale=SCALE), 1):
                writer.write(f"{key}-{rank}", path.lattice)


def compose(output):
    grammar = kaldilat.Fst("G_words.fst")
    write_mapped(output, lambda lattice: lattice.compose(grammar))


def determinize(output):
    write_mapped(output, lambda lattice: lattice.determinize(6, acoustic_scale=DECODING_SCALE), "raw.ark")


def rescore_fst(output):
    model = kaldilat.LanguageModel("G_words.fst")
    write_mapped(output, lambda lattice: lattice.rescore(model, weight=-1))


def rescore_const_arpa(output):
    model = kaldilat.LanguageModel("G_big.carpa", mapped=True)
    write_mapped(output, lambda lattice: lattice.rescore(model), "no_lm.ark")


def rescore_pruned(output):
    old, new = kaldilat.LanguageModel("G.fst"), kaldilat.LanguageModel("G_big.carpa")
    write_mapped(output, lambda lattice: lattice.rescore_pruned(old, new, acoustic_scale=SCALE))


def align_words(output):
    aligner = kaldilat.WordAligner(kaldilat.Model("final.mdl"), word_boundary="word_boundary.int")
    write_mapped(output, lambda lattice: lattice.align_words(aligner))


def combine(output):
    second = kaldilat.LatticeTable("second.ark")
    write_mapped(
        output, lambda first: first.combine(second[first.key], weights=[0.6, 0.4], acoustic_scale=SCALE)
    )


def boost(output):
    model, alignments = kaldilat.Model("final.mdl"), dict(kaldilat.read_alignments("numerator.ali"))
    write_mapped(output, lambda lattice: lattice.boost(model, alignments[lattice.key], silence_phones=[1]))


def keyword_index(output):
    kaldilat.KeywordIndex(kaldilat.read_lattices("kws_aligned.ark")).write(output, utterances=f"{output}.ids")


def mbr(output):
    print_mapped(output, lambda lattice: lattice.mbr(acoustic_scale=SCALE).words)


def oracle(output):
    references = {key: list(map(int, words)) for key, words in kaldilat.read_transcripts("text.int")}
    print_mapped(output, lambda lattice: [lattice.oracle(references[lattice.key]).errors])


def decode(output):
    decoder = kaldilat.Decoder(
        "HCLG.fst",
        kaldilat.Model("final.mdl"),
        acoustic_scale=DECODING_SCALE,
        beam=13,
        max_active=7000,
        lattice_beam=6,
        allow_partial=True,
    )
    matrices = kaldilat.read_matrices("loglikes.ark")
    kaldilat.write_lattices(output, ((key, decoder.decode(matrix)) for key, matrix in matrices))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
