"""The language model weight, word penalty and decoding rule that turn a directory's lattices into words."""

import glob
import math
import os
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.rounding import to_float32
from kaldilat.core.text import to_text
from kaldilat.recipe.job_logs import JobLog
from kaldilat.recipe.settings import SETTINGS_FILE, load_file, read_settings

MAX_WEIGHT = 1000
MAX_MAGNITUDE = 1e6

DEFAULT_SOURCE = "as is usual"

_CELL = r"[wc]er_(\d*\.?\d+)(?:_([^_\s]+))?"


class Weighting(NamedTuple):
    """With `mbr`, the words are those of minimum Bayes risk over the paths within `beam` of the best.

    Kaldi's recipes store lattices so that a weight near 10 suits them.
    """

    lmwt: float = 10
    penalty: float = 0
    mbr: bool = False
    beam: float = 5

    @property
    def acoustic_scale(self) -> float:
        return to_float32(1 / to_float32(self.lmwt))

    @property
    def mbr_beam(self) -> float | None:
        return self.beam if self.mbr else None

    def with_overrides(
        self, *, lmwt: float | None = None, penalty: float | None = None, beam: float | None = None
    ) -> Self:
        """Returns a copy with the arguments that are not None."""
        return self._replace(
            lmwt=self.lmwt if lmwt is None else lmwt,
            penalty=self.penalty if penalty is None else penalty,
            beam=self.beam if beam is None else beam,
        )

    def to_settings(self) -> dict[str, str]:
        return {
            "lmwt": f"{self.lmwt:.9g}",
            "word-ins-penalty": f"{self.penalty:.9g}",
            "decode-mbr": str(self.mbr).lower(),
            "beam": f"{self.beam:.9g}",
        }


def read_best_weighting(log: JobLog) -> tuple[Weighting, str]:
    """Returns the best-scoring weighting, or else the decoder's, and a phrase that names its source."""
    decoded, source = read_decoded_weighting(log)
    best = _read_best_cell(log.directory)
    return (decoded._replace(lmwt=best[0], penalty=best[1]), "as scored best") if best else (decoded, source)


def read_decoded_weighting(log: JobLog) -> tuple[Weighting, str]:
    """Returns the decoder's weighting, or else the default, and a phrase that names its source."""
    if settings := read_settings(log.directory):
        try:
            return _parse_weighting(settings), "as decoded"
        except KaldilatError as error:
            raise error.with_context(repr(os.path.join(log.directory, SETTINGS_FILE))) from None
    logged = log.find_decoding_log().parse_lmwt()
    return (Weighting(logged), "as decoded") if logged else (Weighting(), DEFAULT_SOURCE)


def _parse_weighting(settings: Mapping[str, str]) -> Weighting:
    values = Weighting().to_settings() | dict(settings)
    if values["decode-mbr"] not in ("true", "false"):
        raise KaldilatError(f"--decode-mbr must be true or false, not {values['decode-mbr']!r}")
    return Weighting(
        lmwt=_parse_weight("--lmwt", values["lmwt"]),
        penalty=_parse_number("--word-ins-penalty", values["word-ins-penalty"]),
        mbr=values["decode-mbr"] == "true",
        beam=_parse_number("--beam", values["beam"]),
    )


def _read_best_cell(directory: str) -> tuple[float, float] | None:
    """Returns the weight and penalty that scoring chose, if the directory was scored."""
    for path in (f"{directory}/scoring_kaldi/best_wer", f"{directory}/scoring_kaldi/best_cer"):
        if os.path.isfile(path):
            if not (cell := _parse_cell(to_text(load_file(path)))):
                raise FormatError(f"{path!r} does not end in a name such as wer_12_0.5")
            return cell
    # Many recipes have scorers of their own, which leave only the results.
    names = sorted(glob.glob("wer_*", root_dir=directory))
    paths = [
        path for name in names if _parse_cell(name) and os.path.isfile(path := os.path.join(directory, name))
    ]
    rates = {path: float(match[1]) for path in paths if (match := find_rate(path))}
    return _parse_cell(min(rates, key=rates.__getitem__)) if rates else None


def find_rate(path: str) -> re.Match[str] | None:
    """Matches the `%WER` line of the result file `path`. Group 1 is the rate."""
    return re.search(r"^%WER (\d+\.\d+) .*", to_text(load_file(path)), re.MULTILINE)


def _parse_weight(name: str, text: str) -> float:
    if not (is_number(text) and 1 / MAX_WEIGHT <= float(text) <= MAX_WEIGHT):
        raise KaldilatError(f"{name} should be a number from {1 / MAX_WEIGHT} to {MAX_WEIGHT}, not {text!r}")
    return float(text)


def _parse_number(name: str, text: str) -> float:
    if not is_number(text):
        raise KaldilatError(f"{name} should be one number, not {text!r}")
    return float(text)


def is_number(text: str) -> bool:
    try:
        return text.isascii() and "_" not in text and math.fabs(float(text)) <= MAX_MAGNITUDE
    except ValueError:
        return False


def _parse_cell(text: str) -> tuple[float, float] | None:
    match = re.search(rf"{_CELL}\s*\Z", text)
    if not (match and 1 / MAX_WEIGHT <= float(match[1]) <= MAX_WEIGHT and is_number(match[2] or "0")):
        return None
    return float(match[1]), float(match[2] or 0)
