"""The mapping between words or phones and their integer ids."""

lazy from collections.abc import Iterable

from kaldilat.core.errors import KaldilatError


class SymbolTable:
    """`symbols`, the inverse of `ids`, is required only if a symbol has more than one id."""

    def __init__(self, ids: dict[str, int], symbols: dict[int, str] | None = None) -> None:
        self.ids = ids
        self.symbols = symbols or {symbol_id: symbol for symbol, symbol_id in ids.items()}

    def __len__(self) -> int:
        return len(self.ids)

    def get_symbols(self, symbol_ids: Iterable[int]) -> list[str]:
        try:
            return [self.symbols[symbol_id] for symbol_id in symbol_ids]
        except KeyError as error:
            raise KaldilatError(
                f"the symbol table has no id {error.args[0]}; does it belong to another graph?"
            ) from None
