"""Locates the utterances of a decode directory in their recordings."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.segments import (
    WHOLE_RECORDING,
    Segment,
    read_segment_parents,
    read_segments,
    read_utt2spk,
)
from kaldilat.formats.source import Source
from kaldilat.recipe.decode_dir.context import DiscoveryContext
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.settings import is_self_contained
from kaldilat.tables.inputs import read_file


class Segmentation:
    def __init__(self, context: DiscoveryContext) -> None:
        self._context = context

    @cached_property
    def segments(self) -> dict[str, Segment]:
        if path := self._context.overrides.segments:
            self._context.files.append(path)
            return read_file(path, read_segments)
        return self._read_tables("segments", read_segments)

    @cached_property
    def parent_keys(self) -> dict[str, str]:
        """The `pieces` file: the key of the long utterance from which decoding cut each segment."""
        return self._read_tables("pieces", read_segment_parents)

    @cached_property
    def speakers(self) -> dict[str, str]:
        return self._read_tables("utt2spk", read_utt2spk)

    def get_segment(self, key: str) -> Segment:
        """Returns the segment of `key`. Without a segments file, each utterance is its own recording."""
        if key in self.segments:
            return self.segments[key]
        if self._context.overrides.segments:
            raise KaldilatError("it is not in the segments file")
        return Segment(key, *WHOLE_RECORDING)

    def group_by_parent[T](self, entries: Iterable[tuple[str, T]]) -> Iterator[tuple[str, list[T]]]:
        """Yields each utterance with the values that `entries` has for its segments, in time order."""
        if not self.parent_keys:
            yield from ((key, [value]) for key, value in entries)
            return
        groups: dict[str, list[tuple[float, T]]] = {}
        for key, value in entries:
            groups.setdefault(self.parent_keys.get(key, key), []).append((self.get_segment(key).start, value))
        for parent_key, group in groups.items():
            yield parent_key, [value for _, value in sorted(group, key=lambda pair: pair[0])]

    def _read_tables[T](self, name: str, parse: Callable[[Source], dict[str, T]]) -> dict[str, T]:
        """Merges the files `name` of the directories that kaldilat wrote."""
        directories = filter(is_self_contained, self._context.archives.directories)
        paths = [path for directory in directories if (path := find_first_file([directory], [name]))]
        self._context.files += paths
        return {key: value for path in paths for key, value in read_file(path, parse).items()}
