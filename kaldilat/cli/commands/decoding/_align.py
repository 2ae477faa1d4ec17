"""The options and the utterance loop of every forced aligner."""

lazy from collections.abc import Callable, Iterable

from kaldilat.algorithms.paths.linear import Path
from kaldilat.cli import log
from kaldilat.cli.graph_options import TRANSITION_SCALE, declare_self_loop_scale
from kaldilat.cli.options import Declarations, group, option, record
from kaldilat.cli.run import Run
from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import NamedTuple
from kaldilat.decoder.scores import Scores
from kaldilat.formats.basic import FLOAT, INT_ARRAY
from kaldilat.formats.vector import VECTOR
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.pipelines.compiled_graph_alignment import AlignmentSettings, GraphAligner

OUTPUTS = "alignments_wspecifier [scores_wspecifier]"


class AlignerOptions(NamedTuple):
    settings: AlignmentSettings
    alignments_wspecifier: str
    scores_wspecifier: str = ""
    write_per_frame_acoustic_loglikes: str = ""


def declare_aligner_options(acoustic_scale: float = 1.0) -> Declarations:
    return group(
        option("acoustic-scale", acoustic_scale, "Weight of the acoustic scores.", minimum=0, maximum=1e6),
        option("beam", 200.0, "The search beam, relative to the best token's cost.", minimum=0),
        option("retry-beam", 0.0, "If not 0, the beam of a second search after a failure.", minimum=0),
        option("careful", False, "Fail more often when the audio continues after the transcript ends."),
        record("settings", AlignmentSettings),
        record("options", AlignerOptions),
    )


TRANSITION_SCALES = group(TRANSITION_SCALE, declare_self_loop_scale(1.0))
FRAME_LOG_LIKES = option(
    "write-per-frame-acoustic-loglikes",
    "",
    "A table to write, with the unscaled log-likelihood of each aligned frame.",
    output=True,
)


def write_alignments[T](
    run: Run,
    options: AlignerOptions,
    model: TransitionModel,
    jobs: Iterable[tuple[str, T]],
    make_operands: Callable[[T], tuple[Fst, Scores]],
) -> int:
    """Aligns each job's graph and scores, which `make_operands` returns, and returns the exit status."""
    # Appending to a list is thread-safe, unlike incrementing a counter.
    retries: list[None] = []
    aligner = GraphAligner(model, options.settings, on_retry=lambda: retries.append(None))
    alignments = run.open_writer(options.alignments_wspecifier, INT_ARRAY)
    scores = run.open_writer(options.scores_wspecifier, FLOAT)
    frame_log_likes = run.open_writer(options.write_per_frame_acoustic_loglikes, VECTOR)
    acoustic_scale = options.settings.acoustic_scale or 1
    total_score, num_frames = 0.0, 0

    def align_utterance(key: str, job: T) -> Path:
        return aligner.align(*make_operands(job), key)

    for key, path in run.map_utterances(jobs, align_utterance):
        score = -(path.graph_cost + path.acoustic_cost)
        alignments.write(key, path.alignment_array)
        scores.write(key, score)
        if frame_log_likes:
            frame_log_likes.write(key, path.compute_frame_log_likes(acoustic_scale))
        total_score += score
        num_frames += path.num_frames
    run.close_files()
    # steps/info/gmm_dir_info.pl parses these three lines.
    log_like = total_score / acoustic_scale / num_frames if num_frames else float("nan")
    log.info(f"Overall log-likelihood per frame is {log_like:g} over {num_frames} frames.")
    log.info(f"Retried {len(retries)} out of {run.num_done + run.num_failed} utterances.")
    log.info(f"Done {run.num_done}, errors on {run.num_failed}")
    return 0 if run.num_done else 1
