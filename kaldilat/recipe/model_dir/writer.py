"""Writes a copy of a model with another graph. The new directory appears complete, or not at all."""

import contextlib
import fcntl
import fnmatch
import os
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping

from kaldilat.core.errors import KaldilatError
from kaldilat.loaders.acoustic_model import read_acoustic_model
from kaldilat.recipe.lang_dir import GRAPH_NAMES
from kaldilat.recipe.model_dir.feature_pipeline import load_feature_pipeline
from kaldilat.recipe.model_dir.graph import GRAMMAR_SOURCE
from kaldilat.recipe.model_dir.layout import Layout, glob_files
from kaldilat.recipe.settings import load_file
from kaldilat.runtime.reporter import format_parameter, warn

# It lists the checksum and the name of each file, so that a rerun replaces nothing that the user added.
MANIFEST = "adapted_files.txt"
CHUNK_SIZE = 1 << 20
# These depend on the old graph or its word ids.
_GRAPH_FILES = [
    *GRAPH_NAMES,
    GRAMMAR_SOURCE,
    "Gr.fst",
    "G.fst",
    "words.txt",
    "relabel",
    "disambig_tid.int",
    "align_lexicon.*",
]
_TRAINING_FILES = [
    "ali.*",
    "fsts.*",
    "lat.*",
    "trans.*",
    "pre_trans.*",
    "[0-9]*.mdl",
    "*.ark",
    "*.acc",
    "*.egs",
]
# A flat directory may also hold the user's recordings and texts, which must not be shipped with the model.
_MODEL_FILES = [
    *("final.*", "tree", "topo", "*.conf", "*_opts", "*.stats", "online_cmvn", "frame_s*", "init/info.txt"),
    *("phones.txt", "oov.*", "disambig.*", "README*", "LICEN[CS]E*", "COPYING*", "NOTICE*"),
]
_MODEL_DIRECTORIES = ["conf", "ivector", "ivector_extractor", "extractor"]
_GRAPH_TABLES = ["phones.txt", "num_pdfs", "word_boundary.*", "optional_silence.*", "silence.csl", "phones/*"]

type Chunks = Iterable[bytes | memoryview]


def get_graph_subdirectory(layout: Layout) -> str:
    return "" if layout.is_packaged and not layout.has_am_dir else "graph"


def list_model_files(layout: Layout) -> dict[str, str]:
    """Returns the path of each file that does not depend on the graph, by its name in the copy."""
    if layout.has_am_dir:
        names = [name for name in _list_files(layout.root) if not name.startswith(("rescore/", "rnnlm/"))]
    else:
        paths = glob_files(
            layout.root, *_MODEL_FILES, *(f"{directory}/*" for directory in _MODEL_DIRECTORIES)
        )
        names = [os.path.relpath(path, layout.root) for path in paths]
        names = [name for name in names if not _matches_any(name, _TRAINING_FILES)]
    files = {name: os.path.join(layout.root, name) for name in names if name != MANIFEST}
    for directory in filter(None, [os.path.dirname(layout.packaged_graph), layout.graph_dir]):
        for path in glob_files(directory, *_GRAPH_TABLES):
            files[os.path.join(get_graph_subdirectory(layout), os.path.relpath(path, directory))] = path
    if layout.find_recipe():
        files |= _list_recipe_files(layout, set(map(os.path.realpath, files.values())))
    return {
        name: path
        for name, path in files.items()
        if os.path.isfile(path) and not _matches_any(name, _GRAPH_FILES)
    }


def _list_recipe_files(layout: Layout, copied: Collection[str]) -> dict[str, str]:
    """Returns the feature configs and the i-vector extractor that lie elsewhere in the recipe."""
    model = read_acoustic_model(layout.model_file)
    first = len(layout.files)
    try:
        pipeline, main_files = load_feature_pipeline(
            layout,
            is_gmm=model.gmms is not None,
            feature_dim=model.feature_dim,
            ivector_dim=model.ivector_dim,
        )
        pipeline.check_audio_support()
    except KaldilatError as error:
        warn(f"the new model has no feature configuration, so decoding needs it as an option: {error}")
        return {}
    configs = [path for path in main_files if path.endswith(".conf")]
    return {
        os.path.join("conf" if path in configs else "extractor", os.path.basename(path)): path
        for path in layout.files[first:]
        if os.path.realpath(path) not in copied
    }


def check_output_directory(directory: str, layout: Layout, replaceable: Collection[str] = ()) -> None:
    """Raises unless `directory` is new, empty, or an earlier output with edits only in `replaceable`."""
    hint = f"choose another {format_parameter('out')}"
    if not directory or (os.path.lexists(directory) and not os.path.isdir(directory)):
        raise KaldilatError(f"cannot write a model at {directory!r}: it is not a directory")
    output = os.path.realpath(directory)
    for source in (layout.root, layout.graph_dir, layout.graph_file, layout.model_file):
        if os.path.commonpath([output, real_source := os.path.realpath(source)]) in (output, real_source):
            raise KaldilatError(
                f"{directory!r} overlaps the input {source!r}, which is never changed; {hint}"
            )
    manifest = os.path.join(directory, MANIFEST)
    lines = set(load_file(manifest).splitlines(keepends=True)) if os.path.isfile(manifest) else set()
    replaceable_paths = set(map(os.path.realpath, replaceable))
    for name in _list_files(directory):
        path = os.path.join(directory, name)
        if lines and (
            _matches_any(name, [MANIFEST, ".DS_Store"]) or os.path.realpath(path) in replaceable_paths
        ):
            continue
        if not (lines and os.path.isfile(path) and _format_line(name, _compute_checksum(path)) in lines):
            raise KaldilatError(f"{path!r} would be lost, since no earlier adaptation wrote it so; {hint}")


def write_model_directory(
    directory: str, files: Mapping[str, Chunks], unlisted: Collection[str] = ()
) -> None:
    """Replaces `directory`, which `check_output_directory` has accepted. The manifest omits `unlisted`."""
    output = os.path.realpath(directory)
    try:
        with _lock_staging_directory(output) as staging:
            new, old = os.path.join(staging, "new"), os.path.join(staging, "old")
            checksums = {name: _write_file(os.path.join(new, name), files[name]) for name in files}
            lines = [_format_line(name, checksums[name]) for name in files if name not in unlisted]
            _write_file(os.path.join(new, MANIFEST), lines)
            try:
                if os.path.isdir(output):
                    os.rename(output, old)
                os.rename(new, output)
            finally:
                if os.path.isdir(old) and not os.path.exists(output):
                    os.rename(old, output)
    except BlockingIOError:
        raise KaldilatError(f"another process is writing {directory!r}") from None
    except OSError as error:
        raise KaldilatError(f"cannot write the model {directory!r}: {error}") from None


def read_chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK_SIZE):
            yield chunk


@contextlib.contextmanager
def _lock_staging_directory(output: str) -> Iterator[str]:
    """The name is fixed, so that a rerun removes what a killed process has left."""
    staging = os.path.join(os.path.dirname(output), f".{os.path.basename(output)}.partial")
    os.makedirs(staging, exist_ok=True)
    descriptor = os.open(staging, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            for name in ("new", "old"):
                shutil.rmtree(os.path.join(staging, name), ignore_errors=True)
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    finally:
        os.close(descriptor)


def _write_file(path: str, chunks: Chunks) -> int:
    """Returns the checksum."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    checksum = 0
    with open(path, "wb") as file:
        for chunk in chunks:
            file.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _compute_checksum(path: str) -> int:
    checksum = 0
    try:
        for chunk in read_chunks(path):
            checksum = zlib.crc32(chunk, checksum)
    except OSError as error:
        raise KaldilatError(f"cannot read {path!r}: {error.strerror}") from None
    return checksum


def _format_line(name: str, checksum: int) -> bytes:
    return b"%08x %s\n" % (checksum, os.fsencode(name))


def _list_files(directory: str) -> list[str]:
    return sorted(
        os.path.relpath(os.path.join(parent, name), directory)
        for parent, _, names in os.walk(directory, followlinks=True)
        for name in names
    )


def _matches_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(os.path.basename(name), pattern) for pattern in patterns)
