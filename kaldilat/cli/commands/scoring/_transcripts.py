"""The --mode option and the scoring of compute-wer and compute-wer-bootci."""

lazy from collections.abc import Sequence

from kaldilat.algorithms.scoring.error_rate import ErrorRate
from kaldilat.cli.options import option
from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_text
from kaldilat.pipelines.score.reading import read_transcripts

MODE = option(
    "mode",
    "strict",
    "A missing hypothesis is an error (strict), is excluded (present) or counts as empty (all).",
    choices=("strict", "present", "all"),
)


def score_systems(
    mode: str, reference_rspecifier: str, hypothesis_rspecifiers: Sequence[str]
) -> list[ErrorRate]:
    """Scores each table of hypotheses on the same utterances."""
    references = read_transcripts(reference_rspecifier)
    systems = [read_transcripts(rspecifier, references) for rspecifier in hypothesis_rspecifiers]
    excluded: set[int] = set()
    for rspecifier, hypotheses in zip(hypothesis_rspecifiers, systems, strict=True):
        missing = references.find_missing_lines(hypotheses)
        if missing and mode == "strict":
            raise KaldilatError(
                f"utterance {to_text(references.get_key(missing[0]))} has no hypothesis in {rspecifier!r}; "
                "--mode=present or --mode=all allows that"
            )
        if mode == "present":
            excluded.update(missing)
    lines = [line for line in range(len(references)) if line not in excluded]
    rates = [ErrorRate(references, hypotheses, lines) for hypotheses in systems]
    if rates[0].num_words == 0:
        cause = "has no words" if lines else "shares no key with the hypotheses" if excluded else "is empty"
        raise KaldilatError(f"the reference {reference_rspecifier!r} {cause}, so there is nothing to score")
    return rates
