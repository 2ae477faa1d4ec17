import heapq
import os
from collections import Counter

from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.tools._speech import BLANK, FRAME_SHIFT, JOB_OPTIONS, KALDI_OPTIONS, parse_job
from kaldilat.cli.options import arguments, option, record
from kaldilat.cli.progress import ProgressBar
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.alignment_report import REPORT_FILE, ReportRow
from kaldilat.pipelines.align.job import AlignmentJob
from kaldilat.pipelines.align.loading import AlignerOptions, load_alignment_model
from kaldilat.pipelines.recognize.channels import parse_channel_selection
from kaldilat.pipelines.recognize.jobs import JobOptions
from kaldilat.recipe.model_dir.layout import ModelOptions

NUM_LOGGED_UTTERANCES = 3


@kaldi_command(example="english_mfa.zip corpus --dictionary english_us_mfa.dict --out aligned", is_tool=True)
@option("out", "", "The decode directory to write, for transcribe and search; it is required.")
@JOB_OPTIONS
@option("channel", None, "An index from 0 or a letter from A; by default the mean of all.", kind=str)
@option("text", "", "A file of keys and their transcripts, instead of those beside the recordings.")
@option(
    "dictionary", "", "The pronunciations: required for an MFA model, and otherwise instead of the model's."
)
@option("lang", "", "A recipe's lang directory, for a model without a graph.")
@option("verbatim", False, "Trust the transcripts: skip text or speech only if nothing else fits.")
@BLANK
@FRAME_SHIFT
@record("options", AlignerOptions)
@KALDI_OPTIONS
@arguments("model input...")
def command(
    run: Run,
    out: str,
    overwrite: bool,
    job: str,
    channel: str | None,
    text: str,
    model: str,
    input: tuple[str, ...],
    options: AlignerOptions,
    kaldi_options: ModelOptions,
) -> int:
    """Align recordings with their transcripts.

    MODEL is anything that `kaldilat decode` takes, or a model of the Montreal Forced Aligner. INPUT is a
    Kaldi data directory, or recordings with a .lab, .txt or .TextGrid file beside each, in a directory for
    each speaker. `kaldilat transcribe` gives the times of words and phones from the output directory, whose
    report.tsv lists the likely errors of the transcripts. Each recording's key and score, from 0 to 1, are
    printed.
    """
    if not out:
        raise KaldilatError("name the directory to write with --out")
    selection = None if channel is None else parse_channel_selection(channel)
    job_options = JobOptions(out, overwrite, *parse_job(job), selection)
    alignment_model = load_alignment_model(model, kaldi_options, options)
    summaries: list[ReportRow] = []
    finding_counts: Counter[str] = Counter()
    with AlignmentJob(alignment_model, input, text, job_options) as alignment:
        total = len(alignment.recordings) if isinstance(alignment.recordings, list) else None
        with ProgressBar("aligning", total, "recordings") as bar:
            for summary, *findings in alignment.align_recordings(run.num_threads):
                if summary.kind == "failed":
                    run.num_failed += 1
                else:
                    run.num_done += 1
                    run.print_text(f"{summary.utterance} {summary.utterance_score:.3f}\n")
                    summaries.append(summary)
                finding_counts.update(finding.kind for finding in findings)
                bar.advance_by(1)
    log.info(f"Aligned {run.num_done} recordings, and failed for {run.num_failed}.")
    if summaries:
        _log_findings(summaries, finding_counts, os.path.join(out, REPORT_FILE), is_verbatim=options.verbatim)
    return int(run.num_failed > 0 and not run.num_done)


def _log_findings(summaries: list[ReportRow], counts: Counter[str], path: str, *, is_verbatim: bool) -> None:
    lowest = heapq.nsmallest(NUM_LOGGED_UTTERANCES, summaries, key=lambda row: row.utterance_score)
    scores = ", ".join(f"{row.utterance} ({row.utterance_score:.2f})" for row in lowest)
    log.info(f"The lowest scores are those of {scores}.")
    if counts:
        message = (
            f"{path} lists these spans: {', '.join(f'{counts[kind]} {kind}' for kind in sorted(counts))}."
        )
        if counts["unspoken"] and not is_verbatim:
            message += " If the transcripts are exact and the audio is poor, give --verbatim."
        (log.info if counts.keys() <= {"predicted", "low-score"} else log.warning)(message)
