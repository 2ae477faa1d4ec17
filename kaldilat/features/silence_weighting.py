"""Lowers the weight of silence in i-vector statistics, by the decoder's current best path."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaldilat.features.ivectors import Floats, IvectorStream

# As in Kaldi, the weights of this many decoder frames before the newest ones are revised.
NUM_REVISED_FRAMES = 100


class SilenceWeighting(NamedTuple):
    """The options `--ivector-silence-weighting.*`."""

    is_silence: NDArray[np.bool_]  # indexed by transition-id
    silence_weight: float
    max_state_duration: float = -1  # if positive, a run of one transition-id this long counts as silence
    subsampling: int = 1

    def compute_weights(self, transition_ids: NDArray[np.int32]) -> Floats:
        is_silence = self.is_silence[transition_ids]
        if (max_duration := int(self.max_state_duration)) > 0:
            run_indices = (np.diff(transition_ids, prepend=-1) != 0).cumsum()
            is_silence |= np.bincount(run_indices)[run_indices] >= max_duration
        return np.where(is_silence, np.float32(self.silence_weight), np.float32(1))


class SilenceWeighter:
    """Weights the frames of one utterance, whose first decoder frame is `first_frame` of the stream."""

    def __init__(self, weighting: SilenceWeighting, ivectors: IvectorStream, first_frame: int = 0) -> None:
        self._weighting, self._ivectors, self._first_frame = weighting, ivectors, first_frame
        self._num_weighted = 0  # in decoder frames
        self._last_weight = weighting.silence_weight

    def update_weights(self, alignment: ArrayLike) -> None:
        """Call after each `accept` of the features, with the transition-ids of the utterance's best path.

        Frames that are not decoded yet get the weight of the last one that is, or else that of silence.
        """
        transition_ids, subsampling = np.asarray(alignment, np.int32), self._weighting.subsampling
        first = max(self._num_weighted - NUM_REVISED_FRAMES, 0)
        num_ready = -(-self._ivectors.num_frames // subsampling) - self._first_frame
        self._num_weighted = max(num_ready, len(transition_ids))
        weights = np.empty(self._num_weighted - first, np.float32)
        if len(decoded := transition_ids[first:]):
            weights[: len(decoded)] = self._weighting.compute_weights(decoded)
            self._last_weight = float(weights[len(decoded) - 1])
        weights[len(decoded) :] = self._last_weight
        self._ivectors.set_weights((self._first_frame + first) * subsampling, weights.repeat(subsampling))
