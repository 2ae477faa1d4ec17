import numpy as np
import pytest

from kaldilat.features.activity import ActivityDetector, dilate, find_runs, remove_peaks
from tests.support.recordings import CLIPS, RATE, read_clip


def make_detector(samples, sample_rate=RATE, frame_shift=0.01):
    num_frames = int(len(samples) / sample_rate / frame_shift)
    return ActivityDetector(samples.astype(np.float32), sample_rate, frame_shift, num_frames)


def list_intervals(mask, frame_shift=0.01):
    """The start and end of each run in seconds, in one flat list."""
    return [index * frame_shift for run in find_runs(mask) for index in (run.start, run.stop)]


def make_bursts(sample_rate, noise_level):
    """Ten seconds of noise, with five syllables of 0.2 s between 4.0 s and 5.8 s."""
    times = np.arange(10 * sample_rate) / sample_rate
    is_syllable = (times >= 4) & (times < 5.8) & (times % 0.4 < 0.2)
    return np.random.default_rng(0).standard_normal(len(times)) * np.where(is_syllable, 0.1, noise_level)


@pytest.mark.parametrize("seed", range(20))
def test_filters_equal_brute_force(seed):
    random = np.random.default_rng(seed)
    values, radius = random.integers(0, 9, random.integers(1, 30)), random.integers(0, 12)

    def apply_filter(row, function):
        return [function(row[max(index - radius, 0) : index + radius + 1]) for index in range(len(row))]

    assert dilate(values, radius).tolist() == apply_filter(values, max)
    assert remove_peaks(values, radius).tolist() == apply_filter(apply_filter(values, min), max)


@pytest.mark.parametrize("gain", [1, 0.01])
@pytest.mark.parametrize("noise_level", [0, 0.001, 0.03])
@pytest.mark.parametrize(("sample_rate", "frame_shift"), [(16000, 0.01), (8000, 0.03), (44100, 0.01)])
def test_pauses_end_at_the_margin_of_speech(gain, noise_level, sample_rate, frame_shift):
    detector = make_detector(gain * make_bursts(sample_rate, noise_level), sample_rate, frame_shift)
    assert list_intervals(detector.find_pauses(), frame_shift) == pytest.approx([0, 3.7, 6.1, 10], abs=0.08)


def test_a_step_in_the_noise_level_is_no_activity():
    samples = np.random.default_rng(0).standard_normal(6 * RATE) * np.repeat([0.001, 0.1], 3 * RATE)
    assert make_detector(samples).find_pauses().all()


def test_quiet_speech_after_loud_speech_is_no_pause():
    samples = np.concatenate([read_clip(index) * 0.02 ** (index % 2) for index in range(len(CLIPS))])
    assert make_detector(samples).find_pauses().mean() < 0.01


def test_gaps_and_digital_silence():
    samples = np.random.default_rng(0).normal(0, 0.1, 4 * RATE)
    samples[RATE : RATE + 4800] = 0
    samples[2 * RATE : 2 * RATE + 4800] *= 0.01
    samples[3 * RATE : 3 * RATE + 320] = 0
    detector = make_detector(samples)
    assert list_intervals(detector.find_digital_silence()) == pytest.approx([0.99, 1.29])
    assert list_intervals(detector.find_gaps()) == pytest.approx([0.97, 1.31, 1.97, 2.31])


def test_levels_are_in_decibels_relative_to_full_scale():
    samples = np.resize([1, -1], 3 * RATE) * np.repeat([1, 0.1, 0], RATE)
    assert make_detector(samples).compute_levels()[50::100] == pytest.approx([0, -20, -90.3], abs=0.1)


def test_look_ahead_is_two_seconds():
    samples = make_bursts(RATE, 0.001)
    expected = make_detector(samples).find_pauses()
    for seconds in range(3, 10):
        actual = make_detector(samples[: seconds * RATE]).find_pauses()
        np.testing.assert_array_equal(actual[:-205], expected[: len(actual) - 205])
