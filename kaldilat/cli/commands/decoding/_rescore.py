"""The utterance loop of the commands that replace acoustic costs."""

lazy from collections.abc import Callable

from kaldilat.algorithms.scales import Scales
from kaldilat.cli.options import group, option, record
from kaldilat.cli.run import Run
from kaldilat.core.errors import CycleError
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple
from kaldilat.decoder.rescore import LengthMismatchError, add_acoustic_costs
from kaldilat.decoder.scores import Scores
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.matrix import MATRIX, Matrix
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.runtime.result import SkipUtterance, require_path


class AcousticOptions(NamedTuple):
    old_acoustic_scale: float
    lattice_rspecifier: str
    lattice_wspecifier: str


ACOUSTIC_OPTIONS = group(
    option("old-acoustic-scale", 0.0, "Keep this multiple of the old acoustic costs."),
    record("options", AcousticOptions),
)


def rescore_table(
    run: Run,
    options: AcousticOptions,
    model: TransitionModel,
    make_scores: Callable[[Matrix], Scores],
    matrix_rspecifier: str,
    allow_longer: bool,
) -> int:
    def process_utterance(_: str, job: tuple[Lattice, Matrix]) -> Lattice:
        lattice = Scales(acoustic=options.old_acoustic_scale).scale_lattice(require_path(job[0]))
        try:
            return require_path(add_acoustic_costs(lattice, model, make_scores(job[1]), allow_longer))
        except (CycleError, LengthMismatchError) as cause:
            raise SkipUtterance(str(cause)) from None

    lattices = run.read_table(options.lattice_rspecifier, COMPACT_LATTICE)
    jobs = run.join_table(lattices, run.open_lookup(matrix_rspecifier, MATRIX))
    return run.write_results(jobs, process_utterance, options.lattice_wspecifier, COMPACT_LATTICE)
