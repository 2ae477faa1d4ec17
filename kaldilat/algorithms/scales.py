"""The acoustic scale, LM scale and word penalty of one operation. Lattices are stored unscaled."""

lazy from collections.abc import Callable
lazy from typing import Self

from kaldilat.algorithms.cost_transforms import add_word_penalty, scale
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple


class Scales(NamedTuple):
    """As in Kaldi's scoring, the word penalty is added after scaling."""

    acoustic: float = 1
    lm: float = 1
    word_penalty: float = 0

    def check_invertible(self) -> Self:
        """Returns `self`, or raises if `unscale_lattice` would fail, so that a run stops before any input."""
        if self.acoustic == 0 or self.lm == 0:
            name = "acoustic" if self.acoustic == 0 else "LM"
            raise KaldilatError(f"the {name} scale cannot be zero, which cannot be undone; use a small value")
        return self

    def scale_lattice(self, lattice: Lattice) -> Lattice:
        scaled = scale(lattice, self.lm, self.acoustic)
        return add_word_penalty(scaled, self.word_penalty) if self.word_penalty else scaled

    def unscale_lattice(self, lattice: Lattice) -> Lattice:
        scaled = add_word_penalty(lattice, -self.word_penalty) if self.word_penalty else lattice
        return scale(scaled, 1 / self.lm, 1 / self.acoustic)

    def run_scaled(self, algorithm: Callable[..., Lattice], lattice: Lattice, *arguments: object) -> Lattice:
        """Calls `algorithm` on the scaled `lattice` and `arguments`, and unscales the result."""
        return self.unscale_lattice(algorithm(self.scale_lattice(lattice), *arguments))


UNSCALED = Scales()
