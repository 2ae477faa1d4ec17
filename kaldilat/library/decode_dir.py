"""A decode directory: its lattices, error rates, transcripts and keyword hits."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_bytes
from kaldilat.library.checks import (
    check_beam,
    check_bool,
    check_float,
    check_frame_shift,
    check_int,
    check_iterable,
    check_num_threads,
    check_type,
)
from kaldilat.library.error_rates import Scores, Texts, error_rate, to_word_lists
from kaldilat.library.filenames import FileName, check_filename, check_optional_filename
from kaldilat.library.lattice import Lattice
from kaldilat.library.models import Unpicklable
from kaldilat.library.results import TimedPhone, TimedWord
from kaldilat.library.symbols import SymbolTable
from kaldilat.neural_lm.protocol import LeftToRightModel
from kaldilat.runtime.reporter import warn
from kaldilat.runtime.runner import Runner
lazy from kaldilat.algorithms.scales import Scales
lazy from kaldilat.pipelines.rescore.operation import MIN_WEIGHT, RescoreOptions, rescore_directory
lazy from kaldilat.pipelines.rescore.rescorers import NeuralOptions
lazy from kaldilat.pipelines.score import files, texts
lazy from kaldilat.pipelines.score.decoding_rule import apply_mbr_beam, create_transcriber, read_scored_rule
lazy from kaldilat.pipelines.score.details import read_speakers
lazy from kaldilat.pipelines.score.grid import Grid, get_default_penalties, list_weights
lazy from kaldilat.pipelines.search import TermHit, TermSearch
lazy from kaldilat.pipelines.transcribe.files import FORMATS, infer_format, write_transcripts
lazy from kaldilat.pipelines.transcribe.transcription import Transcriber
lazy from kaldilat.recipe.decode_dir.context import Overrides
lazy from kaldilat.recipe.decode_dir.directory import DecodeDir as CoreDecodeDir
lazy from kaldilat.recipe.decode_dir.weighting import MAX_MAGNITUDE, MAX_WEIGHT, Weighting
lazy from kaldilat.tables.archive import check_key


class DecodeDir(Unpicklable):
    """Lattices with the word table, model, frame shift and weight that `kaldilat transcribe` finds.

    `path` may also be an archive, a pattern or an rspecifier. The other arguments override
    discovery: `lang` is a lang or graph directory or a words.txt, and `aligned` lattices need no model. In
    the methods, `lmwt`, `word_penalty` and `mbr` default to what scored best, or else to the decoder's. Every
    method but `lattices` processes utterances on `num_threads` threads, with the same results.
    """

    def __init__(
        self,
        path: FileName,
        *,
        lang: FileName | None = None,
        model: FileName | None = None,
        segments: FileName | None = None,
        frame_shift: float | None = None,
        aligned: bool = False,
        num_threads: int = 1,
    ) -> None:
        overrides = Overrides(
            words=check_optional_filename("lang", lang),
            model=check_optional_filename("model", model),
            segments=check_optional_filename("segments", segments),
            frame_shift=0 if frame_shift is None else check_frame_shift(frame_shift),
            aligned=check_bool("aligned", aligned),
        )
        self._num_threads = check_num_threads(num_threads)
        self._directory = CoreDecodeDir([check_filename("path", path)], overrides, Runner(self._num_threads))
        self._scored: Weighting | None = None  # the best of the last `score`

    @functools.cached_property
    def symbols(self) -> SymbolTable:
        """The table of the lattices' words."""
        return SymbolTable._wrap(self._directory.words.symbols)

    @property
    def frame_shift(self) -> float | None:
        """The frame shift in seconds, or None if it is unknown."""
        return self._directory.frame_rate.shift or None

    @property
    def lmwt(self) -> float:
        """The default language model weight."""
        return self._resolve_weighting().lmwt

    @property
    def acoustic_scale(self) -> float:
        """The reciprocal of `lmwt`."""
        return 1 / self.lmwt

    @property
    def word_penalty(self) -> float:
        """The default cost of each word."""
        return self._resolve_weighting().penalty

    def lattices(self, *, aligned: bool = False) -> Iterator[tuple[str, Lattice]]:
        """Yields each key and lattice, one at a time. With `aligned`, each arc is a word or silence.

        A lattice knows its words and frame shift, and the directory's acoustic scale is its default.
        """
        align = self._directory.alignment.create_aligner() if check_bool("aligned", aligned) else None
        symbols, frame_shift = self.symbols, self.frame_shift
        try:
            scale: float | None = self._resolve_weighting().acoustic_scale
        except KaldilatError as error:
            warn(f"the lattices get no default acoustic_scale: {error}")
            scale = None

        def iter_entries() -> Iterator[tuple[str, Lattice]]:
            for key, lattice in self._directory.read_lattices():
                wrapped = Lattice._wrap(lattice, symbols, key, acoustic_scale=scale, frame_shift=frame_shift)
                yield key, wrapped._wrap_result(align(lattice)) if align and lattice.num_states else wrapped

        return iter_entries()

    def score(
        self,
        references: FileName | Texts | None = None,
        *,
        lmwts: Iterable[float] | None = None,
        word_penalties: Iterable[float] | None = None,
        mbr: bool | None = None,
        beam: float | None = None,
        characters: bool = False,
        save: bool = False,
    ) -> Scores:
        """Scores every weight and penalty, like `kaldilat score`. The best become the defaults.

        `references` is a `text` file or pipe, its data directory, or a mapping as for `error_rate`.
        `characters` rates those instead of words. `save` writes the files of Kaldi's scoring scripts.
        """
        decoded = self._directory.weights.decoded
        weights = list_weights(decoded) if lmwts is None else map(_check_lmwt, _check_numbers("lmwts", lmwts))
        penalties = get_default_penalties(decoded)
        if word_penalties is not None:
            penalties = ",".join(
                str(_check_penalty(value)) for value in _check_numbers("word_penalties", word_penalties)
            )
        grid = Grid(weights, penalties)
        mbr_beam = texts.resolve_mbr_beam(
            decoded,
            mbr=None if mbr is None else check_bool("mbr", mbr),
            beam=None if beam is None else check_beam("beam", beam),
        )
        characters, save = check_bool("characters", characters), check_bool("save", save)
        reference, path = self._read_reference(references)
        if save:
            scoring = files.ScoringOptions(cer=characters, speakers=read_speakers(path))
            *_, (_, scores) = files.score_into_directory(self._directory, grid, reference, mbr_beam, scoring)
        else:
            scores = files.score_in_memory(self._directory, grid, reference, mbr_beam, characters=characters)
        transcripts = map(texts.split_transcripts, (scores.reference, scores.hypotheses(scores.best)))
        best = error_rate(*transcripts, mode="present")
        lmwt, penalty = map(float, scores.best)
        self._scored = apply_mbr_beam(decoded, mbr_beam)._replace(lmwt=lmwt, penalty=penalty)
        percents = {
            (float(cell.weight), float(cell.penalty)): scores.get_percent(cell) for cell in grid.cells
        }
        return Scores(best, lmwt, penalty, percents)

    def transcribe(
        self,
        *,
        lmwt: float | None = None,
        word_penalty: float | None = None,
        mbr: bool | None = None,
        beam: float | None = None,
        only: str | None = None,
    ) -> dict[str, str]:
        """Returns each transcript, like `kaldilat transcribe`. `only` selects an utterance or recording."""
        transcriber = self._create_transcriber(lmwt, word_penalty, mbr, beam, only)
        return {key: " ".join(words) for key, words in transcriber.iter_texts()}

    def timed_words(
        self,
        *,
        lmwt: float | None = None,
        word_penalty: float | None = None,
        mbr: bool | None = None,
        beam: float | None = None,
        only: str | None = None,
    ) -> dict[str, list[TimedWord]]:
        """Returns each utterance's words, with their confidences and their times in the recording."""
        transcripts = self._create_transcriber(lmwt, word_penalty, mbr, beam, only).iter_transcripts()
        return {result.utterance: [TimedWord(*word) for word in result.words] for result in transcripts}

    def timed_phones(
        self,
        *,
        lmwt: float | None = None,
        word_penalty: float | None = None,
        mbr: bool | None = None,
        beam: float | None = None,
        only: str | None = None,
    ) -> dict[str, list[TimedPhone]]:
        """Returns the phones of the words of `timed_words`. They need the transition-ids of a Kaldi model."""
        transcriber = self._create_transcriber(lmwt, word_penalty, mbr, beam, only)
        transcripts = transcriber.iter_transcripts(with_phones=True)
        if not self._directory.alignment.phone_model:
            raise KaldilatError(f"{self._directory.path!r} has no Kaldi model, so its words have no phones")
        return {
            result.utterance: [
                TimedPhone(*phone, index)
                for index, phones in enumerate(result.phones or ())
                for phone in phones
            ]
            for result in transcripts
        }

    def alignment_scores(self, *, only: str | None = None) -> dict[str, float]:
        """Returns the score, from 0 to 1, of each utterance in a directory that `kaldilat align` wrote."""
        if not self._directory.is_forced:
            raise KaldilatError(
                f"{self._directory.path!r} does not hold forced alignments, so it has no scores"
            )
        transcripts = self._create_transcriber(None, None, None, None, only).iter_transcripts()
        return {result.utterance: result.score or 0.0 for result in transcripts}

    def write_transcripts(
        self,
        destination: FileName,
        *,
        format: str | None = None,
        lmwt: float | None = None,
        word_penalty: float | None = None,
        mbr: bool | None = None,
        beam: float | None = None,
        only: str | None = None,
    ) -> None:
        """Writes what `kaldilat transcribe` does: text, ctm, json, srt, vtt or textgrid, by the extension."""
        name = check_filename("destination", destination)
        if format is not None and check_type("format", format, str) not in FORMATS:
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
        transcriber = self._create_transcriber(lmwt, word_penalty, mbr, beam, only)
        write_transcripts(transcriber, name, format or infer_format(name))

    def search(
        self,
        terms: str | Iterable[str] = (),
        *,
        terms_file: FileName | None = None,
        min_posterior: float = 0,
        max_silence: float = 0.5,
        lmwt: float | None = None,
        word_penalty: float | None = None,
    ) -> list[TermHit]:
        """Finds words and phrases, with their times in seconds, like `kaldilat search`.

        `terms_file` has one term a line, or is Kaldi's keywords.txt or NIST's kwlist.xml.
        """
        terms = [terms] if isinstance(terms, str) else terms
        term_list = check_iterable("terms", terms, "a string or a list of them")
        texts = [check_type("a term", text, str) for text in term_list]
        weighting = self._resolve_weighting(lmwt, word_penalty)
        hits = TermSearch(
            self._directory, texts, check_optional_filename("terms_file", terms_file)
        ).find_hits(
            ((key, [lattice]) for key, lattice in self._directory.read_lattices()),
            Scales(weighting.acoustic_scale, word_penalty=weighting.penalty),
            max_silence=check_float("max_silence", max_silence, minimum=0),
            min_posterior=check_float("min_posterior", min_posterior, minimum=0, maximum=1),
        )
        return list(hits)

    def rescore(
        self,
        lm: FileName | LeftToRightModel,
        out: FileName,
        *,
        references: FileName | Texts | None = None,
        lm_scale: float | None = None,
        lmwt: float | None = None,
        word_penalty: float | None = None,
        old_lm: FileName | None = None,
        check_old_lm: bool = True,
        lm_words: FileName | None = None,
        old_lm_words: FileName | None = None,
        overwrite: bool = False,
        device: str | None = None,
        beam: float | None = None,
        max_hypotheses: int | None = None,
    ) -> Rescoring:
        """Writes the directory `out` with another language model's costs, like `kaldilat rescore`.

        `lm` is an ARPA, const-ARPA or FST file, a Hugging Face name or directory, or a `LeftToRightModel`.
        With `references`, as for `score`, the weights that are None are tuned. The last three arguments are
        for neural models.
        """
        reference, text = (None, "") if references is None else self._read_reference(references)
        neural = NeuralOptions(
            None if device is None else check_type("device", device, str),
            None if beam is None else check_beam("beam", beam),
            None if max_hypotheses is None else check_int("max_hypotheses", max_hypotheses, minimum=1),
        )
        options = RescoreOptions(
            lm if isinstance(lm, LeftToRightModel) else check_filename("lm", lm),
            check_filename("out", out),
            overwrite=check_bool("overwrite", overwrite),
            lm_words=check_optional_filename("lm_words", lm_words),
            old_lm=check_optional_filename("old_lm", old_lm),
            check_old_lm=check_bool("check_old_lm", check_old_lm),
            old_lm_words=check_optional_filename("old_lm_words", old_lm_words),
            lm_scale=None if lm_scale is None else _check_double("lm_scale", lm_scale, MIN_WEIGHT, 1),
            lmwt=None if lmwt is None else _check_lmwt(lmwt),
            word_ins_penalty=None if word_penalty is None else _check_penalty(word_penalty),
            scored=self._scored,
            reference=reference,
            text=text,
            neural=neural,
        )
        result = rescore_directory(self._directory, options)
        percents = {trial.weight: trial.percent for trial in sorted(result.trials)}
        return Rescoring(DecodeDir(options.out, num_threads=self._num_threads), result.weight, percents)

    def __repr__(self) -> str:
        num_archives = len(self._directory.archives.rspecifiers)
        return f"<DecodeDir {self._directory.path!r}: {num_archives} archive{'s' * (num_archives != 1)}>"

    def _read_reference(self, references: FileName | Texts | None) -> tuple[bytes, str]:
        """Returns the lines of the references, and their file if they have one."""
        if isinstance(references, Mapping):
            return _encode_references(to_word_lists("references", references)), ""
        path = texts.find_reference(self._directory, check_optional_filename("references", references))
        return texts.read_reference(path), texts.get_reference_file(path)

    def _resolve_weighting(self, lmwt: object = None, word_penalty: object = None) -> Weighting:
        scored = self._scored
        return self._directory.weights.resolve_weighting(
            lmwt=(scored and scored.lmwt) if lmwt is None else _check_lmwt(lmwt),
            penalty=(scored and scored.penalty) if word_penalty is None else _check_penalty(word_penalty),
        )

    def _create_transcriber(
        self, lmwt: object, word_penalty: object, mbr: object, beam: object, only: object
    ) -> Transcriber:
        return create_transcriber(
            self._directory,
            self._resolve_weighting(lmwt, word_penalty),
            (self._scored or read_scored_rule(self._directory)) if lmwt is None else None,
            mbr=None if mbr is None else check_bool("mbr", mbr),
            beam=None if beam is None else check_beam("beam", beam),
            only="" if only is None else check_type("only", only, str),
        )


class Rescoring(NamedTuple):
    """The output directory `folder`, and the new model's interpolation weight `lm_scale`.

    After tuning, `percents` has the lowest word error rate at each weight, where 0 stands for no rescoring.
    """

    folder: DecodeDir
    lm_scale: float
    percents: dict[float, float]


def _check_numbers(name: str, values: object) -> list[Any]:
    if not (numbers := list(check_iterable(name, values, "a list of numbers"))):
        raise ValueError(f"{name} is empty, expected at least one number")
    return numbers


def _check_double(name: str, value: Any, minimum: float, maximum: float) -> float:
    check_float(name, value, minimum, maximum)
    return float(value)


def _check_lmwt(value: object) -> float:
    return _check_double("lmwt", value, 1 / MAX_WEIGHT, MAX_WEIGHT)


def _check_penalty(value: object) -> float:
    return _check_double("word_penalty", value, -MAX_MAGNITUDE, MAX_MAGNITUDE)


def _encode_references(references: dict[str, list[str]]) -> bytes:
    keys = [check_key(check_type("a key of references", key, str)) for key in references]
    texts = (b" ".join(to_bytes(" ".join(words)).split()) for words in references.values())
    return b"".join(b"%s %s\n" % line for line in zip(keys, texts, strict=True))
