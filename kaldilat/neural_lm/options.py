"""The options of the lattice search, in their own module so that declaring a command imports little."""

from kaldilat.core.stdlib import NamedTuple

# The default and the minimum of `max_tokens`.
MAX_TOKENS, MIN_TOKENS = 8192, 64


class NeuralSearchOptions(NamedTuple):
    """`lm_scale` is the new model's weight, and `beam` is in scaled costs."""

    lm_scale: float = 0.7
    acoustic_scale: float = 0.1
    beam: float = 6.0
    max_hypotheses: int = 10
    word_penalty: float = 0
