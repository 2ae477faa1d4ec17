"""Converts between a model's phones and base phones, which do not depend on the position in the word."""

from collections.abc import Collection, Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.word_boundaries import POSITION_BY_SUFFIX
from kaldilat.hmm.word_boundaries import WordBoundaries


class PhoneSet:
    """A base phone has the id of its first variant, which is also its name if the model has no names."""

    def __init__(
        self, phones: Collection[int], boundaries: WordBoundaries | None, table: SymbolTable | None
    ) -> None:
        positions = boundaries.positions if boundaries else {}
        self.names: dict[int, str] = {}
        self._base_by_phone: dict[int, int] = {}
        self._variants: dict[tuple[int, str], int] = {}
        self.ids: dict[str, int] = {}
        base = 0
        for phone in sorted(phones):
            position = positions.get(phone, "nonword")
            symbol = table.symbols.get(phone, str(phone)) if table else str(phone)
            name = symbol[:-2] if POSITION_BY_SUFFIX.get(symbol[-2:]) == position else symbol
            if name != symbol:
                base = self.ids.get(name, phone)
            elif (
                position == "nonword"
                or not base
                or self._variants.keys() & {(base, position), (base, "nonword")}
            ):
                # utils/prepare_lang.sh numbers the variants of a phone consecutively.
                base = phone
            if base == phone:
                self.names[base], self.ids[name] = name, base
            self._base_by_phone[phone], self._variants[base, position] = base, phone
        self._has_positions = any(position != "nonword" for _, position in self._variants)

    def find_phone(self, name: str) -> int:
        if name not in self.ids:
            names = " ".join(self.ids)
            raise KaldilatError(
                f"the model has no phone {name!r}; give words that sound alike, or use {names}"
            )
        return self.ids[name]

    def remove_positions(self, phones: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(self._base_by_phone.__getitem__, phones))

    def add_positions(self, base_phones: Sequence[int]) -> tuple[int, ...]:
        if not self._has_positions:
            return tuple(base_phones)
        positions = ["begin", *["internal"] * (len(base_phones) - 2), "end"]
        keys = list(zip(base_phones, positions if len(base_phones) > 1 else ["singleton"], strict=True))
        for base, position in keys:
            if (base, position) not in self._variants:
                raise KaldilatError(
                    f"the model has no phone {self.names[base]!r} at the word position {position!r}"
                )
        return tuple(map(self._variants.__getitem__, keys))
