"""A decode directory: lattices, and the word table, model, frame rate, weights and segments for them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import LATTICE
from kaldilat.formats.lattice_words import make_word_lattice_codec
from kaldilat.recipe.decode_dir.alignment import WordAlignment
from kaldilat.recipe.decode_dir.archives import Archives
from kaldilat.recipe.decode_dir.context import DiscoveryContext, Overrides
from kaldilat.recipe.decode_dir.model import FrameRate, ModelFile
from kaldilat.recipe.decode_dir.segmentation import Segmentation
from kaldilat.recipe.decode_dir.weight_resolver import WeightResolver
from kaldilat.recipe.decode_dir.word_table import WordTable
from kaldilat.runtime.runner import Runner


class DecodeDir(DiscoveryContext):
    """`names` are directories, archives, patterns or rspecifiers. Each component loads on first use."""

    def __init__(self, names: Sequence[str], overrides: Overrides, runner: Runner) -> None:
        # A discovered table is validated against the lattices, so only an override can serve to parse them.
        codec = make_word_lattice_codec(lambda: self.words.symbols) if overrides.words else LATTICE
        super().__init__(Archives(names, codec), overrides)
        self._runner = runner
        self.model = ModelFile(self)
        self.words: WordTable = WordTable(self, self.model)
        self.alignment = WordAlignment(self, self.model, self.words)
        self.frame_rate = FrameRate(self, self.model)
        self.weights = WeightResolver(self, self.model)
        self.segmentation = Segmentation(self)

    def read_lattices(self, *, unique: bool = True) -> Iterator[tuple[str, Lattice]]:
        """Yields each key and lattice as stored. With `unique`, a duplicate key is an error."""
        for archive, key, lattice in self.archives.read_entries(unique=unique):
            self.words.check_lattice(archive, key, lattice)
            yield key, lattice

    def map_utterances[T, U](
        self, entries: Iterable[tuple[str, T]], process_utterance: Callable[[str, T], U]
    ) -> Iterator[tuple[str, U]]:
        """Yields each key with the result of `process_utterance`, which may run on threads."""
        get_fraction = self.archives.get_fraction_read if self.archives.are_files else None
        return self._runner.map_utterances(
            entries, process_utterance, get_source_name=self.archives.get_name, get_fraction=get_fraction
        )

    def load_words_and_segments(self) -> None:
        """Loads these tables now, so that their errors come first and threads only read them."""
        _ = self.words.symbols, self.segmentation.segments, self.segmentation.parent_keys
