from kaldilat.cli.command import kaldi_command
from kaldilat.cli.commands.scoring._transcripts import MODE, score_systems
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.tables.outputs import print_text


@kaldi_command(example="--mode=present ark:data/test/text ark:hyp.txt", threads=False)
@MODE
@option("text", False, "Accepted and unused, as in Kaldi: words are always compared as text.", used=False)
@arguments("reference_rspecifier hypothesis_rspecifier")
def command(run: Run, mode: str, reference_rspecifier: str, hypothesis_rspecifier: str) -> int:
    """Print the word and sentence error rates of hypotheses against references."""
    (rate,) = score_systems(mode, reference_rspecifier, [hypothesis_rspecifier])
    print_text(rate.format_report())
    return 0
