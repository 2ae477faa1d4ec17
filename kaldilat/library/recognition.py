"""The result of speech recognition, for a recording or for an utterance of a stream."""

import functools
import heapq
from collections.abc import Iterable

from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_text
from kaldilat.library.checks import check_float, check_iterable, check_num_paths, check_type
from kaldilat.library.lattice import Lattice
from kaldilat.library.results import Alternative, TimedWord
from kaldilat.library.symbols import SymbolTable
from kaldilat.runtime.reporter import warn
lazy from kaldilat.pipelines.recognize import transcripts
lazy from kaldilat.pipelines.recognize.decoded import DecodedUtterance
lazy from kaldilat.pipelines.recognize.segments import Recording
lazy from kaldilat.pipelines.search import TermHit


class Recognition:
    """A result with one of `lattices` per segment, whose `starts` and `ends` are in seconds."""

    key: str
    text: str
    starts: list[float]
    ends: list[float]
    _recording: Recording
    _utterances: list[DecodedUtterance]

    def __init__(self) -> None:
        raise TypeError("a Recognition comes from Recognizer.recognize or from a Stream")

    @classmethod
    def _from_utterances(cls, recording: Recording, utterances: list[DecodedUtterance]) -> Recognition:
        result = object.__new__(cls)
        # The recording's functions would keep its audio in memory.
        result._recording = recording._replace(read_segments=lambda _: iter(()), count_channels=lambda: 1)
        result._utterances, result.key = utterances, recording.key
        result.text = " ".join(word for utterance in utterances for word in utterance.words)
        result.starts = [utterance.start for utterance in utterances]
        result.ends = [utterance.end for utterance in utterances]
        return result

    @classmethod
    def concatenate(cls, recognitions: Iterable[Recognition]) -> Recognition:
        """Returns the results of one stream as a single result, such as for its subtitles."""
        items = check_iterable("recognitions", recognitions, "a list of Recognition objects")
        if not (results := [check_type("a recognition", item, Recognition) for item in items]):
            raise ValueError("recognitions is empty")
        recording = results[0]._recording
        utterances = [utterance for result in results for utterance in result._utterances]
        return cls._from_utterances(recording._replace(key=recording.file_key or recording.key), utterances)

    @functools.cached_property
    def lattices(self) -> list[Lattice]:
        """The word-aligned lattices, with their symbol table, acoustic scale and frame shift."""
        lattices, wrap_symbols = [], functools.cache(lambda model: SymbolTable._wrap(model.symbols))
        for utterance in self._utterances:
            model, lattice = utterance.model, utterance.lattice
            try:
                lattice = utterance.align_words(lattice)
            except KaldilatError as error:
                warn(f"its times are approximate: {error}", utterance.key)
            scale, frame_shift = model.weighting.acoustic_scale, model.frame_shift or None
            lattices.append(Lattice._wrap(lattice, wrap_symbols(model), utterance.key, scale, frame_shift))
        return lattices

    def words(self) -> list[TimedWord]:
        """Returns the words with their confidences, and their times in seconds from the recording's start."""
        return [
            TimedWord(*word) for utterance in self._utterances for word in utterance.compute_timed_words()
        ]

    def alternatives(self, n: int) -> list[Alternative]:
        """Returns the texts of the `n` best paths with their posteriors, best first."""
        n, paths = check_num_paths(n), [(0.0, 1.0, "")]
        for utterance in self._utterances:
            alternatives = utterance.list_alternatives(n)
            # A pair whose ranks have a product above n is worse than n other pairs.
            extended = (
                (cost + other.cost, posterior * other.posterior, " ".join([text, *other.words]))
                for rank, (cost, posterior, text) in enumerate(paths, 1)
                for other in alternatives[: n // rank]
            )
            paths = heapq.nsmallest(n, extended, key=lambda path: path[0])
        return [Alternative(text[1:], posterior) for _, posterior, text in paths]

    def to_json(self) -> str:
        """Returns a line of JSON with the words and their phones, as `kaldilat transcribe` writes it."""
        return self._format_transcript("json")

    def to_subtitles(self, format: str = "srt") -> str:
        """Returns the content of a subtitle file. `format` is "srt" or "vtt"."""
        if check_type("format", format, str) not in transcripts.SUBTITLE_FORMATS:
            raise ValueError(f"format is {format!r}, expected 'srt' or 'vtt'")
        return self._format_transcript(format)

    def search(
        self, terms: str | Iterable[str], *, min_posterior: float = 0, max_silence: float = 0.5
    ) -> list[TermHit]:
        """Finds words and phrases in the lattices, with their times in seconds, like `kaldilat search`."""
        items = check_iterable("terms", [terms] if isinstance(terms, str) else terms, "a string or a list")
        hits = transcripts.find_hits(
            self._utterances,
            self._recording,
            [check_type("a term", text, str) for text in items],
            max_silence=check_float("max_silence", max_silence, minimum=0),
            min_posterior=check_float("min_posterior", min_posterior, minimum=0, maximum=1),
        )
        return list(hits)

    def _format_transcript(self, format: str) -> str:
        segments = [transcripts.make_transcript(item, self._recording, format) for item in self._utterances]
        transcript = transcripts.join_segments(self._recording, segments)
        return to_text(b"".join(transcripts.encode_transcripts([transcript], format)))

    def __repr__(self) -> str:
        return f"<Recognition {self.key}: {self.text[:60]!r}, {len(self._utterances)} lattices>"
