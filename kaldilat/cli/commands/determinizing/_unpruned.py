"""Options and the utterance loop of lattice-determinize and lattice-determinize-non-compact."""

lazy from collections.abc import Callable

from kaldilat.algorithms.determinize.pruned import DEFAULT_DELTA
from kaldilat.algorithms.determinize.unpruned import DEFAULT_RETRY_OPTIONS, RetryOptions, determinize_unpruned
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.options import arguments, group, option, record, tuning_option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple
from kaldilat.formats.lattice import LATTICE
from kaldilat.runtime.result import SkipUtterance, require_path
lazy from kaldilat.algorithms.editing.minimize import push_and_minimize


class UnprunedOptions(NamedTuple):
    acoustic_scale: float
    beam: float
    prune: bool
    minimize: bool
    delta: float
    retries: RetryOptions
    lattice_rspecifier: str
    lattice_wspecifier: str


UNPRUNED_OPTIONS = group(
    ACOUSTIC_SCALE,
    option("beam", 10.0, "The beam, after scaling, for --prune and for retries after --max-mem.", minimum=0),
    option("prune", False, "Prune the result to the beam."),
    option("minimize", False, "Push and minimize the result."),
    option("delta", DEFAULT_DELTA, "The tolerance for equal weights.", minimum=0),
    option("max-mem", DEFAULT_RETRY_OPTIONS.max_mem, "Bytes of memory that force a retry; 0 for no limit."),
    option("beam-ratio", 0.9, "Each retry multiplies the beam by this.", minimum=0, maximum=1),
    option("num-loops", 20, "The retries after which an utterance is skipped.", minimum=0, maximum=10_000),
    tuning_option("max-loop", 500_000),
    arguments("lattice_rspecifier lattice_wspecifier"),
    record("retries", RetryOptions),
    record("options", UnprunedOptions),
)


def determinize_table(
    run: Run, options: UnprunedOptions, postprocess: Callable[[Lattice, Lattice], Lattice]
) -> int:
    """`postprocess` takes each result and its input, both scaled, and returns the lattice to write."""
    scales, retries = Scales(options.acoustic_scale).check_invertible(), options.retries

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        lattice = scales.scale_lattice(lattice)
        result = determinize_unpruned(lattice, options.beam, options.prune, options.delta, retries)
        if result is None:
            raise SkipUtterance(f"it needs more than --max-mem even after {retries.num_loops} narrower beams")
        if result.beam < (options.beam if options.prune else float("inf")):
            log.warning(f"Utterance {key} needed more than --max-mem, so its beam is {result.beam:g}.")
        output = require_path(result.lattice)
        if options.minimize:
            output = push_and_minimize(output)
        return scales.unscale_lattice(postprocess(output, lattice))

    return run.map_table(options.lattice_rspecifier, options.lattice_wspecifier, LATTICE, process_utterance)
