"""Maps the word ids of lattices to those of a language model, by spelling."""

from collections.abc import Callable, Sequence

from kaldilat.core.orthography import fold_case, split_punctuation
from kaldilat.core.symbols import SymbolTable

type Matcher = Callable[[SymbolTable, SymbolTable, Callable[[int], bool]], dict[int, Sequence[int]]]


def match_by_word(
    lattice_words: SymbolTable, model_words: SymbolTable, contains_word: Callable[[int], bool]
) -> dict[int, Sequence[int]]:
    """Maps each word to its own spelling, and to each variant that is not another word of the lattices.

    Variants differ in letter case or Unicode normalization. A word that would otherwise be unknown gets
    all its variants. `contains_word` tells which ids of `model_words` the model has.
    """
    ids = _match_exactly(lattice_words, model_words, contains_word)
    unmatched = [(word, id_) for word, id_ in lattice_words.ids.items() if id_ and id_ not in ids]
    unmatched_keys = {fold_case(word) for word, _ in unmatched}
    variants: dict[str, list[int]] = {}
    shared_variants: dict[str, list[int]] = {}
    for word, model_id in model_words.ids.items():
        if word not in lattice_words.ids:
            if model_id and contains_word(model_id):
                variants.setdefault(fold_case(word), []).append(model_id)
        elif unmatched_keys and (key := fold_case(word)) in unmatched_keys and contains_word(model_id):
            shared_variants.setdefault(key, []).append(model_id)
    for word, word_id in lattice_words.ids.items() if variants else unmatched:
        key = fold_case(word)
        if word_id and (
            model_ids := [*ids.get(word_id, shared_variants.get(key, ())), *variants.get(key, ())]
        ):
            ids[word_id] = model_ids
    return ids


def match_by_table(
    lattice_words: SymbolTable, model_words: SymbolTable, contains_word: Callable[[int], bool]
) -> dict[int, Sequence[int]]:
    """Matches exact spellings, as a decoder does. Letter case is ignored only if most words differ in it.

    Directories that were rescored without recording `lm-case` also hold their models under this mapping.
    """
    ids = _match_exactly(lattice_words, model_words, contains_word)
    num_shared = sum(word in model_words.ids for word in lattice_words.ids)
    if 2 * num_shared > min(len(lattice_words), len(model_words)):
        return ids
    id_by_key = {fold_case(word): model_id for word, model_id in reversed(model_words.ids.items())}
    for word, word_id in lattice_words.ids.items():
        if word not in model_words.ids and contains_word(model_id := id_by_key.get(fold_case(word), -1)):
            ids[word_id] = (model_id,)
    return ids


def match_stems(
    match_words: Matcher,
    lattice_words: SymbolTable,
    model_words: SymbolTable,
    contains_word: Callable[[int], bool],
) -> dict[int, Sequence[int]]:
    """Applies `match_words` without the punctuation around a word, which CTC decoding does not score.

    Punctuation that stands alone gets no ids. A word that the model has with its punctuation keeps it.
    """
    ids = match_words(lattice_words, model_words, contains_word)
    stems = {
        word_id: stem
        for word, word_id in lattice_words.ids.items()
        if word_id not in ids and (stem := split_punctuation(word)[1]) != word
    }
    new_stems = dict.fromkeys(stem for stem in stems.values() if stem and stem not in lattice_words.ids)
    next_id = max(lattice_words.symbols) + 1
    extended = lattice_words.ids | {stem: stem_id for stem_id, stem in enumerate(new_stems, next_id)}
    stem_ids = match_words(SymbolTable(extended), model_words, contains_word) if new_stems else ids
    matches = {word_id: stem_ids.get(extended[stem]) if stem else () for word_id, stem in stems.items()}
    return ids | {word_id: model_ids for word_id, model_ids in matches.items() if model_ids is not None}


def _match_exactly(
    lattice_words: SymbolTable, model_words: SymbolTable, contains_word: Callable[[int], bool]
) -> dict[int, Sequence[int]]:
    return {
        word_id: (model_id,)
        for word, word_id in lattice_words.ids.items()
        if (model_id := model_words.ids.get(word)) and contains_word(model_id)
    }
