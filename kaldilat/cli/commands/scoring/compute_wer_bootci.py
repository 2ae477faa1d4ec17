from kaldilat.algorithms.scoring.bootstrap import Bootstrap
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.scoring._transcripts import MODE, score_systems
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.tables.outputs import print_text


@kaldi_command(example="--mode=present ark:data/test/text ark:hyp.txt ark:other_hyp.txt", threads=False)
@MODE
@option("replications", 10000, "The number of bootstrap samples of the sentences.", minimum=1)
@arguments("reference_rspecifier hypothesis_rspecifier [second_hypothesis_rspecifier]")
def command(
    run: Run,
    mode: str,
    replications: int,
    reference_rspecifier: str,
    hypothesis_rspecifier: str,
    second_hypothesis_rspecifier: str,
) -> int:
    """Print a word error rate with its 95% bootstrap interval.

    With a second set of hypotheses, also print the probability that it improves on the first.
    """
    rspecifiers = [hypothesis_rspecifier, *filter(None, [second_hypothesis_rspecifier])]
    rates = score_systems(mode, reference_rspecifier, rspecifiers)
    bootstrap = Bootstrap(replications)
    for set_id, rate in enumerate(rates, 1):
        print_text(
            bootstrap.compute_interval(rate.sentence_errors, rate.sentence_lengths).format_report(set_id)
        )
    if second_hypothesis_rspecifier:
        probability = bootstrap.estimate_improvement(rates[0].sentence_errors, rates[1].sentence_errors)
        print_text(f"Probability of Set2 improving Set1: {probability:.2f}\n")
    return 0
