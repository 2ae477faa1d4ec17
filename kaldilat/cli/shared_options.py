"""Options that many commands have, each with one help text and one validation."""

from kaldilat.algorithms.scales import Scales
from kaldilat.cli.options import group, option, record
from kaldilat.core.errors import KaldilatError
from kaldilat.core.rounding import INT_MAX, to_float32

ACOUSTIC_SCALE = option("acoustic-scale", 1.0, "Weight of the acoustic costs.")
INV_ACOUSTIC_SCALE = option("inv-acoustic-scale", 1.0, "The acoustic scale, as its reciprocal.")
LM_SCALE = option("lm-scale", 1.0, "Weight of the graph costs.")
MODEL_SCALE = option("lm-scale", 1.0, "Weight of the model's costs; -1 subtracts them, and 0 only copies.")
BEAM = option("beam", 10.0, "The pruning beam, relative to the best path's cost after scaling.", minimum=0)
FRAME_SHIFT = option("frame-shift", 0.01, "Seconds from one frame to the next.", minimum=0, maximum=1e6)
WRITE_COMPACT = option("write-compact", True, "Write compact lattices; false writes non-compact ones.")
WORD_SYMBOL_TABLE = option("word-symbol-table", "", "A words.txt, to print transcripts on standard error.")


def parse_id_list(name: str, text: str) -> list[int]:
    """Parses the value `text` of an option such as `--silence-phones=1:2:3`."""
    fields = [field.strip() for field in text.split(":")] if text else []
    if not all(
        field.isascii() and field.isdigit() and len(field) < 11 and int(field) <= INT_MAX for field in fields
    ):
        raise KaldilatError(f"--{name} should be ids joined by colons, such as 1:2:3, not {text!r}")
    return [int(field) for field in fields]


def _make_posterior_scales(acoustic_scale: float, lm_scale: float) -> Scales:
    """Returns the scales. As in Kaldi, commands that write posteriors reject a zero `acoustic_scale`."""
    if acoustic_scale == 0:
        raise KaldilatError(
            "--acoustic-scale cannot be zero; to ignore the acoustics, use lattice-scale first"
        )
    return Scales(acoustic_scale, lm_scale)


def _make_scales(acoustic_scale: float, lm_scale: float = 1, inv_acoustic_scale: float = 1) -> Scales:
    if inv_acoustic_scale == 1:
        return Scales(acoustic_scale, lm_scale)
    if acoustic_scale != 1:
        raise KaldilatError("give --acoustic-scale or --inv-acoustic-scale, not both")
    if inv_acoustic_scale == 0:
        raise KaldilatError("--inv-acoustic-scale cannot be zero")
    return Scales(to_float32(1 / inv_acoustic_scale), lm_scale)


# Each of these gives a command the parameter `scales`.
SCALES = group(ACOUSTIC_SCALE, LM_SCALE, record("scales", _make_scales))
SCALES_WITH_INVERSE = group(ACOUSTIC_SCALE, INV_ACOUSTIC_SCALE, LM_SCALE, record("scales", _make_scales))
ACOUSTIC_SCALE_OR_INVERSE = group(ACOUSTIC_SCALE, INV_ACOUSTIC_SCALE, record("scales", _make_scales))
POSTERIOR_SCALES = group(ACOUSTIC_SCALE, LM_SCALE, record("scales", _make_posterior_scales))
