"""Turns a lexicon.txt into L_disambig.fst and its tables, for the phone set of an existing lang directory."""

import os
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import partial
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_bytes
from kaldilat.formats.pronunciations import read_pronunciations
from kaldilat.fst.label_edits import add_label_loops
from kaldilat.graph.lexicon import LexiconEntry, disambiguate_entries, make_lexicon_fst
from kaldilat.hmm.pronunciation import Pronunciation
from kaldilat.recipe.graph_sources import GraphSources
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file

_SPECIAL_WORDS = ("#0", "<s>", "</s>")
# The files that mark a lexicon that `make_lexicon_fst` cannot build.
_UNSUPPORTED_FEATURES = {
    "nonterm_phones_offset.int": "grammar nonterminals",
    "subword_separator.txt": "subword units",
}
# Kaldi's suffixes for a phone at the beginning, inside or at the end of a word, or alone in it.
_POSITION_SUFFIXES = ("_B", "_I", "_E", "_S")


class CompiledLexicon(NamedTuple):
    """`phones` has the disambiguation symbols that `fst` needs. `entries` includes the optional silence."""

    fst: Fst
    words: SymbolTable
    phones: SymbolTable
    disambiguation: list[int]
    entries: list[LexiconEntry]


def compile_lexicon(
    sources: GraphSources, rxfilename: str, old_words: SymbolTable | None, silence_probability: float
) -> CompiledLexicon:
    """New words follow those of `old_words`. Without it, words are numbered as utils/prepare_lang.sh does."""
    for name, feature in _UNSUPPORTED_FEATURES.items():
        if sources.lang.find_file(name):
            raise KaldilatError(
                f"{format_parameter('lexicon')} cannot replace the lexicon of {sources.lang.path!r}, "
                f"which has {feature}"
            )
    extra_symbols = sources.read_extra_disambiguation()
    phone_ids = {name: phone for name, phone in sources.phones.ids.items() if phone in sources.model.topology}
    variants = _list_position_variants(phone_ids)
    columns = {name: column for column, name in enumerate(variants)}
    sources.files.append(rxfilename)
    pronunciations = read_file(rxfilename, partial(read_pronunciations, columns=columns, strict=True))
    try:
        words = _number_words({entry.word for entry in pronunciations}, old_words, extra_symbols)
        entries = _select_variants(pronunciations, variants, words)
    except KaldilatError as error:
        raise error.with_context(repr(rxfilename)) from None
    first_id = max(phone_ids.values()) + 1
    marked_entries, symbols = disambiguate_entries(entries, first_id)
    phones = {"<eps>": 0} | phone_ids | {f"#{phone - first_id}": phone for phone in symbols}
    extra_ids = {symbol: phone for phone, symbol in enumerate(extra_symbols, symbols.stop)}
    silence = _find_optional_silence(sources)
    fst = make_lexicon_fst(marked_entries, (silence, symbols[-1]), silence_probability)
    loops = {"#0": first_id} | extra_ids
    add_label_loops(fst, list(loops.values()), [words.ids[symbol] for symbol in loops])
    disambiguation = [*symbols, *extra_ids.values()]
    return CompiledLexicon(
        fst, words, SymbolTable(phones | extra_ids), disambiguation, [LexiconEntry(0, (silence,)), *entries]
    )


def _list_position_variants(phone_ids: dict[str, int]) -> dict[str, list[int | None]]:
    """Returns, for each name that a lexicon may use, its id at each of the four word positions."""
    names = [*phone_ids, *(name[:-2] for name in phone_ids if name.endswith(_POSITION_SUFFIXES))]
    return {
        name: [phone_ids.get(name + suffix, phone_ids.get(name)) for suffix in _POSITION_SUFFIXES]
        for name in names
    }


def _select_variants(
    pronunciations: list[Pronunciation], variants: dict[str, list[int | None]], words: SymbolTable
) -> list[LexiconEntry]:
    """Of repeated entries, the most probable is kept."""
    names, ids = list(variants), list(variants.values())
    costs: dict[tuple[int, tuple[int, ...]], float] = {}
    for word, columns, cost in pronunciations:
        positions = [0, *[1] * (len(columns) - 2), 2] if len(columns) > 1 else [3]
        phones = []
        for column, position in zip(columns, positions, strict=True):
            if (phone := ids[column][position]) is None:
                name = names[column] + _POSITION_SUFFIXES[position]
                raise KaldilatError(f"{word!r} needs the phone {name!r}, which the model lacks")
            phones.append(phone)
        key = words.ids[word], tuple(phones)
        costs[key] = min(cost, costs.get(key, cost))
    return [LexiconEntry(word_id, phones, cost) for (word_id, phones), cost in costs.items()]


def _number_words(
    vocabulary: set[str], old_words: SymbolTable | None, extra_symbols: list[str]
) -> SymbolTable:
    special_words = [*_SPECIAL_WORDS, *extra_symbols]
    if reserved := vocabulary.intersection(["<eps>", *special_words]):
        raise KaldilatError(f"{min(reserved)!r} is reserved, and cannot have a pronunciation")
    ids = dict(old_words.ids) if old_words else {"<eps>": 0}
    new_words = [word for word in [*sorted(vocabulary, key=to_bytes), *special_words] if word not in ids]
    return SymbolTable(ids | {word: word_id for word_id, word in enumerate(new_words, max(ids.values()) + 1)})


def _find_optional_silence(sources: GraphSources) -> int:
    silence = sources.lang.find_listed_silence(set(sources.model.topology), "", sources.parse_file)
    if not silence:
        path = os.path.join(sources.lang.path, "phones", "optional_silence.int")
        raise KaldilatError(
            f"{path!r} does not exist or names no phone; the lexicon needs the optional silence"
        )
    return min(silence)
