import math

from kaldilat.algorithms.probabilities.posteriors import FramePosteriors, compute_frame_posteriors
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import POSTERIOR_SCALES
from kaldilat.core.lattice import Lattice
from kaldilat.formats.basic import FLOAT
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.posterior import POSTERIOR
from kaldilat.runtime.result import NO_PATH, SkipUtterance


@kaldi_command(example="--acoustic-scale=0.1 ark:1.lats ark:1.post")
@POSTERIOR_SCALES
@arguments("lattice_rspecifier posterior_wspecifier [likelihood_wspecifier]")
def command(
    run: Run, scales: Scales, lattice_rspecifier: str, posterior_wspecifier: str, likelihood_wspecifier: str
) -> int:
    """Write the posterior of each transition-id at each frame, and each lattice's log-likelihood."""

    def process_utterance(_: str, lattice: Lattice) -> FramePosteriors:
        result = compute_frame_posteriors(scales.scale_lattice(lattice))
        if result.log_likelihood == -math.inf:
            raise SkipUtterance(NO_PATH)
        return result

    lattices = run.read_table(lattice_rspecifier, LATTICE)
    posteriors = run.open_writer(posterior_wspecifier, POSTERIOR)
    likelihoods = run.open_writer(likelihood_wspecifier, FLOAT)
    frames, total, total_acoustic = 0, 0.0, 0.0
    for key, (posterior, likelihood, acoustic) in run.map_utterances(lattices, process_utterance):
        log.verbose(2, f"Utterance {key} has log-likelihood {likelihood:g} over {len(posterior)} frames.")
        likelihoods.write(key, likelihood)
        posteriors.write(key, posterior)
        frames += len(posterior)
        total += likelihood
        total_acoustic += acoustic
    # steps/train_mmi.sh parses this line.
    log.info(
        f"Overall average log-like/frame is {total / max(frames, 1):g} over {frames} frames.  "
        f"Average acoustic like/frame is {total_acoustic / max(frames, 1):g}"
    )
    return run.finish()
