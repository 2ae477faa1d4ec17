"""Models and word aligners. Each is loaded once, immutable and thread-safe."""

import os
from typing import NoReturn

lazy import numpy as np
lazy from numpy.typing import ArrayLike, NDArray

from kaldilat.library.arcs import to_float32_array
from kaldilat.library.checks import check_bool, check_float, check_int, check_type
from kaldilat.library.filenames import FileName, check_filename, check_optional_filename
from kaldilat.nnet3.chunking import MAX_CONTEXT, MAX_STREAM_CHUNK, MAX_SUBSAMPLING, Chunking, StreamChunking
from kaldilat.tables.inputs import read_file
lazy from kaldilat.decoder.scores import Scores
lazy from kaldilat.formats.subsampling import SUBSAMPLING_FILES, read_subsampling_factor
lazy from kaldilat.hmm.topology import is_chain_topology
lazy from kaldilat.hmm.transition_model import TransitionModel
lazy from kaldilat.loaders.acoustic_model import parse_acoustic_model
lazy from kaldilat.loaders.aligner import LatticeWordAligner
lazy from kaldilat.recipe.discovery import find_first_file


class Unpicklable:
    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a kaldilat.{type(self).__name__} cannot be pickled; load it in each process")


class Model(Unpicklable):
    """A final.mdl of any type: its transition model, and its GMMs or nnet3 network if present.

    The keyword arguments are the chunking options of `nnet3-latgen-faster`. `frame_subsampling_factor`
    defaults to the recipe's file in the model's directory; a chain model requires the argument or the file.
    With `looped`, each chunk continues from the previous one, as in `nnet3-latgen-faster-looped`.
    """

    def __init__(
        self,
        path: FileName,
        *,
        frame_subsampling_factor: int | None = None,
        frames_per_chunk: int = 50,
        extra_left_context: int = 0,
        extra_right_context: int = 0,
        extra_left_context_initial: int = -1,
        extra_right_context_final: int = -1,
        looped: bool = False,
    ) -> None:
        name, factor = check_filename("path", path), frame_subsampling_factor
        if factor is not None:
            factor = check_int("frame_subsampling_factor", factor, minimum=1, maximum=MAX_SUBSAMPLING)
        chunking = Chunking(
            factor or 1,
            check_int("frames_per_chunk", frames_per_chunk, minimum=1),
            check_int("extra_left_context", extra_left_context, 0, MAX_CONTEXT),
            check_int("extra_right_context", extra_right_context, 0, MAX_CONTEXT),
            check_int("extra_left_context_initial", extra_left_context_initial, -1, MAX_CONTEXT),
            check_int("extra_right_context_final", extra_right_context_final, -1, MAX_CONTEXT),
        )
        self._chunking = _make_looped(chunking) if check_bool("looped", looped) else chunking
        self._acoustic = read_file(name, parse_acoustic_model)
        self._transitions = self._acoustic.transitions
        if self._acoustic.gmms and self._chunking != Chunking():
            raise ValueError(
                "the subsampling, chunk, context and looped options require a network, not a GMM model"
            )
        if self._acoustic.network and factor is None:
            factor = _find_subsampling(name, self._transitions)
            self._chunking = self._chunking._replace(frame_subsampling_factor=factor)
        if self._acoustic.network and factor:
            self._acoustic.check_chunking(self._chunking, name)

    @property
    def feature_dim(self) -> int:
        """The input feature dimension; 0 if the model cannot compute likelihoods."""
        return self._acoustic.feature_dim

    @property
    def ivector_dim(self) -> int:
        """The network's i-vector dimension; 0 if it has no i-vector input."""
        return self._acoustic.ivector_dim

    def log_likelihoods(
        self, features: ArrayLike, *, ivectors: ArrayLike | None = None, ivector_period: int = 0
    ) -> NDArray[np.float32]:
        """Returns a matrix of output frames by pdfs, like `gmm-compute-likes` or `nnet3-compute`.

        A network's output is divided by its priors. `ivectors` is one vector, or a matrix of online i-vectors
        with one row per `ivector_period` frames.
        """
        scores = self._compute_scores(features, ivectors, ivector_period)
        return np.asarray(scores.get_block(0, scores.num_frames, range(self.num_pdfs)), np.float32)

    def _compute_scores(self, features: ArrayLike, ivectors: ArrayLike | None, ivector_period: int) -> Scores:
        if self._acoustic.load_error:
            raise ValueError(f"scoring needs a GMM model or a network: {self._acoustic.load_error}")
        if not self._chunking.frame_subsampling_factor:
            raise ValueError(
                "the chain model has no frame_subsampling_factor file in its directory; "
                "pass frame_subsampling_factor to Model; it is usually 3"
            )
        online = check_int("ivector_period", ivector_period) > 0
        if ivectors is not None:
            if not online and np.ndim(ivectors) == 2:
                raise ValueError("ivector_period is 0, expected at least 1 for a matrix of ivectors")
            ivectors = to_float32_array("ivectors", ivectors, 2 if online else 1)
        return self._acoustic.compute_scores(
            to_float32_array("features", features, dimensions=2),
            ivector=None if online else ivectors,
            online_ivectors=ivectors if online else None,
            online_ivector_period=ivector_period,
            chunking=self._chunking,
        )

    @property
    def num_pdfs(self) -> int:
        return int(self._transitions.num_pdfs)

    @property
    def num_phones(self) -> int:
        return len(self._transitions.topology)

    @property
    def num_transition_ids(self) -> int:
        return int(self._transitions.num_transition_ids)

    @property
    def num_transition_states(self) -> int:
        return self._transitions.num_transition_states

    def pdfs(self) -> list[int]:
        """Returns the pdf-id of each transition-id; element 0 is unused."""
        return self._transitions.pdfs()

    def phones(self) -> list[int]:
        """Returns the phone id of each transition-id; element 0 is unused."""
        return self._transitions.phones()

    def __repr__(self) -> str:
        kind = "GMMs" if self._acoustic.gmms else "a network"
        scorer = f", {kind} of {self.feature_dim} dimensions" if self.feature_dim else ""
        return f"<Model: {self._transitions.num_transition_ids} transition-ids, {self.num_pdfs} pdfs{scorer}>"


def _make_looped(chunking: Chunking) -> StreamChunking:
    if chunking.extra_left_context or chunking.extra_right_context or chunking.extra_right_context_final > 0:
        raise ValueError("with looped=True, extra_left_context_initial is the only extra context")
    return StreamChunking(
        chunking.frame_subsampling_factor,
        check_int("frames_per_chunk", chunking.frames_per_chunk, 1, MAX_STREAM_CHUNK),
        max(chunking.extra_left_context_initial, 0),
    )


def _find_subsampling(model_file: str, transitions: TransitionModel) -> int:
    """Returns the frame subsampling factor, or 0 for a chain model whose factor is unknown."""
    if path := find_first_file([os.path.dirname(model_file)], list(SUBSAMPLING_FILES)):
        return read_file(path, read_subsampling_factor)
    return 0 if is_chain_topology(transitions.topology) else 1


class WordAligner(Unpicklable):
    """Aligns words with frames, using a lang directory's word_boundary.int or align_lexicon.int.

    Pass one as `word_boundary` or `lexicon`. The other arguments are the options of `lattice-align-words`.
    """

    def __init__(
        self,
        model: Model,
        *,
        word_boundary: FileName | None = None,
        lexicon: FileName | None = None,
        reorder: bool = True,
        partial_word_label: int = 0,
        max_expand: float = 0,
    ) -> None:
        transitions = check_type("model", model, Model)._transitions
        if (word_boundary is None) == (lexicon is None):
            raise TypeError("expected exactly one of word_boundary and lexicon")
        self._aligner = LatticeWordAligner(
            transitions,
            word_boundary=check_optional_filename("word_boundary", word_boundary),
            lexicon=check_optional_filename("lexicon", lexicon),
            reorder=check_bool("reorder", reorder),
            partial_word_label=check_int("partial_word_label", partial_word_label),
            max_expand=check_float("max_expand", max_expand, minimum=0),
        )
        self._method = "word boundaries" if lexicon is None else "lexicon"

    def __repr__(self) -> str:
        return f"<WordAligner: by {self._method}>"
