"""Infers from lattices whether a word table matches them, and whether they are word-aligned."""

import bisect
import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.spans import compute_phone_spans
from kaldilat.algorithms.scoring.sweep import sweep_weights
from kaldilat.core.arrays import get_arc_columns, get_array_views
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.recipe.job_logs import JobLog, LoggedPath
from kaldilat.recipe.lang_dir import IdMap, LangDir, is_renumbered
from kaldilat.recipe.settings import load_file
from kaldilat.tables.inputs import read_file
lazy from kaldilat.algorithms.align.phones import align_phones

MIN_CHECKED_LATTICES = 10
DEFAULT_ACOUSTIC_SCALE = 0.1


class WordTableValidator:
    """Tests a words.txt against the decoder's log, or else its lexicon against the alignments.

    A rebuilt vocabulary renumbers every word from some id upwards. So after the first few lattices,
    only those whose best path has a higher id than any before need testing.
    """

    def __init__(self, lang: LangDir, log: JobLog, get_model: Callable[[], TransitionModel | None]) -> None:
        self.path = lang.words_path
        self.symbols = read_file(self.path, read_symbol_table)
        self._lang, self._log, self._get_model = lang, log, get_model
        self._lexicon_path = lang.find_file("align_lexicon.int")
        self._lexicon: list[bytes] = []
        self._logged: tuple[str, dict[str, LoggedPath]] = ("", {})
        self._num_checked = self._max_word_id = 0

    def find_mismatch(self, archive: str, key: str, lattice: Lattice) -> str:
        """Returns the evidence that the table is not that of `lattice`, or an empty string."""
        logged = self._load_logged_paths(archive).get(key)
        if not (logged or self._lexicon_path):
            return ""
        try:
            (words,) = sweep_weights(lattice, [DEFAULT_ACOUSTIC_SCALE], penalties=[0])
        except KaldilatError:
            return ""  # it is reported when the lattice is used
        logged_ids = [self.symbols.ids.get(word, 0) for word in logged.words] if logged else []
        max_word_id = max([0, *words, *logged_ids])
        if not words or (self._num_checked >= MIN_CHECKED_LATTICES and max_word_id <= self._max_word_id):
            return ""
        self._num_checked, self._max_word_id = self._num_checked + 1, max(self._max_word_id, max_word_id)
        cause = self._compare_with_log(logged, lattice) if logged else self._compare_with_lexicon(lattice)
        return cause and f"{self.path!r} does not fit the lattices: in utterance {key}, {cause}"

    def find_id_map(self, sample: Sequence[Lattice]) -> IdMap:
        """Returns the map from the table's ids to the lexicon's that the alignments of `sample` confirm."""
        for lattice in sample:
            with contextlib.suppress(KaldilatError):  # it is reported when the lattice is used
                self._compare_with_lexicon(lattice)
        return self._id_maps[0]

    @cached_property
    def _id_maps(self) -> list[IdMap]:
        """The candidates that no lattice has contradicted so far."""
        return self._lang.list_id_maps(self.symbols) if is_renumbered(self.symbols) else [{}]

    def _load_logged_paths(self, archive: str) -> dict[str, LoggedPath]:
        if archive != self._logged[0]:
            job = re.search(r"\blat\.(\d+)\.gz'$", archive)
            self._logged = archive, self._log.read_best_paths(job[1]) if job else {}
        return self._logged[1]

    def _compare_with_log(self, logged: LoggedPath, lattice: Lattice) -> str:
        lattice_words = set(get_arc_columns(lattice)["word"])
        missing_words = [word for word in logged.words if self.symbols.ids.get(word) not in lattice_words]
        if not missing_words:
            return ""
        # A lattice that was pruned or rescored since may have lost the word. Its best cost tells.
        if logged.cost is None:
            is_as_logged = not (self._lexicon_path and self._get_model())
        else:
            best = Path(compute_best_path(scale(lattice, acoustic=self._log.parse_acoustic_scale())))
            is_as_logged = math.isclose(best.graph_cost + best.acoustic_cost, logged.cost, rel_tol=1e-4)
        if not is_as_logged:
            return self._compare_with_lexicon(lattice)
        return f"the decoder's log has {missing_words[0]!r}, and by this table no arc does"

    def _compare_with_lexicon(self, lattice: Lattice) -> str:
        best = compute_best_path(scale(lattice, acoustic=DEFAULT_ACOUSTIC_SCALE))
        model, path = self._get_model() if self._lexicon_path else None, Path(best)
        if model is None or not 1 < max(path.alignment_array, default=0) <= model.num_transition_ids:
            return ""
        phones = list(compute_phone_spans(path.alignment_array, model).get_labels())
        if id_maps := [
            ids for ids in self._id_maps if not self._find_mispronounced_word(path.words, phones, ids)
        ]:
            self._id_maps = id_maps
            return ""
        # Phones that do not even end properly are the model's fault, and say nothing about the words.
        if not fits_model(best, model):
            return ""
        # A renumbered table may have been sorted by id afterwards.
        id_map = self._lang.read_id_map(self.symbols) or self._id_maps[0]
        if not (word := self._find_mispronounced_word(path.words, phones, id_map)):
            self._id_maps = [id_map]
            return ""
        return f"word {word} was not pronounced as its lexicon says for {self.symbols.symbols.get(word)!r}"

    def _find_mispronounced_word(self, words: list[int], phones: list[int], id_map: IdMap) -> int:
        """Returns the word's id, or 0. `phones` may end early, as they do if no final state was reached."""

        def get_pronunciations(word: int) -> list[list[int]]:
            return self._find_pronunciations(id_map.get(word, word))

        def advance_word(starts: Iterable[int], word: int) -> set[int]:
            return {
                min(start + len(pronunciation), len(phones))
                for pronunciation in get_pronunciations(word)
                for start in starts
                if phones[start : start + len(pronunciation)] == pronunciation[: len(phones) - start]
            }

        ends = {0}
        for word in itertools.takewhile(get_pronunciations, words):
            while not (silence_ends := advance_word(ends, 0)) <= ends:
                ends |= silence_ends
            if not (ends := advance_word(ends, word)):
                return word
        return 0

    def _find_pronunciations(self, word: int) -> list[list[int]]:
        """Returns the phone sequences of `word`. The lexicon is only sorted, since few lines are needed."""
        self._lexicon = self._lexicon or sorted(load_file(self._lexicon_path).splitlines())
        first, end = (bisect.bisect(self._lexicon, b"%d%s" % (word, space)) for space in (b"\t", b"!"))
        lines = (line.split()[2:] for line in self._lexicon[first:end])
        return [[int(phone) for phone in line if phone.isdigit()] for line in lines]


def fits_model(lattice: Lattice, model: TransitionModel) -> bool:
    """Returns whether the transition-ids of the best path form complete phones of `model`."""
    try:
        best = compute_best_path(scale(lattice, acoustic=DEFAULT_ACOUSTIC_SCALE))
        return not align_phones(to_compact(best), model).warning
    except KaldilatError:
        return False


def has_placeholder_ids(lattices: Sequence[Lattice]) -> bool:
    """Returns whether every transition-id is 1, as in lattices that were converted from SLF."""
    pools = (get_array_views(lattice)["ids"].cast("i") for lattice in lattices)
    pools_with_ids = [pool for pool in pools if len(pool)]
    return bool(pools_with_ids) and all(
        transition_id == 1 for pool in pools_with_ids for transition_id in pool
    )


def is_word_aligned(lattices: Sequence[Lattice]) -> bool:
    """Returns whether every word has frames and single silence arcs follow words, as after alignment.

    A determinized lattice has no arc without a word. State-level and phone-aligned ones have runs of them.
    """
    has_silence = False
    for lattice in lattices:
        arcs, finals = get_arc_columns(lattice), get_arc_columns(lattice, "finals")
        words, dests, lengths = arcs["word"], arcs["dest"], arcs["num_ids"]
        if any(finals["num_ids"]) or not all(itertools.compress(lengths, words)):
            return False
        first_arc = get_array_views(lattice)["first_arc"].cast("i")
        silences = [arc for arc, word in enumerate(words) if not word and lengths[arc]]
        sources = {bisect.bisect(first_arc, arc) - 1 for arc in silences}
        if any(dests[arc] in sources for arc in silences):
            return False
        has_silence = has_silence or not sources.isdisjoint(itertools.compress(dests, words))
    return has_silence
