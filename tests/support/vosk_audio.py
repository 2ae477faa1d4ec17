"""16-bit audio for the demo model, which was trained with noise in its pauses."""

import numpy as np
import soundfile

from tests.support.recordings import CLIPS, RATE

FIRST_TEXT = "i need six seats in vienna tonight"


def make_pcm(*clip_indexes, pause_seconds=2.5):
    """Returns the clips, each but the last followed by a pause that repeats its own leading noise."""
    parts = []
    for index in clip_indexes:
        clip = soundfile.read(CLIPS[index], dtype="int16")[0]
        parts += [clip, np.resize(clip[: RATE // 8], int(pause_seconds * RATE))]
    return np.concatenate(parts[:-1]).tobytes()


def split_chunks(data, size=6400):
    return [data[offset : offset + size] for offset in range(0, len(data), size)]
