"""Options and the utterance loop of the lattice-align commands."""

lazy from collections.abc import Callable

from kaldilat.cli import log
from kaldilat.cli.options import group, option, record, tuning_option
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.runtime.result import LatticeResult, SkipUtterance
from kaldilat.tables.inputs import read_file
lazy from kaldilat.loaders.aligner import LatticeWordAligner


class AlignmentOptions(NamedTuple):
    model_rxfilename: str
    lattice_rspecifier: str
    lattice_wspecifier: str
    reorder: bool
    output_error_lats: bool
    output_if_empty: bool = False
    word_boundary_rxfilename: str = ""
    lexicon_rxfilename: str = ""
    silence_label: int = 0
    partial_word_label: int = 0
    max_expand: float = 0


ALIGNMENT_OPTIONS = group(
    option("reorder", True, "The graph was built with reordered self-loops, Kaldi's default."),
    option("output-error-lats", True, "Write lattices that are only partially aligned."),
    record("options", AlignmentOptions),
)
WORD_ALIGNMENT_OPTIONS = group(
    option("partial-word-label", 0, "The word id for an unfinished last word that has no label.", minimum=0),
    ALIGNMENT_OPTIONS,
    tuning_option("test", False),
)


def write_word_aligned(run: Run, options: AlignmentOptions) -> int:
    aligner = LatticeWordAligner(
        read_file(options.model_rxfilename, read_transition_model),
        word_boundary=options.word_boundary_rxfilename,
        lexicon=options.lexicon_rxfilename,
        reorder=options.reorder,
        silence_label=options.silence_label,
        partial_word_label=options.partial_word_label,
        max_expand=options.max_expand,
    )
    return write_aligned(run, options, aligner.align_lattice)


def write_aligned(run: Run, options: AlignmentOptions, align: Callable[[Lattice], LatticeResult]) -> int:
    """Returns 0 if more lattices are aligned than have errors, whether or not the latter are written."""
    error_keys: list[str] = []

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        aligned, warning = align(lattice)
        if warning and aligned.num_states and not options.output_error_lats:
            raise SkipUtterance(warning)
        if options.output_if_empty and lattice.num_states and not aligned.num_states:
            aligned, warning = lattice, f"the lattice is written unaligned: {warning}"
        LatticeResult(aligned, warning).unwrap(key)
        if warning:
            error_keys.append(key)
        return aligned

    run.map_table(options.lattice_rspecifier, options.lattice_wspecifier, COMPACT_LATTICE, process_utterance)
    num_aligned, num_errors = run.num_done - len(error_keys), run.num_failed + len(error_keys)
    log.info(f"Successfully aligned {num_aligned} lattices; {num_errors} had errors.")
    return 0 if num_aligned > num_errors else 1
