"""One job of an alignment run, which writes its lattices and its part of the report."""

from collections.abc import Iterator, Sequence
from functools import partial

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.alignment_report import ReportRow
from kaldilat.formats.transition_model import encode_transition_model
from kaldilat.pipelines.align.corpus import Corpus
from kaldilat.pipelines.align.model import AlignmentModel
from kaldilat.pipelines.align.pipeline import AlignedRecording, TranscribedRecording, align_recordings
from kaldilat.pipelines.align.results import make_report, score_segments
from kaldilat.pipelines.recognize.channels import EACH_CHANNEL, ChannelSelection, select_channels
from kaldilat.pipelines.recognize.jobs import Job, JobOptions, check_channel_applies
from kaldilat.pipelines.recognize.segments import Utterance, format_segment_key
from kaldilat.recipe.decode_dir.metadata import DecodeDirMetadata
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.reporter import format_parameter, warn


class AlignmentJob(Job):
    """`text` is as for `Corpus`."""

    def __init__(self, model: AlignmentModel, inputs: Sequence[str], text: str, options: JobOptions) -> None:
        check_channel(model, options.channel)
        self._model, self._corpus = model, Corpus(inputs, model.scorer, text)
        self._word_ids = {"<eps>": 0}
        super().__init__(model.identity, inputs, self._corpus.recordings, options)

    def align_recordings(self, num_threads: int) -> Iterator[list[ReportRow]]:
        """Yields the report of each recording, and then publishes the archive."""
        inputs = (
            TranscribedRecording(recording, partial(self._corpus.read_text, recording.key))
            for recording in select_channels(self.recordings, self._options.channel)
        )
        failure_flags, skipped_keys = set(), []
        for result in align_recordings(self._model, inputs, num_threads):
            failure_flags.add(result.error is not None)
            if result.error:
                effect = "it is aligned only in part" if result.alignments else "it is skipped"
                warn(f"{effect}: {result.error}", result.recording.key)
            if result.error and not result.alignments:
                skipped_keys.append(result.recording.key)
            yield self._write_result(result)
        self._publish_archive(
            self._get_metadata(), has_failed=failure_flags == {True}, skipped_keys=skipped_keys
        )

    def _write_result(self, result: AlignedRecording) -> list[ReportRow]:
        recording, is_skipped = result.recording, result.error and not result.alignments
        segments = [] if is_skipped else score_segments(result, self._model.scorer.frame_shift)
        for segment in segments:
            key = (
                format_segment_key(recording.key, segment.start, segment.end)
                if segments[1:]
                else recording.key
            )
            utterance = Utterance(key, recording, segment.start, segment.end, data=None)
            self._write_lattice(utterance, segment.to_lattice(self._word_ids))
            if self._writer:
                self._writer.set_speaker(key, recording.speaker)
        rows = make_report(self._model, result, segments)
        if self._writer:
            self._writer.add_report_rows(rows)
        return rows

    def _get_metadata(self) -> DecodeDirMetadata:
        model, scorer = self._model, self._model.scorer
        weighting = Weighting(lmwt=round(1 / scorer.acoustic_scale, 4))
        metadata = DecodeDirMetadata(SymbolTable(self._word_ids), weighting, scorer.frame_shift, forced=True)
        if scorer.is_ctc:
            return metadata
        content = encode_transition_model(model.transitions)
        return metadata._replace(phones=model.phones, model_content=content, boundaries=model.boundaries)


def check_channel(model: AlignmentModel, channel: ChannelSelection) -> None:
    check_channel_applies(model.scorer.sample_rate, channel)
    if channel == EACH_CHANNEL:
        raise KaldilatError(f"{format_parameter('channel')} must name one channel, that of the transcript")
