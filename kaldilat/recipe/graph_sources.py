"""Reads what a decoding graph is built from: a lang directory, a model directory, and perhaps an ARPA file.

Files that come from different recipes often have labels in range, and would give a graph that decodes to
nonsense. Each file is therefore compared with every other one that shares its ids.
"""

import os
from collections.abc import Callable

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import partial
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.fst import read_fst_with_header
from kaldilat.formats.label_lists import read_label_list
from kaldilat.formats.lines import read_fields, read_lines, split_words
from kaldilat.formats.source import Source
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.tree import read_tree
from kaldilat.fst.label_edits import (
    count_deleted_inputs,
    count_epsilon_successors,
    list_labels,
    remove_labels,
)
from kaldilat.loaders.graph_validation import check_phone_tables, read_first_field
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import LangDir
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.tables.inputs import read_file
from kaldilat.tables.specifiers import FilePath
lazy from kaldilat.formats.arpa_words import check_shared_words
lazy from kaldilat.loaders.arpa_grammar import read_arpa_grammar

# A label without an output is a backoff symbol if it is the highest and leaves nearly every state.
MIN_BACKOFF_ARCS = 10
MIN_BACKOFF_SHARE = 0.8
MAX_EPSILON_SUCCESSORS = 100_000_000
NUM_SAMPLED_ENTRIES = 200
_MARKERS = ("<eps>", "#0", "<s>", "</s>")
_OTHER_LANG = "does it come from another lang directory?"


class GraphSources:
    """Reads the model and the phone table. `files` lists the paths that have been read."""

    def __init__(self, lang_dir: str, model_dir: str) -> None:
        for directory in (lang_dir, model_dir):
            if not os.path.isdir(directory):
                raise KaldilatError(f"{directory!r} is not a directory")
        self.lang = LangDir(lang_dir)
        self.files: list[str] = []
        self._model_dirs = [model_dir, os.path.join(model_dir, "am")]
        self.model_path, self.tree_path = self._find_model_file("final.mdl"), self._find_model_file("tree")
        self.phones_path = self.require_file("phones.txt")
        self.model = self.parse_file(self.model_path, read_transition_model)
        self.tree = self.parse_file(self.tree_path, read_tree)
        self.phones = self.parse_file(self.phones_path, read_symbol_table)
        self._check_phones()

    def parse_file[T](self, path: str, parse: Callable[[Source], T]) -> T:
        self.files.append(path)
        return read_file(FilePath(path), parse)

    def require_file(self, name: str, alternative: str = "") -> str:
        """Returns the lang directory's file `name`, which the parameter `alternative` replaces."""
        if not (path := self.lang.find_file(name)):
            hint = f"; {format_parameter(alternative)} can replace it" if alternative else ""
            raise KaldilatError(f"the lang directory {self.lang.path!r} has no {name}{hint}")
        return path

    def read_label(self, name: str) -> int | None:
        """Returns the id in the lang directory's file `name`, if there is one."""
        if not (path := self.lang.find_file(name)):
            return None
        if len(labels := self.parse_file(path, read_label_list)) != 1:
            raise KaldilatError(f"{path!r} has {len(labels)} ids, expected 1")
        return labels[0]

    def read_words(self) -> SymbolTable:
        """Reads words.txt, and compares it with the lang directory's files that have both names and ids."""
        words = self.parse_file(path := self.require_file("words.txt"), read_symbol_table)
        for stem in ("oov", "align_lexicon"):
            paths = self.lang.find_file(f"{stem}.txt"), self.lang.find_file(f"{stem}.int")
            if all(paths):
                names, ids = (self.parse_file(file, _sample_first_fields) for file in paths)
                for line_number in sorted(names.keys() & ids.keys()):
                    name, word_id = names[line_number], ids[line_number]
                    if str(words.ids.get(name)) != word_id:
                        raise KaldilatError(
                            f"{path!r} does not give {name!r} the id {word_id}, as {paths[1]!r} does; "
                            f"{_OTHER_LANG}"
                        )
        return words

    def read_lexicon(self, words: SymbolTable) -> tuple[Fst, list[int]]:
        """Returns L_disambig.fst and the ids of its disambiguation symbols."""
        lexicon = self._read_fst(path := self.require_file("L_disambig.fst", "lexicon"), words)
        disambiguation = self.parse_file(list_path := self.require_file("disambig.int"), read_label_list)
        for label in disambiguation:
            if not self.phones.symbols.get(label, "").startswith("#"):
                raise KaldilatError(
                    f"{list_path!r} lists {label}, which is no `#` symbol in {self.phones_path!r}; "
                    f"{_OTHER_LANG}"
                )
        inputs, outputs = list_labels(lexicon)
        for label in set(inputs).difference(self.model.topology, disambiguation):
            if not self.phones.symbols.get(label, "").startswith("#nonterm"):
                raise KaldilatError(
                    f"{path!r} reads the label {label}, which is neither a phone of the model nor listed in "
                    f"{list_path!r}; {_OTHER_LANG}"
                )
        self._check_word_ids(path, outputs, words)
        # The lexicon passes `#0` on, so that symbol's id shows which word table it was compiled with.
        if "#0" in words.ids and self.phones.ids.get("#0") in inputs and words.ids["#0"] not in outputs:
            raise KaldilatError(
                f"{self.lang.words_path!r} gives '#0' the id {words.ids['#0']}, which {path!r} never writes; "
                f"{_OTHER_LANG}"
            )
        return lexicon, disambiguation

    def read_grammar(self, lm: str | None, words: SymbolTable, lexicon: Fst, is_static: bool) -> Fst:
        """Reads the ARPA file `lm`, or else G.fst. `is_static` means that it will be determinized."""
        pronounced = set(list_labels(lexicon)[1])
        if lm is not None:
            self.files.append(lm)
            ids = {
                word: label for word, label in words.ids.items() if label in pronounced or word in _MARKERS
            }
            return read_arpa_grammar(lm, SymbolTable(ids))[0]
        grammar = self._read_fst(path := self.require_file("G.fst", "lm"), words)
        inputs, outputs = list_labels(grammar)
        self._check_word_ids(path, [*inputs, *outputs], words)
        label = max(inputs, default=0)
        min_count = max(MIN_BACKOFF_ARCS, MIN_BACKOFF_SHARE * grammar.num_states)
        is_backoff = label not in outputs and count_deleted_inputs(grammar).get(label, 0) >= min_count
        if is_backoff and not words.symbols[label].startswith("#"):
            raise KaldilatError(
                f"the backoff arcs of {path!r} read the id {label}, which is the word "
                f"{words.symbols[label]!r} in {self.lang.words_path!r}; {_OTHER_LANG}"
            )
        if is_static and (count := count_epsilon_successors(grammar)) > MAX_EPSILON_SUCCESSORS:
            raise KaldilatError(
                f"removing the input epsilons of {path!r} would make {count} arcs, over the limit of "
                f"{MAX_EPSILON_SUCCESSORS}; its backoff arcs must read #0, and not epsilon"
            )
        if missing := words.get_symbols(sorted(set(inputs) - pronounced)):
            if symbols := [word for word in missing if word in _MARKERS]:
                remove_labels(grammar, [words.ids[symbol] for symbol in symbols], remove_arcs=True)
                if "#0" in symbols or grammar.num_states == 0:
                    raise KaldilatError(f"{path!r} reads {symbols[0]!r}, which the lexicon never writes")
            shared = words.get_symbols(pronounced.intersection(inputs))
            try:
                check_shared_words(shared, min(len(missing), len(pronounced)), missing[-1], "the lexicon")
            except KaldilatError as error:
                raise error.with_context(repr(path)) from None
            warn(f"{len(missing)} words of {path!r}, such as {missing[0]!r}, have no pronunciation")
        return grammar

    def read_extra_disambiguation(self) -> list[str]:
        """Returns the symbols besides `#0` that the lexicon passes on to the grammar."""
        path = self.lang.find_file("wdisambig.txt")
        rows = self.parse_file(path, lambda source: list(read_fields(source))) if path else []
        return list(dict.fromkeys(fields[0] for _, fields in rows if fields[0] != "#0"))

    def find_oov(self, words: SymbolTable) -> int:
        """Returns the id in `words` of the word that stands for all those outside the vocabulary."""
        if path := self.lang.find_file("oov.txt"):
            word = self.parse_file(path, read_first_field)
        else:
            old_words = self.parse_file(self.require_file("words.txt"), read_symbol_table)
            path = self.require_file("oov.int")
            word = old_words.symbols.get(self.read_label("oov.int") or 0, "")
        if not words.ids.get(word):
            raise KaldilatError(f"{path!r} names the word {word!r}, which the lexicon lacks")
        return words.ids[word]

    def _read_fst(self, path: str, words: SymbolTable) -> Fst:
        """Compares the FST's output symbols with `words`, if it embeds them."""
        fst, header = self.parse_file(path, partial(read_fst_with_header, keep_words=True))
        table = header.words
        for label in list_labels(fst)[1] if table else []:
            if table.symbols.get(label) != words.symbols.get(label):
                raise KaldilatError(
                    f"the id {label} is {table.symbols.get(label)!r} in the symbol table of {path!r}, but "
                    f"{words.symbols.get(label)!r} in {self.lang.words_path!r}; {_OTHER_LANG}"
                )
        return fst

    def _find_model_file(self, name: str) -> str:
        if not (path := find_first_file(self._model_dirs, [name])):
            raise KaldilatError(f"the model directory {self._model_dirs[0]!r} has no {name}")
        return path

    def _check_phones(self) -> None:
        if model_phones := find_first_file(self._model_dirs, ["phones.txt"]):
            self.files.append(model_phones)
            check_phone_tables(model_phones, self.phones_path, "is the lang directory that of another model?")
        phones = {phone for phone, name in self.phones.symbols.items() if phone and not name.startswith("#")}
        if odd_phone := min(phones ^ self.model.topology.keys(), default=0):
            raise KaldilatError(
                f"{self.phones_path!r} has {len(phones)} phones and {self.model_path!r} has "
                f"{len(self.model.topology)}, and only one has the id {odd_phone}; "
                "is the lang directory that of another model?"
            )

    def _check_word_ids(self, path: str, word_ids: list[int], words: SymbolTable) -> None:
        if unknown := set(word_ids) - words.symbols.keys():
            raise KaldilatError(
                f"{path!r} has the id {min(unknown)}, which {self.lang.words_path!r} lacks; {_OTHER_LANG}"
            )


def _sample_first_fields(source: Source) -> dict[int, str]:
    """Returns the first field of the first lines and of a sample of the others, by line number."""
    return {
        line_number: split_words(line)[0]
        for line_number, line in read_lines(source)
        if line_number < NUM_SAMPLED_ENTRIES or line_number % NUM_SAMPLED_ENTRIES == 0
    }
