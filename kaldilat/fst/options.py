"""The options of operations on FSTs."""

from kaldilat.core.stdlib import NamedTuple

# OpenFst's tolerance for equal costs.
DEFAULT_DELTA = 1 / 1024
# A smaller tolerance is below the rounding error of float32 costs.
MIN_DELTA = 1e-12
# The limit of a tolerance or scale, which keeps the costs finite.
MAX_SCALE = 1e6
DEFAULT_STOCHASTIC_DELTA = 0.01


class DeterminizeOptions(NamedTuple):
    """Subsets whose costs are within `delta` are equal. A `max_states` below 1 is no limit."""

    use_log: bool = False
    delta: float = DEFAULT_DELTA
    max_states: int = -1
