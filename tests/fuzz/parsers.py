"""The fuzzing targets: valid samples, a parser for mutated ones, and operations on what it returns."""

import itertools
import struct

from kaldilat.algorithms.align.lexicon import align_words_by_lexicon
from kaldilat.algorithms.align.phones import align_phones
from kaldilat.algorithms.align.words import align_words
from kaldilat.algorithms.combining.compose import RightOperand, compose
from kaldilat.algorithms.combining.difference import difference
from kaldilat.algorithms.combining.equivalence import find_counterexample
from kaldilat.algorithms.combining.interpolate import interpolate_lattices
from kaldilat.algorithms.combining.systems import normalize_lattice
from kaldilat.algorithms.combining.union import union
from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.determinize.passes import PrunedDeterminizer
from kaldilat.algorithms.determinize.pruned import DeterminizeLimits, determinize
from kaldilat.algorithms.editing import minimize, push, relabel
from kaldilat.algorithms.editing.reverse import reverse
from kaldilat.algorithms.editing.word_fst import to_word_fst
from kaldilat.algorithms.epsilons import remove_epsilons
from kaldilat.algorithms.inspecting import depth
from kaldilat.algorithms.inspecting.summary import summarize_lattice
from kaldilat.algorithms.mbr.decode import decode_mbr
from kaldilat.algorithms.oracle.path import find_oracle_path
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.margin import compute_sentence_margin
from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.algorithms.paths.spans import compute_path_phone_spans
from kaldilat.algorithms.probabilities import posteriors, sequence_training
from kaldilat.algorithms.prune import prune
from kaldilat.algorithms.rescoring import exact, graph_costs, neural
from kaldilat.algorithms.rescoring.path_cover import PathCover
from kaldilat.algorithms.rescoring.pruned import rescore_pruned
from kaldilat.core.convert import split_first_ids, to_compact, to_non_compact
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.decoder.composer import ComposedGraph
from kaldilat.decoder.decode import Decoder
from kaldilat.decoder.rescore import add_acoustic_costs
from kaldilat.decoder.scores import GmmScores, MatrixScores
from kaldilat.formats.arpa import read_arpa, read_arpa_with_words
from kaldilat.formats.const_arpa import encode_const_arpa, parse_const_arpa
from kaldilat.formats.fst import FST
from kaldilat.formats.fst_header import FST_MAGIC
from kaldilat.formats.gmm import read_gmm_model
from kaldilat.formats.k2.reader import read_k2
from kaldilat.formats.k2.writer import encode_k2
from kaldilat.formats.kws_index import INDEX
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.lattice_words import make_word_lattice_codec
from kaldilat.formats.lookahead_fst import read_lookahead_fst
from kaldilat.formats.matrix import MATRIX
from kaldilat.formats.ngram_fst import read_grammar_fst
from kaldilat.formats.slf.header import SlfOptions
from kaldilat.formats.slf.reader import read_slf
from kaldilat.formats.slf.words import WordIdMapper
from kaldilat.formats.slf.writer import encode_slf
from kaldilat.fst.labels import make_linear_acceptor, remove_input_labels
from kaldilat.kws.indexing import index_lattice, merge_indexes
from kaldilat.kws.lookup import IndexSearcher
from kaldilat.kws.spotting import find_terms
from kaldilat.lm.language_model import FstModel
from kaldilat.tables.specifiers import parse_rspecifier, parse_wspecifier
from kaldilat.visualization.dot import to_dot
from tests.fuzz.alignment_files import ALIGNMENT_TARGETS
from tests.fuzz.audio_files import AUDIO_TARGETS
from tests.fuzz.ctc_files import CTC_TARGETS
from tests.fuzz.decode_dir_files import DECODE_DIR_TARGETS
from tests.fuzz.grammar_files import GRAMMAR_TARGETS
from tests.fuzz.graph_files import GRAPH_TARGETS
from tests.fuzz.model_files import MODEL_FILE_TARGETS
from tests.fuzz.networks import NETWORK_TARGETS
from tests.fuzz.vosk_requests import VOSK_TARGETS
from tests.support import fixtures
from tests.support.fixtures import MODEL, WORD_LATTICE
from tests.support.keyword_search import make_terms
from tests.support.lattices import make_source
from tests.support.shell import ROOT

GRAMMAR_MODEL = FstModel(fixtures.GRAMMAR)
UNITS = sequence_training.FrameUnits(MODEL, [1])

LATTICE_OPERATIONS = [
    to_non_compact,
    to_compact,
    compute_best_path,
    reverse,
    remove_epsilons,
    compute_sentence_margin,
    decode_mbr,
    depth.compute_depth,
    depth.compute_depth_per_frame,
    push.push,
    minimize.push_and_minimize,
    relabel.project_on_ids,
    posteriors.compute_frame_posteriors,
    posteriors.compute_arc_posteriors,
    normalize_lattice,
    lambda value: LATTICE.encode(value, False) + LATTICE.encode(value, True),
    lambda value: scale(value, 0, -2),
    lambda value: prune(value, 2),
    lambda value: list(compute_n_best(value, 5)),
    lambda value: determinize(value, 5, DeterminizeLimits(max_states=3)),
    lambda value: PrunedDeterminizer(5, DeterminizeLimits(), MODEL).determinize(value),
    lambda value: compose(split_first_ids(value), RightOperand(fixtures.GRAMMAR)),
    lambda value: compose(WORD_LATTICE, RightOperand(value, phi_label=3)),
    lambda value: union([value, WORD_LATTICE]),
    lambda value: difference(WORD_LATTICE, value),
    lambda value: interpolate_lattices(value, WORD_LATTICE),
    lambda value: find_counterexample(value, WORD_LATTICE, 2),
    lambda value: to_word_fst(value, 1, 1),
    lambda value: depth.limit_depth(value, 1),
    lambda value: find_oracle_path(value, [1, 2, 2], [3]),
    lambda value: align_words(value, MODEL, fixtures.BOUNDARIES),
    lambda value: align_words_by_lexicon(value, MODEL, fixtures.LEXICON),
    lambda value: align_phones(value, MODEL),
    lambda value: compute_path_phone_spans(compute_best_path(value), MODEL),
    lambda value: sequence_training.compute_accuracy_posteriors(value, fixtures.ALIGNMENT, UNITS),
    lambda value: sequence_training.boost_lattice(value, fixtures.ALIGNMENT, UNITS, 0.1),
    lambda value: exact.rescore(value, fixtures.LANGUAGE_MODEL),
    lambda value: exact.rescore_by_shortest_path(value, GRAMMAR_MODEL, -1),
    lambda value: exact.expand_ngram(value, 3),
    lambda value: rescore_pruned(value, GRAMMAR_MODEL, fixtures.LANGUAGE_MODEL),
    lambda value: graph_costs.add_transition_costs(value, MODEL),
    lambda value: graph_costs.replace_words_with_phones(value, MODEL),
    lambda value: neural.expand_lattice(value, 0.1),
    lambda value: list(PathCover(value)),
    lambda value: add_acoustic_costs(value, MODEL, GmmScores(fixtures.GMMS, fixtures.FEATURES), True),
    lambda value: index_lattice(value, 1),
    lambda value: find_terms([value], make_terms([[1], [1, 2]])),
    summarize_lattice,
    to_dot,
    lambda value: to_dot(value, max_arcs=2, min_posterior=0, merge=False),
    lambda value: encode_slf("key", value) + encode_slf("key", value, words_on_nodes=True),
    lambda value: encode_k2(value) + encode_k2(value, acceptor=False),
]
FST_OPERATIONS = [
    lambda value: FST.encode(value, False) + FST.encode(value, True),
    lambda value: Decoder(value.copy(), MODEL, fixtures.SETTINGS).decode(MatrixScores(fixtures.SCORES)),
    lambda value: decode_composed((value.copy(), None), (fixtures.GRAMMAR, None)),
    lambda value: decode_composed((fixtures.GRAPH.copy(), None), (value, None)),
    lambda value: compose(WORD_LATTICE, RightOperand(value, phi_label=3)),
    lambda value: exact.rescore_by_shortest_path(WORD_LATTICE, FstModel(value)),
    lambda value: rescore_pruned(WORD_LATTICE, FstModel(value, True), fixtures.LANGUAGE_MODEL),
    lambda value: IndexSearcher(SAMPLE_INDEX).search([value]),
]
MODEL_OPERATIONS = [
    lambda value: Decoder(fixtures.GRAPH, value[0], fixtures.SETTINGS).decode(
        GmmScores(value[1], fixtures.FEATURES)
    ),
    lambda value: add_acoustic_costs(WORD_LATTICE, value[0], GmmScores(value[1], fixtures.FEATURES)),
    lambda value: align_words(WORD_LATTICE, value[0], fixtures.BOUNDARIES),
    lambda value: align_phones(WORD_LATTICE, value[0]),
    lambda value: graph_costs.add_transition_costs(WORD_LATTICE, value[0]),
]
LANGUAGE_MODEL_OPERATIONS = [
    lambda value: exact.rescore(fixtures.STATE_LATTICE, value),
    lambda value: rescore_pruned(WORD_LATTICE, GRAMMAR_MODEL, value),
    lambda value: value.find_missing_words(WORD_LATTICE),
    lambda value: list(encode_const_arpa(value)),
]
INDEX_OPERATIONS = [
    lambda value: INDEX.encode(value, False) + INDEX.encode(value, True),
    lambda value: IndexSearcher(value).search([make_linear_acceptor([1])]),
    lambda value: IndexSearcher(value).trace([fixtures.GRAMMAR]),
    lambda value: merge_indexes([value, SAMPLE_INDEX]),
]
MATRIX_OPERATIONS = [
    lambda value: MATRIX.encode(value, False) + MATRIX.encode(value, True),
    lambda value: MATRIX.select(value, "1:3,0:1"),
    lambda value: Decoder(fixtures.GRAPH, MODEL, fixtures.SETTINGS).decode(MatrixScores(value)),
    lambda value: fixtures.GMMS.compute_log_likelihoods(value) if GmmScores(fixtures.GMMS, value) else None,
]


def encode_binary_and_text(codec, *values):
    return [codec.encode(value, binary) for value, binary in itertools.product(values, (True, False))]


def make_bytes_parser(parse):
    return lambda data: parse(make_source(data))


def encode_const_fst(graph):
    """Converts the vector encoding of a small `graph` to the const layout."""
    data, states, arcs = FST.encode(graph, True)[66:], b"", b""
    for _ in range(graph.num_states):
        final, count = struct.unpack_from("<fq", data)
        states += struct.pack("<fiiii", final, len(arcs) // 16, count, 0, 0)
        arcs, data = arcs + data[12 : 12 + 16 * count], data[12 + 16 * count :]
    header = struct.pack("<iiQqqq", 2, 0, 1, graph.start, graph.num_states, graph.num_arcs)
    return FST_MAGIC + b"\5\0\0\0const\10\0\0\0standard" + header + states + arcs


def make_compressed_matrix(token, size):
    return b"\0B" + token + struct.pack("<ffii", -5, 5, 6, 3) + bytes(range(0, 3 * size, 3))


def decode_composed(lexicon_graph, grammar):
    """Decodes with on-the-fly composition. Each operand is an FST and its optional table, as read."""
    left, reachable = lexicon_graph
    remove_input_labels(left, [7, 8])
    graph = ComposedGraph(left, grammar[0], reachable=reachable)
    return Decoder(graph, MODEL, fixtures.SETTINGS).decode(MatrixScores(fixtures.SCORES))


def read_last_slf(source):
    mapper = WordIdMapper(SymbolTable({"<eps>": 0}), grow=True)
    return [WORD_LATTICE, *(value for _, value in read_slf(source, mapper, SlfOptions()))][-1]


EXTERNAL_SLF = (
    b"# generated by PocketSphinx\nbase=10 tscale=0.5 start=0 end=2\n"
    b"NODES=3 LINKS=2\nI=0 time=0 WORD='a\\101'\n"
    b'I=1 t=0.1 W="b" a=-1\nI=2 t=0.2\nJ=0 START=0 END=1 acoustic=-2 n=-1\nJ=1 S=1 E=2 r=-1e-3 d=:a,0.1:\n'
)
POSTERIOR_SLF = (
    b"N=4 L=4\nI=0 t=0\nI=1 t=0.2 W=a\nI=2\nI=3 t=0.1 W=b r=-1\n"
    b"J=0 S=0 E=1 a=-1 p=0.9\nJ=1 S=0 E=2 p=0.1\nJ=2 S=1 E=2 p=0.9\nJ=3 S=2 E=3 p=1\n"
)
WORD_ARPA = (
    b"\\data\\\nngram 1=4\nngram 2=2\nngram 3=1\n\\1-grams:\n-9 <s> -1\n-1 </s>\n-1 a -.5\n-2 <unk>\n"
    b"\\2-grams:\n-1 a a -1\n-1 <s> a\n\\3-grams:\n-1 a a </s>\n\\end\\\n"
)

LOOKAHEAD_FST, NGRAM_FST = (
    (ROOT / "tests/recorded/lookahead" / name).read_bytes() for name in ("HCLr.fst", "Gr.fst")
)

SAMPLE_INDEX, _ = merge_indexes([index_lattice(WORD_LATTICE, 1)[0], index_lattice(WORD_LATTICE, 2)[0]])

TARGETS = {
    **ALIGNMENT_TARGETS,
    **AUDIO_TARGETS,
    **CTC_TARGETS,
    **GRAMMAR_TARGETS,
    **VOSK_TARGETS,
    **GRAPH_TARGETS,
    **MODEL_FILE_TARGETS,
    **DECODE_DIR_TARGETS,
    **NETWORK_TARGETS,
    "lattice": (
        encode_binary_and_text(LATTICE, WORD_LATTICE, fixtures.STATE_LATTICE),
        make_bytes_parser(LATTICE.read),
        LATTICE_OPERATIONS,
    ),
    "slf": (
        [
            encode_slf("a", WORD_LATTICE) + encode_slf("b", WORD_LATTICE, words_on_nodes=True),
            EXTERNAL_SLF,
            POSTERIOR_SLF,
        ],
        make_bytes_parser(read_last_slf),
        LATTICE_OPERATIONS,
    ),
    "lattice-with-words": (
        [b"\n0 1 a 1,2,1_2\n1 2 <eps>\n2 1,1,\n\n", b"\n0 1 2 a 1,2\n1 2 0 1,000\n2\n"],
        make_bytes_parser(
            lambda source: make_word_lattice_codec(lambda: SymbolTable({"a": 1, "1,000": 2})).read(source)
        ),
        LATTICE_OPERATIONS,
    ),
    "k2": (
        [encode_k2(WORD_LATTICE)],
        make_bytes_parser(lambda source: [*read_k2(source)][-1]),
        LATTICE_OPERATIONS,
    ),
    "k2-transducer": (
        [
            encode_k2(WORD_LATTICE, acceptor=False),
            b"k2.Fsa: 0 1 1 [ 1 2 ] -1\n1 2 -1 [ 2 -1 ] 0\n2\nproperties_str = .",
            b"k2.FsaVec: \nFsaVec[0]: FsaVec[1]: 0 1 1 7 [ 2 ] -1\n1 2 -1 -1 [ ] 0\n2\nproperties_str = .\n"
            b"aux_labels: RaggedTensor([[2]])\ntokens: tensor([7], dtype=torch.int32)",
        ],
        make_bytes_parser(lambda source: [*read_k2(source, acceptor=False)][-1]),
        LATTICE_OPERATIONS,
    ),
    "fst": (
        [*encode_binary_and_text(FST, fixtures.GRAPH, fixtures.GRAMMAR), encode_const_fst(fixtures.GRAPH)],
        make_bytes_parser(FST.read),
        FST_OPERATIONS,
    ),
    "lookahead-fst": (
        [LOOKAHEAD_FST],
        make_bytes_parser(read_lookahead_fst),
        [lambda value: decode_composed(value, read_grammar_fst(make_source(NGRAM_FST)))],
    ),
    "ngram-fst": (
        [NGRAM_FST],
        make_bytes_parser(lambda source: read_grammar_fst(source, keep_words=True)),
        [lambda value: decode_composed(read_lookahead_fst(make_source(LOOKAHEAD_FST)), value)],
    ),
    "model": ([fixtures.MODEL_TEXT.encode()], make_bytes_parser(read_gmm_model), MODEL_OPERATIONS),
    "arpa": (
        [fixtures.ARPA_TEXT.encode()],
        make_bytes_parser(lambda source: read_arpa(source).to_const_arpa(fixtures.SPECIAL_WORDS)),
        LANGUAGE_MODEL_OPERATIONS,
    ),
    "arpa-with-words": (
        [WORD_ARPA],
        make_bytes_parser(lambda source: read_arpa_with_words(source)[0]),
        LANGUAGE_MODEL_OPERATIONS,
    ),
    "const-arpa": (
        [b"".join(encode_const_arpa(fixtures.LANGUAGE_MODEL))],
        lambda data: parse_const_arpa(memoryview(data)),
        LANGUAGE_MODEL_OPERATIONS,
    ),
    "index": (encode_binary_and_text(INDEX, SAMPLE_INDEX), make_bytes_parser(INDEX.read), INDEX_OPERATIONS),
    "matrix": (
        [
            *encode_binary_and_text(MATRIX, fixtures.SCORES, fixtures.FEATURES),
            make_compressed_matrix(b"CM ", 42),
            make_compressed_matrix(b"CM2 ", 36),
        ],
        make_bytes_parser(MATRIX.read),
        MATRIX_OPERATIONS,
    ),
    "rspecifier": (
        [b"ark,s,cs:gunzip -c a.gz|", b"scp,p:a.scp:12"],
        lambda data: parse_rspecifier(to_text(data)),
        [str],
    ),
    "wspecifier": ([b"ark,scp,t,f:a.ark,a.scp"], lambda data: parse_wspecifier(to_text(data)), [str]),
}
