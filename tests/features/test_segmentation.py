import numpy as np
import pytest

from kaldilat.features.segmentation import MAX_SECONDS, split_at_pauses

RATE = 8000


def make_noise(*intervals):
    """Returns noise at each (seconds, amplitude) in turn."""
    random = np.random.default_rng(0)
    parts = [amplitude * random.standard_normal(round(seconds * RATE)) for seconds, amplitude in intervals]
    return np.concatenate(parts).astype(np.float32)


def find_split_times(samples, block_size=10_000):
    blocks = (samples[first : first + block_size] for first in range(0, len(samples), block_size))
    starts, segments = zip(*split_at_pauses(blocks, RATE), strict=True)
    assert np.array_equal(np.concatenate(segments), samples)
    assert list(starts) == [0, *np.cumsum([len(segment) for segment in segments[:-1]])]
    assert max(map(len, segments)) <= MAX_SECONDS * RATE
    return [start / RATE for start in starts[1:]]


def test_a_short_recording_is_not_split():
    assert find_split_times(make_noise((10, 0.1), (1, 0.001), (19, 0.1))) == []


@pytest.mark.parametrize(("speech", "noise"), [(0.3, 0.001), (0.003, 0.00001), (0.1, 0.02), (0.1, 0)])
def test_cuts_fall_in_the_middle_of_pauses_at_any_level(speech, noise):
    samples = make_noise(*[(7, speech), (1, noise)] * 5, (7, speech))
    assert find_split_times(samples) == pytest.approx([7.5, 15.5, 23.5, 31.5, 39.5], abs=0.05)


def test_the_gap_inside_a_word_is_no_pause():
    samples = make_noise(*[(4, 0.1), (0.15, 0.001), (4, 0.1), (0.85, 0.001)] * 4, (4, 0.1))
    assert find_split_times(samples) == pytest.approx([8.575, 17.575, 26.575, 35.575], abs=0.05)


def test_speech_without_a_pause_is_cut_where_it_is_quietest():
    assert find_split_times(make_noise((20, 0.1), (0.3, 0.07), (20, 0.1))) == pytest.approx([20.15], abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_size_of_blocks_does_not_matter(seed):
    random = np.random.default_rng(seed)
    samples = make_noise(*((random.exponential(3), random.choice([0, 0.001, 0.1])) for _ in range(40)))
    assert find_split_times(samples, block_size=3001) == find_split_times(samples, block_size=len(samples))
