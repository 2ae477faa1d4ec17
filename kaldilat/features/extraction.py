"""Computes MFCC, filterbank and pitch features, and transforms them with deltas or LDA.

kaldi-native-fbank does the signal processing. Its random numbers cannot be seeded, so the noise that Kaldi
adds to samples and to the pitch's delta is added here instead, the same on every run.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import kaldi_native_fbank as knf
import numpy as np
from numpy.typing import NDArray

from kaldilat.core.builds import import_fastest_build
from kaldilat.core.errors import FormatError, KaldilatError

type Samples = NDArray[np.float32]  # one channel, within [-1, 1]
type Features = NDArray[np.float32]  # a row for each frame

# Kaldi's features are those of 16-bit integers.
FULL_SCALE = 32768
NOISE_SEED = 0
# The dither repeats after this many samples, so that all streams share one bounded sequence.
DITHER_PERIOD = 1 << 20
# The cepstral coefficients that describe the spectral envelope.
NUM_ENVELOPE_CEPSTRA = 13

_LIBRARY_NAMES = {
    "sample_frequency": "samp_freq",
    "resample_frequency": "resample_freq",
    "frame_length": "frame_length_ms",
    "frame_shift": "frame_shift_ms",
    "preemphasis_coefficient": "preemph_coeff",
    "num_mel_bins": "num_bins",
}


class Spectrum:
    """MFCCs if `config`, which holds every option of Kaldi's program, has `num_ceps`; else a filterbank."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        _check_spectrum(config)
        is_mfcc = "num_ceps" in config
        self.config = config
        self.sample_rate: int = round(config["sample_frequency"])
        # Kaldi rounds the shift down to whole samples, which at 22,050 Hz is eight seconds in an hour.
        self.frame_shift: float = _count_samples(config, "frame_shift") / self.sample_rate
        self.dimension: int = config["num_ceps"] if is_mfcc else config["num_mel_bins"] + config["use_energy"]
        self._computer = knf.OnlineMfcc if is_mfcc else knf.OnlineFbank
        self._options = options = knf.MfccOptions() if is_mfcc else knf.FbankOptions()
        library_config = {**config, "dither": 0.0}
        self.subtracts_mean: bool = library_config.pop("subtract_mean", False)
        _set_options(library_config, options, options.frame_opts, options.mel_opts)
        self._dither = np.empty(0, np.float32)

    def compute(self, samples: Samples) -> Features:
        features = SpectrumStream(self).accept(samples, is_last=True)
        if self.subtracts_mean and len(features):
            features -= features.mean(axis=0)
        return features

    def compute_levels(self, features: Features) -> NDArray[np.float32]:
        """Returns the level of each frame, in decibels above digital silence. Pitch columns are ignored."""
        origin, weights = self._level_axis
        levels: NDArray[np.float32] = np.vecdot(features[:, : self.dimension] - origin, weights)
        return levels

    @cached_property
    def _level_axis(self) -> tuple[Features, Features]:
        """Noise is measured at two gains, since the columns that hold the energy depend on the config."""
        noise = np.random.default_rng(NOISE_SEED + 1).standard_normal(self.sample_rate // 2, np.float32)
        noise *= 1.5 * max(self.config["dither"], 1) / FULL_SCALE
        quiet, loud = (SpectrumStream(self).accept(noise * gain).mean(axis=0) for gain in (1, 100))
        return quiet, (loud - quiet) * 40 / np.square(loud - quiet).sum()

    def create_computer(self) -> Any:
        return self._computer(self._options)

    def compute_cepstra(self, features: Features) -> Features:
        """Returns the first cepstra of `features`, each up to a scale. Pitch columns are ignored."""
        num_cepstra = min(NUM_ENVELOPE_CEPSTRA, self.dimension)
        if "num_ceps" in self.config:
            return features[:, :num_cepstra]
        angles = np.outer(np.arange(self.dimension) + 0.5, np.arange(num_cepstra)) * np.pi / self.dimension
        cepstra: Features = features[:, : self.dimension] @ np.cos(angles, dtype=np.float32)
        return cepstra

    def get_dither(self, first_sample: int, num_samples: int) -> Samples:
        """Returns a range of one periodic random sequence, of which a prefix is cached."""
        first = first_sample % DITHER_PERIOD
        end = first + num_samples
        if len(dither := self._dither) < min(end, DITHER_PERIOD):
            size = min(max(end, 2 * len(dither)), DITHER_PERIOD)
            dither = np.random.default_rng(NOISE_SEED).standard_normal(size, np.float32)
            dither *= self.config["dither"]
            self._dither = dither
        if end <= DITHER_PERIOD:
            return dither[first:end]
        return np.concatenate([dither[first:], np.resize(dither, end - DITHER_PERIOD)])


class SpectrumStream:
    """Computes the frames of one signal as its samples arrive, and keeps none of them."""

    def __init__(self, spectrum: Spectrum) -> None:
        self._spectrum = spectrum
        self._computer = spectrum.create_computer()
        self._num_samples = self._num_frames = 0

    def accept(self, samples: Samples, *, is_last: bool = False) -> Features:
        spectrum, computer = self._spectrum, self._computer
        wave = samples * FULL_SCALE
        wave += spectrum.get_dither(self._num_samples, len(samples))
        self._num_samples += len(samples)
        computer.accept_waveform(spectrum.config["sample_frequency"], wave.data)
        if is_last:
            computer.input_finished()
        first, self._num_frames = self._num_frames, computer.num_frames_ready
        features = np.array(list(map(computer.get_frame, range(first, self._num_frames))), np.float32)
        computer.pop(len(features))
        return features.reshape(-1, spectrum.dimension)


class UnknownSpectrum(NamedTuple):
    """Replaces a `Spectrum` whose config is not found, for the reason in `message`. It has Kaldi's rates."""

    dimension: int  # with any pitch columns
    message: str
    sample_rate: int = 16000
    frame_shift: float = 0.01

    def compute(self, samples: Samples) -> Features:
        raise KaldilatError(self.message)


class Pitch:
    """`config` holds every option of `compute-and-process-kaldi-pitch-feats`."""

    def __init__(self, config: Mapping[str, Any], spectrum: Spectrum) -> None:
        _check_pitch(config, spectrum.config)
        self.config = config
        self._extraction, self._processing = knf.PitchExtractionOptions(), knf.ProcessPitchOptions()
        _set_options({**config, "delta_pitch_noise_stddev": 0.0}, self._extraction, self._processing)
        columns = ("add_pov_feature", "add_normalized_log_pitch", "add_delta_pitch", "add_raw_log_pitch")
        self.dimension: int = sum(config[name] for name in columns)
        if not self.dimension:
            raise FormatError("every pitch feature is disabled, expected at least one")

    def append(self, features: Features, samples: Samples) -> Features:
        """Appends pitch columns to `features`. Surplus final frames are dropped, as by `paste-feats`."""
        wave = samples * FULL_SCALE
        pitch = knf.compute_and_process_kaldi_pitch(self._extraction, self._processing, wave.data)
        pitch = np.array(pitch, np.float32).reshape(-1, self.dimension)[: len(features)]
        self.add_noise(pitch, np.random.default_rng(NOISE_SEED))
        return np.hstack([features[: len(pitch)], pitch])

    def create_tracker(self) -> Any:
        return knf.OnlinePitch(self._extraction, self._processing)

    def add_noise(self, pitch: Features, generator: np.random.Generator) -> None:
        """Adds Kaldi's noise to the delta column of `pitch`, in place."""
        config = self.config
        if config["add_delta_pitch"]:
            column = config["add_pov_feature"] + config["add_normalized_log_pitch"]
            noise = generator.standard_normal(len(pitch), np.float32)
            pitch[:, column] += noise * config["delta_pitch_noise_stddev"] * config["delta_pitch_scale"]


class Deltas(NamedTuple):
    delta_order: int
    delta_window: int
    truncate: int = 0  # if nonzero, the number of input columns to keep

    @property
    def left_context(self) -> int:
        return self.delta_order * self.delta_window

    @property
    def right_context(self) -> int:
        return self.left_context

    def get_output_dim(self, input_dim: int) -> int:
        """Returns 0 if `truncate` exceeds `input_dim`."""
        return (self.truncate or input_dim) * (self.delta_order + 1) if self.truncate <= input_dim else 0

    def get_input_dim(self, output_dim: int) -> int:
        """Returns the least dimension that may give `output_dim`."""
        return output_dim // (self.delta_order + 1)

    def apply(self, features: Features) -> Features:
        options = knf.DeltaOptions(order=self.delta_order, window=self.delta_window)
        columns = np.ascontiguousarray(features[:, : self.truncate or None])
        return np.ascontiguousarray(knf.compute_deltas(options, columns))


@dataclass(frozen=True)
class Lda:
    """Splices neighbouring frames and projects them. A matrix with one column too many ends in an offset."""

    matrix: NDArray[np.float32]
    left_context: int
    right_context: int

    def get_output_dim(self, input_dim: int) -> int:
        """Returns 0 if `matrix` does not match `input_dim`."""
        spliced_dim = input_dim * (self.left_context + 1 + self.right_context)
        return len(self.matrix) if self.matrix.shape[1] - spliced_dim in (0, 1) else 0

    def get_input_dim(self, output_dim: int) -> int:
        """Returns the dimension that `matrix` takes, if it has no offset or is applied to spliced frames."""
        return int(self.matrix.shape[1]) // (self.left_context + 1 + self.right_context)

    def apply(self, features: Features) -> Features:
        options = knf.SpliceOptions(left_context=self.left_context, right_context=self.right_context)
        spliced: Features = knf.splice_frames(features, options)
        if self.matrix.shape[1] > spliced.shape[1]:
            spliced = np.concatenate([spliced, np.ones((len(spliced), 1), np.float32)], axis=1)
        return self._project(spliced)

    @cached_property
    def _project(self) -> Callable[[Features], Features]:
        return make_projection(self.matrix)


class TransformStream:
    """Applies deltas or LDA to each frame once its right context has arrived."""

    def __init__(self, transform: Deltas | Lda, input_dim: int) -> None:
        self._transform = transform
        self._frames = np.empty((0, input_dim), np.float32)
        self._num_context_frames = 0  # the leading rows of `_frames`, whose output has been returned

    def accept(self, features: Features, *, is_last: bool = False) -> Features:
        transform, first = self._transform, self._num_context_frames
        frames = self._frames = np.concatenate([self._frames, features])
        end = len(frames) - (0 if is_last else transform.right_context)
        if end <= first:
            return np.empty((0, transform.get_output_dim(frames.shape[1])), np.float32)
        self._num_context_frames = min(end, transform.left_context)
        self._frames = frames[end - self._num_context_frames :]
        return transform.apply(frames)[first:end]


def make_projection(matrix: NDArray[np.float32]) -> Callable[[Features], Features]:
    """Returns a function for `rows @ matrix.T`, whose rounding does not depend on the number of rows.

    It avoids BLAS, whose threads would spin between the small products of a stream.
    """
    product = import_fastest_build("kaldilat.hmm.panel_product").PanelProduct(
        np.array(matrix, np.float32, order="C")
    )

    def project_rows(rows: Features) -> Features:
        projected = np.empty((len(rows), len(matrix)), np.float32)
        product(rows, projected)
        return projected

    return project_rows


def _set_options(config: Mapping[str, Any], *groups: object) -> None:
    """Sets each option of `config` on the first of the library's option `groups` that has it."""
    for option, value in config.items():
        name = _LIBRARY_NAMES.get(option, option)
        setattr(next(group for group in groups if hasattr(group, name)), name, value)


def _count_samples(config: Mapping[str, Any], duration: str) -> int:
    return int(float(np.float32(config["sample_frequency"])) * 0.001 * float(np.float32(config[duration])))


def _check_spectrum(config: Mapping[str, Any]) -> None:
    nyquist = config["sample_frequency"] / 2
    low, high = config["low_freq"], config["high_freq"] + (nyquist if config["high_freq"] <= 0 else 0)
    if not low < high <= nyquist:
        raise FormatError(
            f"--low-freq and --high-freq give {low:g} to {high:g} Hz, which is no band below {nyquist:g} Hz"
        )
    num_bins = config["num_mel_bins"]
    if config.get("num_ceps", 0) > num_bins:
        raise FormatError(f"--num-ceps={config['num_ceps']} is more than --num-mel-bins={num_bins}")
    window = _count_samples(config, "frame_length")
    fft_size = 1 << (window - 1).bit_length() if config["round_to_power_of_two"] else window
    if fft_size % 2:
        raise FormatError(f"a frame of {window} samples, an odd number, needs --round-to-power-of-two=true")
    edges = np.linspace(np.log1p(low / 700), np.log1p(high / 700), num_bins + 2)
    centres = np.log1p(np.arange(fft_size // 2) * 2 * nyquist / fft_size / 700)
    # The margin rejects what the library's single precision might round the other way.
    if (np.searchsorted(centres, edges[2:] - 1e-5) <= np.searchsorted(centres, edges[:-2] + 1e-5)).any():
        raise FormatError(f"--num-mel-bins={num_bins} is too many for frames of {window} samples")


def _check_pitch(config: Mapping[str, Any], spectrum: Mapping[str, Any]) -> None:
    for name in ("sample_frequency", "frame_shift"):
        if config[name] != spectrum[name]:
            raise FormatError(
                f"--{name.replace('_', '-')} is {config[name]:g} for pitch, "
                f"but {spectrum[name]:g} for the other features"
            )
    low, high, limit = config["min_f0"], config["max_f0"], config["resample_frequency"] / 4
    if not low < high <= limit:
        raise FormatError(f"--max-f0={high:g}, expected above --min-f0={low:g} and at most {limit:g}")
    nyquist = min(config["resample_frequency"], config["sample_frequency"]) / 2
    if (cutoff := config["lowpass_cutoff"]) >= nyquist:
        raise FormatError(f"--lowpass-cutoff={cutoff:g}, expected below the Nyquist frequency {nyquist:g}")
    if config["simulate_first_pass_online"] and not config["frames_per_chunk"]:
        raise FormatError("--simulate-first-pass-online needs --frames-per-chunk")
