"""Writes a graph directory. The graph arrives last, so a directory that has one is complete."""

import os
from collections.abc import Iterable, Mapping

from kaldilat.core.errors import KaldilatError
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import GRAPH_NAMES, LangDir
from kaldilat.recipe.settings import load_file
from kaldilat.tables.output_group import OutputGroup

# What utils/mkgraph.sh copies from the lang directory's `phones`.
_PHONE_FILES = [
    *("word_boundary.txt", "word_boundary.int", "align_lexicon.txt", "align_lexicon.int"),
    *("optional_silence.txt", "optional_silence.int", "optional_silence.csl"),
    *("disambig.txt", "disambig.int", "silence.csl"),
]


def read_lang_files(lang: LangDir) -> dict[str, bytes]:
    """Returns the lang directory's files that belong beside a graph, by their path there."""
    names = {"words.txt": "words.txt", "phones.txt": "phones.txt"} | {
        name: f"phones/{name}" for name in _PHONE_FILES
    }
    return {target: load_file(path) for name, target in names.items() if (path := lang.find_file(name))}


def check_graph_directory(directory: str, graph_name: str, lang: LangDir) -> None:
    """Raises if the graph `graph_name` and its tables would damage `directory`, or be misread in it."""
    if not directory or (os.path.exists(directory) and not os.path.isdir(directory)):
        raise KaldilatError(f"cannot write a graph directory at {directory!r}: it is not a directory")
    if os.path.isdir(directory) and os.path.samefile(directory, lang.path):
        raise KaldilatError(f"{directory!r} is the lang directory; choose another graph directory")
    others = [name for name in GRAPH_NAMES if name != graph_name]
    if path := find_first_file([directory], [*others, "L.fst", "L_disambig.fst", "kaldilat.conf"]):
        raise KaldilatError(
            f"{path!r} exists, and the word table of a new {graph_name} may not fit it; "
            "choose another graph directory"
        )


def write_graph_directory(
    directory: str, tables: Mapping[str, bytes], graphs: Mapping[str, Iterable[bytes]], inputs: Iterable[str]
) -> None:
    """Replaces the files once all are complete, and changes none of `inputs`.

    `graphs` has the chunks of each FST, and ends with the one by which readers recognize the directory.
    """
    input_paths = set(map(os.path.realpath, inputs))
    graph_path = os.path.join(directory, list(graphs)[-1])
    with OutputGroup() as group:
        contents: dict[str, bytes | Iterable[bytes]] = {**tables, **graphs}
        for name, content in contents.items():
            path = os.path.join(directory, name)
            if isinstance(content, bytes) and os.path.isfile(path) and load_file(path) == content:
                continue
            if os.path.realpath(path) in input_paths:
                raise KaldilatError(
                    f"{path!r} is both an input and an output; choose another graph directory"
                )
            group.write(path, content)
        # The old graph must never be read with the new tables, nor the new graph with old ones.
        if os.path.isfile(graph_path):
            stale_paths = [
                os.path.join(directory, "phones", name)
                for name in _PHONE_FILES
                if f"phones/{name}" not in tables
            ]
            for path in filter(os.path.isfile, [graph_path, *stale_paths]):
                os.remove(path)
