lazy from collections.abc import Iterable
lazy from typing import Any

from kaldilat.algorithms.combining.compose import NO_LABEL, RightOperand, compose
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option, tuning_option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import WRITE_COMPACT
from kaldilat.core.convert import merge_chains, split_first_ids
from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.lattice import Lattice
from kaldilat.formats.codec import Codec
from kaldilat.formats.fst import FST
from kaldilat.formats.lattice import LATTICE, get_lattice_codec
from kaldilat.runtime.result import require_path
from kaldilat.tables.inputs import read_file
from kaldilat.tables.specifiers import is_specifier
lazy from kaldilat.formats.ngram_fst import read_grammar_fst


@kaldi_command(example="--phi-label=20001 ark:1.lats G.fst ark:composed.lats")
@option(
    "compose-with-fst",
    "auto",
    "Whether a table holds FSTs; 'auto' reads a table as lattices and a file as an FST.",
    choices=("auto", "true", "false"),
)
@option(
    "phi-label",
    NO_LABEL,
    "The label of backoff arcs, taken only where no arc matches; -1 for none.",
    minimum=-1,
)
@option("rho-label", NO_LABEL, "The label of arcs that match any unmatched word; -1 for none.", minimum=-1)
@WRITE_COMPACT
@tuning_option("num-states-cache", 50000)
@arguments("lattice_rspecifier fst_or_rspecifier lattice_wspecifier")
def command(
    run: Run,
    compose_with_fst: str,
    phi_label: int,
    rho_label: int,
    write_compact: bool,
    lattice_rspecifier: str,
    fst_or_rspecifier: str,
    lattice_wspecifier: str,
) -> int:
    """Compose lattices with one FST, with a table of FSTs, or with a table of lattices.

    Words are matched against the second operand's input labels, so second lattices need lattice-project
    first. An FST's costs add to the graph cost. The result is not determinized.
    """
    RightOperand(Fst(), phi_label, rho_label)  # rejects invalid labels before any file is opened

    def process_utterance(_: str, operands: tuple[Lattice, Fst | Lattice]) -> Lattice:
        right = RightOperand(operands[1], phi_label, rho_label)
        # Splitting first lets paths that reach one state share the rest of their transition-ids.
        composed = compose(split_first_ids(operands[0]), right)
        require_path(composed, "the operands have no path in common; do their labels match?")
        return merge_chains(composed) if write_compact else composed

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    pairs: Iterable[tuple[str, tuple[Lattice, Fst | Lattice]]]
    if is_specifier(fst_or_rspecifier):
        codec: Codec[Any] = FST if compose_with_fst == "true" else LATTICE
        pairs = run.join_table(lattices, run.open_lookup(fst_or_rspecifier, codec))
    elif compose_with_fst == "false":
        raise KaldilatError(f"--compose-with-fst=false needs a table of lattices, not {fst_or_rspecifier!r}")
    else:
        fst, _ = read_file(fst_or_rspecifier, read_grammar_fst)
        fst.sort_by_ilabel()
        pairs = ((key, (lattice, fst)) for key, lattice in lattices)
    return run.write_results(pairs, process_utterance, lattice_wspecifier, get_lattice_codec(write_compact))
