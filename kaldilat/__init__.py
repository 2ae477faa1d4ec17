"""Kaldi's lattice tools as a library.

    for key, lattice in kaldilat.read_lattices("exp/tri/decode/lat.1.gz", symbols="words.txt"):
        print(key, lattice.best_path(acoustic_scale=0.1).text)

Every command imports this module, so the library is imported lazily.
"""

lazy from kaldilat.core.errors import CycleError, FormatError, KaldilatError, KaldilatWarning, LatticeError
lazy from kaldilat.library.adapting import adapt_model
lazy from kaldilat.library.arcs import Arc, Final
lazy from kaldilat.library.consensus import Consensus
lazy from kaldilat.library.decode_dir import DecodeDir, Rescoring
lazy from kaldilat.library.decoding import Decoder
lazy from kaldilat.library.error_rates import ErrorRate, Scores, error_rate
lazy from kaldilat.library.exports import Picture
lazy from kaldilat.library.forced_aligner import Alignment, Finding, ForcedAligner
lazy from kaldilat.library.fsts import Fst
lazy from kaldilat.library.graphs import Tree, compile_graph, make_graph
lazy from kaldilat.library.keyword_index import KeywordIndex, term_weighted_value
lazy from kaldilat.library.language_model import LanguageModel
lazy from kaldilat.library.lattice import Hypothesis, Lattice, Path
lazy from kaldilat.library.models import Model, WordAligner
lazy from kaldilat.library.nbest_rescoring import rescore_nbest
lazy from kaldilat.library.neural_rescoring import Transformer, rescore_neural
lazy from kaldilat.library.reading import (
    LatticeTable,
    Reader,
    read_alignments,
    read_lattices,
    read_matrices,
    read_transcripts,
)
lazy from kaldilat.library.recognition import Recognition
lazy from kaldilat.library.recognizer import Recognizer
lazy from kaldilat.library.results import (
    Alternative,
    CoveringPath,
    Detection,
    Hit,
    Oracle,
    SignedPosteriors,
    Span,
    Summary,
    TermWeightedValue,
    TimedPhone,
    TimedWord,
)
lazy from kaldilat.library.server import Server
lazy from kaldilat.library.stream import Stream
lazy from kaldilat.library.symbols import SymbolTable
lazy from kaldilat.library.terms import Terms
lazy from kaldilat.library.training_graphs import GraphAligner, GraphAlignment, TrainingGraphCompiler
lazy from kaldilat.library.writing import LatticeWriter, write_lattices
lazy from kaldilat.neural_lm.protocol import LeftToRightModel
lazy from kaldilat.pipelines.search import TermHit

__version__ = "0.5.0"
__all__ = [
    "Alignment",
    "Alternative",
    "Arc",
    "Consensus",
    "CoveringPath",
    "CycleError",
    "DecodeDir",
    "Decoder",
    "Detection",
    "ErrorRate",
    "Final",
    "Finding",
    "ForcedAligner",
    "FormatError",
    "Fst",
    "GraphAligner",
    "GraphAlignment",
    "Hit",
    "Hypothesis",
    "KaldilatError",
    "KaldilatWarning",
    "KeywordIndex",
    "LanguageModel",
    "Lattice",
    "LatticeError",
    "LatticeTable",
    "LatticeWriter",
    "LeftToRightModel",
    "Model",
    "Oracle",
    "Path",
    "Picture",
    "Reader",
    "Recognition",
    "Recognizer",
    "Rescoring",
    "Scores",
    "Server",
    "SignedPosteriors",
    "Span",
    "Stream",
    "Summary",
    "SymbolTable",
    "TermHit",
    "TermWeightedValue",
    "Terms",
    "TimedPhone",
    "TimedWord",
    "TrainingGraphCompiler",
    "Transformer",
    "Tree",
    "WordAligner",
    "adapt_model",
    "compile_graph",
    "error_rate",
    "make_graph",
    "read_alignments",
    "read_lattices",
    "read_matrices",
    "read_transcripts",
    "rescore_nbest",
    "rescore_neural",
    "term_weighted_value",
    "write_lattices",
]
