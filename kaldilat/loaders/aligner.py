"""Loads a word aligner from the word-boundary file or the alignment lexicon of a lang directory."""

from kaldilat.core.convert import to_compact
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import partial
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.runtime.result import LatticeResult
from kaldilat.tables.inputs import read_file
lazy from kaldilat.algorithms.align.lexicon import align_words_by_lexicon
lazy from kaldilat.algorithms.align.words import align_words
lazy from kaldilat.formats.lexicon import read_lexicon
lazy from kaldilat.formats.word_boundaries import read_word_boundaries

UNALIGNED_WARNING = "the lattice stays unaligned"


class LatticeWordAligner:
    """Reads `lexicon` if it is set, and otherwise `word_boundary`. Instances are thread-safe.

    The options are those of `lattice-align-words`. `silence_label` is ignored with `lexicon`.
    """

    def __init__(
        self,
        model: TransitionModel,
        *,
        word_boundary: str = "",
        lexicon: str = "",
        reorder: bool = True,
        silence_label: int = 0,
        partial_word_label: int = 0,
        max_expand: float = 0,
    ) -> None:
        self.model = model
        if lexicon:
            align = partial(align_words_by_lexicon, lexicon=read_file(lexicon, read_lexicon))
        else:
            boundaries = read_file(word_boundary, read_word_boundaries)
            align = partial(align_words, boundaries=boundaries, silence_label=silence_label)
        self._align = partial(
            align, model=model, reorder=reorder, partial_word_label=partial_word_label, max_expand=max_expand
        )

    def align_lattice(self, lattice: Lattice) -> LatticeResult:
        """Returns the paths that could be aligned, which may be some or none, as Kaldi's programs do."""
        return self._align(to_compact(lattice))

    def align_or_keep_input(self, lattice: Lattice) -> LatticeResult:
        """Aligns `lattice`, or returns it unaligned if no path aligns or the search stops at a limit.

        A failure thus makes word times approximate, but loses no words.
        """
        lattice = to_compact(lattice)
        result = self._align(lattice, require_all_paths=True)
        if result.lattice.num_states == 0:
            return LatticeResult(lattice, f"{UNALIGNED_WARNING}: {result.warning}")
        return result
