"""Forced alignment: finds the times of a transcript's words and phones, as `kaldilat align` does."""

from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

lazy from numpy.typing import ArrayLike

from kaldilat.library.checks import check_bool, check_frame_shift, check_num_threads, check_type
from kaldilat.library.ctc import TokenList, check_tokens
from kaldilat.library.filenames import FileName, check_filename, check_optional_filename
from kaldilat.library.models import Unpicklable
from kaldilat.library.results import TimedPhone, TimedWord
from kaldilat.library.speech_arguments import (
    check_channel,
    check_inputs,
    check_job_options,
    check_model_options,
    make_recording,
)
lazy from kaldilat.pipelines.align import job as jobs
lazy from kaldilat.pipelines.align.loading import AlignerOptions, load_alignment_model
lazy from kaldilat.pipelines.align.pipeline import TranscribedRecording, align_recordings
lazy from kaldilat.pipelines.align.results import list_phones, make_report, score_segments
lazy from kaldilat.pipelines.recognize.channels import select_channels


class Finding(NamedTuple):
    """A span that may be mistranscribed, as in a row of report.tsv. Times are in seconds."""

    kind: str
    start: float
    end: float
    text: str


class Alignment(NamedTuple):
    """The result for one recording. The `confidence` of a word and `score` are from 0 to 1.

    `words` includes the markers `<untranscribed>` and `<unspoken:WORD>`. A CTC model gives no `phones`.
    """

    words: list[TimedWord]
    phones: list[TimedPhone]
    score: float
    findings: list[Finding]


class ForcedAligner(Unpicklable):
    """An acoustic model with its pronunciations. It is thread-safe.

    `model` is what `kaldilat align` takes, and the keyword arguments are that command's options.
    """

    def __init__(
        self,
        model: FileName | TokenList,
        *,
        dictionary: FileName | None = None,
        lang: FileName | None = None,
        verbatim: bool = False,
        blank: str | None = None,
        frame_shift: float | None = None,
        graph: FileName | None = None,
        acoustic_model: FileName | None = None,
        mfcc_config: FileName | None = None,
        fbank_config: FileName | None = None,
        pitch_config: FileName | None = None,
        ivector_extractor: FileName | None = None,
        frame_subsampling_factor: int | None = None,
    ) -> None:
        name = check_tokens("model", model)
        options = AlignerOptions(
            check_optional_filename("dictionary", dictionary),
            check_optional_filename("lang", lang),
            "" if blank is None else check_type("blank", blank, str),
            None if frame_shift is None else check_frame_shift(frame_shift),
            check_bool("verbatim", verbatim),
        )
        kaldi = check_model_options(
            graph,
            acoustic_model,
            mfcc_config,
            fbank_config,
            pitch_config,
            ivector_extractor,
            frame_subsampling_factor,
        )
        self._name = repr(name) if isinstance(name, str) else f"{len(name)} CTC tokens"
        self._model = load_alignment_model(name, kaldi, options)

    def align(
        self,
        audio: FileName | bytes | BinaryIO | ArrayLike,
        text: str,
        sample_rate: float | None = None,
        *,
        channel: int | str | None = None,
    ) -> Alignment:
        """Aligns one recording with the transcript `text`. The other arguments are as for `Recognizer`."""
        model = self._model
        check_type("text", text, str)
        jobs.check_channel(model, selection := check_channel(channel))
        (recording,) = select_channels([make_recording(model.scorer, audio, sample_rate)], selection)
        (result,) = align_recordings(model, [TranscribedRecording(recording, lambda: text)], num_threads=1)
        if result.error:
            raise result.error
        segments = score_segments(result, model.scorer.frame_shift)
        summary, *findings = make_report(model, result, segments)
        words = [word for segment in segments for word in segment.list_words(model.scorer.frame_shift)]
        return Alignment(
            [TimedWord(*word) for word in words],
            [
                TimedPhone(*phone, index)
                for index, phones in enumerate(list_phones(model, segments))
                for phone in phones
            ],
            summary.utterance_score,
            [Finding(row.kind, row.start, row.end, row.text) for row in findings],
        )

    def align_corpus(
        self,
        inputs: FileName | Iterable[FileName],
        out: FileName,
        *,
        text: FileName | None = None,
        overwrite: bool = False,
        job: int = 1,
        num_jobs: int = 1,
        channel: int | str | None = None,
        num_threads: int = 1,
    ) -> dict[str, float]:
        """Writes the decode directory `out`, and returns the score of each recording in `inputs` by key.

        `text` is a file of keys and their transcripts. A recording that fails is omitted, with a warning.
        """
        options = check_job_options(check_filename("out", out), overwrite, job, num_jobs, channel)
        names, text_file = check_inputs(inputs), check_optional_filename("text", text)
        num_threads = check_num_threads(num_threads)
        with jobs.AlignmentJob(self._model, names, text_file, options) as alignment:
            summaries = (rows[0] for rows in alignment.align_recordings(num_threads))
            return {row.utterance: row.utterance_score for row in summaries if row.kind != "failed"}

    def __repr__(self) -> str:
        return f"<ForcedAligner: {self._name}>"
