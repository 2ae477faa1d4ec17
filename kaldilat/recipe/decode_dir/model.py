"""The transition model of a decode directory, and the frame rate that goes with it."""

from functools import cached_property

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.hmm.topology import is_chain_topology
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.recipe import discovery
from kaldilat.recipe.decode_dir.context import DiscoveryContext
from kaldilat.recipe.job_logs import JobLog
from kaldilat.runtime.reporter import format_parameter, note
from kaldilat.tables.inputs import read_file


class ModelFile:
    """If there is no model, `path` is empty and `transitions` is None."""

    def __init__(self, context: DiscoveryContext) -> None:
        self._context = context

    @cached_property
    def path(self) -> str:
        path = self._context.overrides.model or self._context.find_common_value(
            "models", discovery.find_model, format_parameter("model")
        )
        self._context.files += filter(None, [path])
        return path

    @cached_property
    def transitions(self) -> TransitionModel | None:
        return read_file(self.path, read_transition_model) if self.path else None

    def try_read_transitions(self) -> TransitionModel | None:
        """Returns None for an unreadable model too, since words alone need no model."""
        try:
            return self.transitions
        except KaldilatError:
            return None


class FrameRate:
    def __init__(self, context: DiscoveryContext, model: ModelFile) -> None:
        self._context, self._model = context, model

    @cached_property
    def shift(self) -> float:
        """The frame shift in seconds, or 0 if it is unknown."""
        if shift := self._context.overrides.frame_shift:
            return shift
        if shift := self._context.find_common_value(
            "frame rates", self._find_shift, format_parameter("frame_shift")
        ):
            note(f"Using {shift:g} seconds a frame.")
        return shift

    def require_shift(self) -> float:
        if self.shift:
            return self.shift
        if self._model.transitions:
            raise KaldilatError(
                f"{self._model.path!r} is a chain model, but has no frame_subsampling_factor beside it; "
                f"give {format_parameter('frame_shift')}, which is usually 0.03"
            )
        raise KaldilatError(
            f"the frame shift of {self._context.path!r} is unknown; give {format_parameter('frame_shift')} "
            "in seconds, which is usually 0.01 for GMMs, 0.03 for chain models and 0.02 for wav2vec2"
        )

    def _find_shift(self, log: JobLog) -> float:
        if self._context.is_converted:
            # The conversion defined the frames, so a nearby model is irrelevant.
            has_file = discovery.find_first_file([log.directory], ["frame_shift"])
            return discovery.read_frame_shift(log, "") if has_file else discovery.FEATURE_SHIFT
        shift = discovery.read_frame_shift(log, self._model.path)
        if shift or self._context.settings or not self._model.transitions:
            return shift
        return 0 if is_chain_topology(self._model.transitions.topology) else discovery.read_feature_shift(log)
