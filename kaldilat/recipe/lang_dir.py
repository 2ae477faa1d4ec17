"""A lang or graph directory: its word table, phone lists, grammar and word aligner."""

import contextlib
import filecmp
import functools
import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kaldilat.core.errors import FormatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.formats.source import Source
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.job_logs import iter_ancestors
from kaldilat.recipe.settings import load_file
from kaldilat.runtime.result import LatticeResult
lazy from kaldilat.algorithms.editing.relabel import relabel_words
lazy from kaldilat.formats.word_boundaries import read_word_boundaries
lazy from kaldilat.loaders.aligner import LatticeWordAligner
lazy from kaldilat.loaders.graph_validation import read_first_field

LOOKAHEAD_GRAPH = "HCLr.fst"
GRAPH_NAMES = ["HCLG.fst", "HCLG.fst.gz", LOOKAHEAD_GRAPH]
# The language model of a look-ahead graph, and that of a static one.
GRAMMAR_NAMES = ["Gr.fst", "G.fst"]

type Aligner = Callable[[Lattice], LatticeResult]
# From the ids of words.txt to those of align_lexicon.int; empty for the identity. They differ after
# utils/mkgraph_lookahead.sh, which renumbers words.txt without reordering it, and copies the lexicon as is.
type IdMap = dict[int, int]


class LangDir:
    """`location` is the directory, or the rxfilename of its word table. The path of a missing file is empty.

    Alignment uses `word_boundary` or else `lexicon`. If either argument is set, neither is discovered.
    """

    def __init__(self, location: str, *, word_boundary: str = "", lexicon: str = "") -> None:
        self.words_path = os.path.join(location, "words.txt") if os.path.isdir(location) else location
        self.path = os.path.dirname(self.words_path)
        is_stream = not (os.path.isdir(location) or os.path.isfile(location))
        self._search_path = [] if is_stream else [os.path.join(self.path, "phones"), self.path]
        if not (word_boundary or lexicon):
            word_boundary, lexicon = self.find_file("word_boundary.int"), self.find_file("align_lexicon.int")
        self.word_boundary, self.lexicon = word_boundary, "" if word_boundary else lexicon
        paths = [word_boundary, self.lexicon, find_text_lexicon(self.lexicon)]
        self.alignment_files = list(filter(None, paths))

    def find_file(self, *names: str) -> str:
        """Returns the first of `names` that is in phones/, or else in the directory itself."""
        return find_first_file(self._search_path, list(names))

    def find_grammar(self) -> str:
        """Returns the directory's grammar, or else the only one in the recipe with the same words.

        Rescoring selects among several by testing each against the lattices.
        """
        if adjacent := find_first_file([self.path], GRAMMAR_NAMES):
            return adjacent
        paths = list_language_models([self.path], recipe_words=self.words_path)
        first, *others = [path for path in paths if os.path.basename(path) in GRAMMAR_NAMES] or [""]
        return first if all(filecmp.cmp(first, other, shallow=False) for other in others) else ""

    def read_silence_phones(self) -> set[int] | None:
        """Returns the silence and noise phones of silence.csl, or None if there is no such file."""
        path = self.find_file("silence.csl")
        return set(map(int, re.findall(rb"\d{1,9}", load_file(path)))) if path else None

    def find_optional_silence(
        self, graph_phones: set[int], default: str, read: Callable[[str, Callable[[Source], Any]], Any]
    ) -> set[int]:
        """Returns the optional silence among `graph_phones`, by the files that `read` parses.

        `default` is a colon-separated list of silence phones, for a directory without such files.
        """
        if self.word_boundary:
            # A malformed file is reported when word times are requested.
            with contextlib.suppress(FormatError):
                positions = read(self.word_boundary, read_word_boundaries).positions
                return {phone for phone in graph_phones if positions.get(phone) == "nonword"}
        return self.find_listed_silence(graph_phones, default, read)

    def find_listed_silence(
        self, graph_phones: set[int], default: str, read: Callable[[str, Callable[[Source], Any]], Any]
    ) -> set[int]:
        """Like `find_optional_silence`, but only by the lists of silence phones; it returns one at most."""
        path = self.find_file("optional_silence.csl", "optional_silence.int", "silence.csl")
        silence_phones = (read(path, read_first_field) if path else default).split(":")
        # Lang directories list the optional silence before the phones of noises.
        return set(sorted(phone for phone in graph_phones if str(phone) in silence_phones)[:1])

    def read_id_map(self, symbols: SymbolTable) -> IdMap:
        """Returns the map that align_lexicon.txt gives; empty unless it has the lines of the .int file."""
        lexicon = self.find_file("align_lexicon.int")
        if not (text_lexicon := find_text_lexicon(lexicon)):
            return {}
        words, ids = (
            [fields[0] for line in load_file(path).splitlines() if (fields := line.split(maxsplit=1))]
            for path in (text_lexicon, lexicon)
        )
        if len(words) != len(ids) or not all(map(bytes.isdigit, ids)):
            return {}
        pairs = zip(map(to_text, words), map(int, ids), strict=True)
        return {symbols.ids[word]: lexicon_id for word, lexicon_id in pairs if word in symbols.ids}

    def list_id_maps(self, symbols: SymbolTable) -> list[IdMap]:
        """Returns the candidate maps. Without align_lexicon.txt, only an alignment shows which applies."""
        if id_map := self.read_id_map(symbols):
            return [id_map]
        if not is_renumbered(symbols):
            return [{}]
        # utils/prepare_lang.sh gave each word the index of its line as its id.
        return [{}, {word_id: index for index, word_id in enumerate(symbols.ids.values())}]

    def create_aligner(
        self, model: TransitionModel, get_id_maps: Callable[[], Sequence[IdMap]], max_expand: float = 0
    ) -> Aligner:
        """Returns a word aligner that keeps a lattice, with a warning, if it cannot align it.

        With a lexicon, it tries the maps of `get_id_maps` in order.
        """
        align = LatticeWordAligner(
            model, word_boundary=self.word_boundary, lexicon=self.lexicon, max_expand=max_expand
        ).align_or_keep_input
        if not self.lexicon:
            return align
        first, *others = (_relabel_aligner(align, id_map) if id_map else align for id_map in get_id_maps())

        def align_with_any_map(lattice: Lattice) -> LatticeResult:
            result = first(lattice)
            retries = (other(lattice) for other in others if result.warning)
            return next((retry for retry in retries if not retry.warning), result)

        return align_with_any_map


def is_renumbered(symbols: SymbolTable) -> bool:
    ids = list(symbols.ids.values())
    return ids != sorted(ids)


def find_text_lexicon(lexicon: str) -> str:
    """Returns the align_lexicon.txt beside the .int file `lexicon`, or an empty string."""
    return path if lexicon and os.path.isfile(path := f"{lexicon.removesuffix('.int')}.txt") else ""


def list_language_models(directories: Iterable[str], *, recipe_words: str = "") -> list[str]:
    """Returns the compiled models in `directories`, and then those of their recipes, smallest first.

    A recipe's model counts if it is in `data/lang*/` with a words.txt equal to the file `recipe_words`.
    """
    directories, names = list(directories), [*GRAMMAR_NAMES, "G.carpa"]
    paths = [os.path.join(directory, name) for directory in directories for name in names]
    if os.path.isfile(recipe_words):
        read_expected_fields = functools.cache(lambda: load_file(recipe_words).split())
        recipe_paths = [
            os.path.relpath(path)
            for root in dict.fromkeys(filter(None, map(_find_recipe_root, directories)))
            for table in sorted(glob.glob(f"{glob.escape(root)}/data/lang*/words.txt"))
            for name in names
            if os.path.isfile(path := os.path.join(os.path.dirname(table), name))
            and os.access(table, os.R_OK)
            and load_file(table).split() == read_expected_fields()
        ]
        paths += sorted(recipe_paths, key=os.path.getsize)
    return list(dict.fromkeys(filter(os.path.isfile, paths)))


def _find_recipe_root(directory: str) -> str:
    return next(
        (path for path in iter_ancestors(os.path.abspath(directory)) if os.path.isdir(f"{path}/data")), ""
    )


def _relabel_aligner(align: Aligner, id_map: IdMap) -> Aligner:
    inverse_map = {lexicon_id: word_id for word_id, lexicon_id in id_map.items()}

    def align_relabelled(lattice: Lattice) -> LatticeResult:
        aligned, warning = align(relabel_words(lattice, id_map))
        return LatticeResult(relabel_words(aligned, inverse_map), warning)

    return align_relabelled
