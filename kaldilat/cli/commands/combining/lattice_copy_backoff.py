lazy from collections.abc import Iterator

from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.convert import to_compact
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import LATTICE


@kaldi_command(example="ark:complete.lats ark:better.lats ark:merged.lats")
@arguments("fallback_rspecifier preferred_rspecifier lattice_wspecifier")
def command(run: Run, fallback_rspecifier: str, preferred_rspecifier: str, lattice_wspecifier: str) -> int:
    """For each key of the first table, copy the second table's lattice, or else the first's."""
    fallbacks = run.read_table(fallback_rspecifier, LATTICE)
    preferred = run.open_lookup(preferred_rspecifier, LATTICE)

    def select_lattices() -> Iterator[tuple[str, Lattice]]:
        for key, fallback in fallbacks:
            if (lattice := preferred.get(key)) is None:
                run.num_missing += 1
                log.verbose(1, f"Utterance {key} keeps its lattice from {fallbacks.file.name}.")
            yield key, fallback if lattice is None else lattice

    status = run.write_results(
        select_lattices(), lambda _, lattice: to_compact(lattice), lattice_wspecifier, LATTICE
    )
    log.info(f"Backed off to the first table for {run.num_missing} of them.")
    return status
