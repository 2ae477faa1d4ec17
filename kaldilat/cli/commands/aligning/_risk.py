"""The warnings and log summary of the minimum Bayes risk commands."""

from kaldilat.algorithms.mbr.decode import MbrDecoding
from kaldilat.cli import log
from kaldilat.cli.run import Run
from kaldilat.runtime.reporter import warn


def unwrap_decoding(key: str, decoding: MbrDecoding, warning: str) -> MbrDecoding:
    if warning:
        warn(warning, key)
    return decoding


def finish_with_risk(run: Run, total_risk: float, num_words: int) -> int:
    if run.num_done:
        per_word = f" and per word, {total_risk / num_words:g}" if num_words else ""
        log.info(f"Average Bayes Risk per sentence is {total_risk / run.num_done:g}{per_word}")
    return run.finish()
