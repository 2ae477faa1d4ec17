"""The model that aligns transcripts: HMMs with a filler phone, a lexicon, and a source of acoustic scores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.decoder.scores import Scores
from kaldilat.decoder.utterance_search import UtteranceSearch
from kaldilat.graph.compile import GraphOptions
from kaldilat.graph.training import TrainingGraphCompiler
from kaldilat.graph.transcript import GraphPhones, SilenceChoice
from kaldilat.hmm.filler_phone import add_filler_phone
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.tree import ContextTree
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.pipelines.align.intervals import Floats
from kaldilat.pipelines.align.lexicon import WordSource
from kaldilat.pipelines.align.tokens import Tokenizer
from kaldilat.pipelines.recognize.recordings import find_recordings, make_array_recording
from kaldilat.pipelines.recognize.segments import AudioSegment, Recording
from kaldilat.pipelines.recognize.speech_model import ModelIdentity
lazy from kaldilat.pipelines.recognize.emissions import find_score_recordings, make_matrix_recording

FILLER_NAME = "<speech>"


class References(NamedTuple):
    """The score of the best pdf in each frame, and that of the filler phone."""

    best: Floats
    filler: Floats

    def select_frames(self, first: int, end: int) -> References:
        return References(self.best[first:end], self.filler[first:end])

    def scale_penalty(self, factor: float) -> References:
        return References(self.best, self.best - (self.best - self.filler) * np.float32(factor))


class Scorer:
    """Turns segments into scores. The filler's score is that of a frame's best pdf less `filler_penalty`."""

    sample_rate = 0  # zero if it takes no audio
    feature_shift = 0.0  # the seconds between stored frames
    frame_shift = 0.0  # the seconds between scored frames
    acoustic_scale = 1.0
    posterior_scale = 1.0  # of the scaled costs, for the posteriors of boundaries
    filler_penalty = 1.0
    is_adaptive = False
    is_ctc = False

    def check_audio_support(self) -> None:
        """Raises a `KaldilatError` if the model takes only stored features."""

    def find_recordings(self, names: Sequence[str]) -> Iterable[Recording]:
        if not self.sample_rate:
            return find_score_recordings(names)
        recordings = find_recordings(names, self.sample_rate, self.feature_shift)
        if any(recording.has_audio for recording in recordings):
            self.check_audio_support()
        elif self.is_ctc:
            raise KaldilatError(f"{names[0]!r} has only features, and a CTC model needs the audio")
        return recordings

    def make_array_recording(self, array: Any, sample_rate: float | None, key: str) -> Recording:
        if not self.sample_rate:
            return make_matrix_recording(array, sample_rate, key)
        return make_array_recording(array, sample_rate, key, self.sample_rate)

    def split_segment(self, segment: AudioSegment) -> Iterable[AudioSegment]:
        """Cuts a long matrix of stored frames at its pauses, as audio is cut when it is read."""
        return [segment]

    def prepare_inputs[Tag](
        self, segments: Iterable[tuple[Tag, AudioSegment]], *, may_change: bool
    ) -> Iterator[tuple[Tag, AudioSegment]]:
        """Replaces the data of one speaker's `segments` by the input of `compute_scores`.

        Segments that have no frame are dropped.
        """
        raise NotImplementedError

    def compute_scores(self, data: Any, transform: Floats | None = None) -> Scores:
        """Returns scores that can be searched repeatedly."""
        raise NotImplementedError

    def compute_references(self, data: Any, scores: Scores) -> References:
        """`scores` are those of `data`, without a transform."""
        best: Floats = np.asarray(scores.get_block(0, scores.num_frames, ())).max(axis=1)
        return References(best, best - np.float32(self.filler_penalty))

    def estimate_transform(self, inputs: Iterable[tuple[Any, NDArray[np.int32]]]) -> Floats | None:
        """Returns a speaker's transform from inputs with the pdf of each frame, or -1 if it is no speech."""
        return None


class HmmParts(NamedTuple):
    """`phones` and `boundaries` only describe the phones in the output."""

    transitions: TransitionModel
    tree: ContextTree
    silence_phone: int
    graph_options: GraphOptions
    phones: SymbolTable | None = None
    boundaries: WordBoundaries | None = None
    initial: SilenceChoice | None = None  # by default as between words
    final: SilenceChoice = SilenceChoice()


class AlignmentModel:
    """It is thread-safe. The phones of a CTC model are its tokens."""

    files: Sequence[str] = ()  # that were read to load it
    identity = ModelIdentity()
    verbatim = False  # whether edits are the last resort

    def __init__(self, hmms: HmmParts, lexicon: WordSource, scorer: Scorer) -> None:
        self.lexicon, self.scorer = lexicon, scorer
        filler = max(hmms.transitions.topology) + 1
        self.transitions, tree = add_filler_phone(hmms.transitions, hmms.tree, filler, hmms.silence_phone)
        self.compiler = TrainingGraphCompiler(tree, self.transitions, (), hmms.graph_options)
        self.search = UtteranceSearch(self.transitions)
        initial = hmms.initial or lexicon.default_silence
        self.graph_phones = GraphPhones(
            hmms.silence_phone, filler, max(tree.context_width - 1, 1), initial, hmms.final
        )
        self.tokenizer = Tokenizer(lexicon, filler)
        # The filler takes the id of the first disambiguation symbol.
        names = {
            name: phone for name, phone in (hmms.phones.ids if hmms.phones else {}).items() if phone < filler
        }
        self.phones = SymbolTable(names | {FILLER_NAME: filler}) if names else None
        positions = hmms.boundaries.positions if hmms.boundaries else {}
        self.boundaries = WordBoundaries(positions | {filler: "nonword"}) if positions else None
        is_speech = ~np.isin(self.transitions.phones(), [hmms.silence_phone, filler])
        self.speech_pdf_by_id = np.where(is_speech, self.transitions.pdfs(), -1).astype(np.int32)
