"""Search terms for keyword search in lattices."""

from collections.abc import Iterable

from kaldilat.library.checks import check_iterable, check_type
from kaldilat.library.models import Unpicklable
from kaldilat.library.symbols import Symbols, require_table, to_symbol_table
from kaldilat.runtime.reporter import warn
lazy from kaldilat.kws.query import Query, Vocabulary


class Terms(Unpicklable):
    """Words and phrases, compiled once for `Lattice.search` in many lattices.

    A word also matches in another letter case, and unsegmented text, such as Chinese or Thai, matches any
    segmentation into words of `symbols`. A term with an out-of-vocabulary word is skipped with a warning, and
    listed in `unknown`.
    """

    def __init__(self, terms: str | Iterable[str], symbols: Symbols) -> None:
        texts = check_iterable("terms", [terms] if isinstance(terms, str) else terms, "a string or a list")
        phrases = [check_type("a term", text, str) for text in texts]
        self._query = Query(phrases, Vocabulary(require_table(to_symbol_table(symbols), "a search")._table))
        for text, words in self._query.unknown.items():
            warn(f"the term {text!r} is left out: {words[0]!r} is not in the symbol table")

    @property
    def unknown(self) -> list[str]:
        """The terms that were skipped because they contain an out-of-vocabulary word."""
        return list(self._query.unknown)

    def __repr__(self) -> str:
        return f"<Terms: {len(self._query.texts)} known, {len(self._query.unknown)} unknown>"
