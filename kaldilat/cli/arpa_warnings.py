"""The limit on warnings that the commands which compile ARPA files share."""

lazy from collections.abc import Callable

from kaldilat.cli import log
from kaldilat.cli.options import option
from kaldilat.runtime.reporter import WarningCollector, warn

MAX_ARPA_WARNINGS = option("max-arpa-warnings", 30, "How many warnings to print; -1 for all.")


def limit_warnings[T](max_warnings: int, read_model: Callable[[], T]) -> T:
    """Returns the result of `read_model`, and reports its first `max_warnings` warnings."""
    try:
        with WarningCollector() as warnings:
            model = read_model()
    finally:
        for warning in warnings if max_warnings < 0 else warnings[:max_warnings]:
            warn(warning)
    if 0 <= max_warnings < len(warnings):
        log.info(f"Printed {max_warnings} of {len(warnings)} warnings; --max-arpa-warnings=-1 prints all.")
    return model
