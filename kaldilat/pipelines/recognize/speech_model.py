"""The interface of the models that `kaldilat decode` and `Recognizer` use."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kaldilat.algorithms.paths.linear import make_linear_lattice
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.pipelines.recognize.segments import Recording, Utterance
from kaldilat.recipe.decode_dir.metadata import DecodeDirMetadata
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.reporter import format_parameter
from kaldilat.runtime.result import LatticeResult
lazy from kaldilat.pipelines.recognize.recordings import find_recordings, make_array_recording
lazy from kaldilat.pipelines.transcribe.files import find_markers
lazy from kaldilat.pipelines.transcribe.phones import PhoneFinder
lazy from kaldilat.pipelines.transcribe.transcription import WordTimes


class SearchOptions(NamedTuple):
    """Overrides of the search settings. None selects the model's default."""

    beam: float | None = None
    lattice_beam: float | None = None
    max_active: int | None = None
    acoustic_scale: float | None = None
    frame_shift: float | None = None


class LanguageOptions(NamedTuple):
    """The fields of `CtcOptions` that apply to Kaldi models too."""

    grammar: str | Sequence[str] = ""
    unknown_cost: float | None = None
    lm: str = ""
    hotwords: str | Sequence[str] = ""
    hotword_boost: float | None = None


class ModelIdentity(NamedTuple):
    files: Sequence[str] = ()  # whose content determines the result, together with the settings
    settings: Sequence[str] = ()
    directories: Sequence[str] = ()  # that hold the model, and so are never an output


class SpeechModel:
    symbols: SymbolTable
    sample_rate = 0  # zero if it takes no audio
    frame_shift = 0.0  # seconds per lattice frame; zero if unknown
    acoustic_scale = 1.0  # at which transcripts are decoded from the lattices
    uses_mbr = True  # whether a transcript is the minimum Bayes risk hypothesis, or the best path
    files: Sequence[str] = ()  # that were read to load it
    identity = ModelIdentity()
    is_ctc = True

    @property
    def weighting(self) -> Weighting:
        return Weighting(lmwt=round(1 / self.acoustic_scale, 4), mbr=self.uses_mbr)

    def require_frame_shift(self) -> float:
        if not self.frame_shift:
            name = format_parameter("frame_shift")
            raise KaldilatError(f"the model does not say how long a frame is; give {name}")
        return self.frame_shift

    def check_word_times(self) -> None:
        """Raises a `KaldilatError` if the model lacks what word times need."""
        self.require_frame_shift()
        self.align_words(make_linear_lattice(words=[], alignment=[]))

    def check_audio_support(self) -> None:
        """Raises if the model takes audio but lacks the files for it, so that `sample_rate` is a default."""

    def find_recordings(self, names: Sequence[str]) -> Iterable[Recording]:
        """Returns the recordings of `names`: a list that is grouped by speaker, or an iterator."""
        recordings = find_recordings(names, self.sample_rate)
        if keys := [recording.key for recording in recordings if not recording.has_audio]:
            raise KaldilatError(f"the model takes audio, but only features are listed for {keys[0]}")
        return recordings

    def make_array_recording(self, array: Any, sample_rate: float | None, key: str) -> Recording:
        """Wraps a numpy `array`. Raises `TypeError` or `ValueError` if it is not a valid input."""
        return make_array_recording(array, sample_rate, key, self.sample_rate)

    def prepare_inputs(self, utterances: Iterator[Utterance]) -> Iterator[Utterance]:
        """Replaces the data of `utterances` by the result of sequential steps such as speaker adaptation."""
        return utterances

    def decode(self, data: Any) -> Any:
        """Returns the input of `finalize_lattice`. Thread-safe; a `LatticeError` fails one utterance."""
        raise NotImplementedError

    def finalize_lattice(self, decoded: Any) -> Lattice:
        """Returns the compact word lattice to store, which by default is the result of `decode`.

        It is called in order on one thread, so that OOV words get the same ids with any number of threads.
        """
        lattice: Lattice = decoded
        return lattice

    def get_metadata(self) -> DecodeDirMetadata:
        """Returns the decode directory's metadata, which is complete only after the last lattice."""
        raise NotImplementedError

    def align_words(self, lattice: Lattice) -> LatticeResult:
        """Returns `lattice` word-aligned. By default it is so already."""
        return LatticeResult(lattice)

    def get_phone_finder(self) -> PhoneFinder | None:
        """Returns None if the lattices have no transition-ids."""
        return None

    def find_markers(self, times: WordTimes) -> set[str]:
        """Returns the words of `times` that stand for silence or noise."""
        return find_markers(times, self.symbols.get_symbols, None, set())
