"""Options and the utterance loop of pruned determinization. The decoders share the options."""

from kaldilat.algorithms.determinize.passes import PrunedDeterminizer
from kaldilat.algorithms.determinize.pruned import DEFAULT_DELTA, DeterminizeLimits
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.options import group, option, record, tuning_option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE, BEAM
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import DEFAULT_MAX_MEM
from kaldilat.core.stdlib import NamedTuple
from kaldilat.formats.lattice import LATTICE
from kaldilat.hmm.transition_model import TransitionModel


class PruningOptions(NamedTuple):
    acoustic_scale: float
    beam: float
    limits: DeterminizeLimits
    minimize: bool
    write_compact: bool
    lattice_rspecifier: str
    lattice_wspecifier: str


LIMITS = group(
    option("delta", DEFAULT_DELTA, "The tolerance for equal weights in determinization.", minimum=0),
    option("max-mem", DEFAULT_MAX_MEM, "Bytes of memory at which determinization narrows its beam."),
    option("minimize", False, "Push and minimize after determinizing."),
    record("limits", DeterminizeLimits),
)
PASSES = group(
    option("phone-determinize", True, "Determinize on phones and words first."),
    option("word-determinize", True, "Determinize on words alone."),
)
TABLE_OPTIONS = group(
    ACOUSTIC_SCALE,
    BEAM,
    option("write-compact", True, "False writes non-compact lattices with per-frame acoustic costs."),
    tuning_option("num-threads-total", 0),
    LIMITS,
    record("options", PruningOptions),
)


def determinize_table(
    run: Run, options: PruningOptions, phone_model: TransitionModel | None = None, on_words: bool = True
) -> int:
    scales = Scales(options.acoustic_scale).check_invertible()
    determinization = PrunedDeterminizer(
        options.beam, options.limits, phone_model, on_words, options.minimize, options.write_compact
    )

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        result = determinization.determinize(lattice, scales).unwrap(key)
        if result.num_states == 0:
            log.warning(f"Utterance {key} has no complete path, so it is written empty.")
        return result

    return run.map_table(options.lattice_rspecifier, options.lattice_wspecifier, LATTICE, process_utterance)
