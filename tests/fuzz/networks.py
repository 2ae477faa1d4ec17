"""The fuzz target of nnet3 models: a corrupt network is either rejected or evaluated."""

from functools import partial

from kaldilat.nnet3.chunking import Chunking, StreamChunking
from tests.support import networks

CHUNKINGS = [Chunking(), Chunking(3, frames_per_chunk=9, extra_left_context=4), StreamChunking(3, 9)]

NETWORK_TARGETS = {
    "nnet3": (
        [*map(networks.read_model_bytes, networks.CONFIGS), networks.TEXT_MODEL.encode()],
        networks.parse_model,
        [partial(networks.evaluate_model, chunking=chunking) for chunking in CHUNKINGS],
    )
}
