"""Validates the cost scales of a call."""

from kaldilat.algorithms.scales import Scales
from kaldilat.library.checks import check_float


def check_scales(acoustic_scale: float, lm_scale: float, word_penalty: float = 0) -> Scales:
    return Scales(
        check_float("acoustic_scale", acoustic_scale),
        check_float("lm_scale", lm_scale),
        check_float("word_penalty", word_penalty),
    )


def check_invertible(scales: Scales) -> Scales:
    """Rejects a scale of 0, for operations that unscale their result."""
    if scales.acoustic == 0 or scales.lm == 0:
        name = "acoustic_scale" if scales.acoustic == 0 else "lm_scale"
        raise ValueError(f"{name} is 0, expected an invertible scale; call Lattice.scale first")
    return scales
