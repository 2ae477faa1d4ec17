"""Locates a model's files, and identifies the program that its directory is laid out for.

An ambiguous layout is an error that names the option which resolves it.
"""

import contextlib
import enum
import glob
import os
from collections.abc import Callable
from typing import NamedTuple

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.formats.config import Config, ConfigFormat
from kaldilat.formats.model_configs import ONLINE_GMM_DECODING, ONLINE_NNET3_DECODING, VOSK_DECODING
from kaldilat.formats.source import Source
from kaldilat.loaders.acoustic_model import contains_network
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import GRAPH_NAMES, LangDir
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file

# The last two are the speaker-independent forms of a GMM that needs fMLLR.
_MODEL_NAMES = ["final.mdl", "final.alimdl", "final.oalimdl"]
# Any of these marks a directory that training or packaging wrote for the acoustic model in it.
_MODEL_DIR_PATTERNS = [
    *("tree", "*_opts", "final.mat", "global_cmvn.stats", "frame_subsampling_factor"),
    *("mfcc*.conf", "fbank*.conf", "conf/model.conf", "conf/online.conf", "conf/online_decoding.conf"),
]


class Program(enum.Enum):
    """The program whose rules say which files of a directory are read."""

    VOSK = enum.auto()  # src/model.cc
    ONLINE_NNET3 = enum.auto()  # steps/online/nnet3/decode.sh
    ONLINE_GMM = enum.auto()  # steps/online/decode.sh
    RECIPE = enum.auto()  # steps/decode.sh and steps/nnet3/decode.sh


_VOSK_CONFIG = ("conf/model.conf", VOSK_DECODING)
_ONLINE_CONFIGS = {
    Program.ONLINE_NNET3: ("conf/online.conf", ONLINE_NNET3_DECODING),
    Program.ONLINE_GMM: ("conf/online_decoding.conf", ONLINE_GMM_DECODING),
}


class ModelOptions(NamedTuple):
    """Paths and settings that override discovery. A field that is None is discovered from the directory."""

    graph: str | None = None
    acoustic_model: str | None = None
    mfcc_config: str | None = None
    fbank_config: str | None = None
    pitch_config: str | None = None
    ivector_extractor: str | None = None
    frame_subsampling_factor: int | None = None


class ModelFiles:
    """Reads a model's files. `files` lists those that were read or recorded, in that order."""

    def __init__(self) -> None:
        self.files: list[str] = []

    def record_file(self, path: str) -> str:
        """Adds `path` to `files` if it is a regular file, and returns it."""
        if os.path.isfile(path) and path not in self.files:
            self.files.append(path)
        return path

    def parse_file[T](self, path: str, parse: Callable[[Source], T]) -> T:
        return read_file(self.record_file(path), parse)

    def read_config(self, config_format: ConfigFormat, *paths: str) -> Config:
        """Returns Kaldi's defaults, overridden by each file in turn. Empty paths are skipped."""
        config = config_format.get_defaults()
        for path in filter(None, paths):
            config |= self.parse_file(path, config_format.read)
        return config


class Layout(ModelFiles):
    """`root` is the top directory of the model, and `config` holds the options that its decoding config sets.

    `model_file` takes unadapted features. `adapted_model_file` takes fMLLR features, and is empty if no model
    does. With a `lang_directory`, no graph is looked for: `graph_file` is empty, and `graph_dir` is that
    directory.
    """

    def __init__(self, directory: str, options: ModelOptions, *, lang_directory: str = "") -> None:
        _check_directory(directory)
        super().__init__()
        self.options = options
        default_model = _find_configured_model(directory, options.acoustic_model)
        self.model_dir = os.path.dirname(default_model) or "."
        self.has_am_dir = os.path.basename(os.path.abspath(self.model_dir)) == "am"
        self.root = _get_parent(self.model_dir) if self.has_am_dir else self.model_dir
        # Vosk's first layout is flat, and its second has the directories am, conf and graph.
        self.is_vosk_v2 = self.has_am_dir and bool(find_first_file([self.root], [_VOSK_CONFIG[0]]))
        bundled_dir = os.path.join(self.root, "graph") if self.has_am_dir else self.root
        # The graph that is distributed with the model; empty for a recipe.
        self.packaged_graph = find_first_file([bundled_dir], GRAPH_NAMES)
        is_root = self.packaged_graph and os.path.samefile(directory, self.root)
        if lang_directory and not os.path.isdir(lang_directory):
            raise KaldilatError(f"the lang directory {lang_directory!r} is not a directory")
        graph_location = options.graph or (bundled_dir if is_root else directory)
        self.graph_file = "" if lang_directory else _find_graph(graph_location)
        self.graph_dir = lang_directory or os.path.dirname(self.graph_file) or "."
        self.lang = LangDir(self.graph_dir)
        self.is_packaged = bool(
            self.has_am_dir or self.packaged_graph or os.path.samefile(self.model_dir, self.graph_dir)
        )
        self.program = self._identify_program()
        config_name, config_format = _ONLINE_CONFIGS.get(self.program, _VOSK_CONFIG)
        self.config_file = find_first_file([self.root], [config_name])
        self.config: Config = (
            self.parse_file(self.config_file, config_format.read) if self.config_file else {}
        )
        self._original_root = self._find_original_root(config_name) if self.is_online else ""
        self.model_file, self.adapted_model_file = map(self.record_file, self._select_models(default_model))

    @property
    def is_online(self) -> bool:
        """Whether `config` names all files of the feature pipeline."""
        return self.program in _ONLINE_CONFIGS

    def read_arguments(self, config_format: ConfigFormat, path: str) -> Config:
        """Like `read_config`, for a file such as cmvn_opts, whose `--config` options name other files."""
        config_paths, overrides = self.parse_file(path, config_format.read_arguments) if path else ([], {})
        resolved_paths = [self._resolve_path(name, "config", path) for name in config_paths]
        return self.read_config(config_format, *resolved_paths) | overrides

    def find_recipe(self) -> str:
        """Returns the directory above the `exp` directory that contains the model; empty if there is none."""
        for path in (os.path.abspath(self.root), os.path.realpath(self.root)):
            while (parent := os.path.dirname(path)) != path:
                if os.path.basename(path).startswith("exp") and os.path.isdir(os.path.join(parent, "conf")):
                    return os.path.relpath(parent)
                path = parent
        return ""

    def find_model_file(self, *names: str) -> str:
        """Returns the first of `names` that is in the acoustic model's directory; empty if none is."""
        return find_first_file([self.model_dir], list(names))

    def find_vosk_config(self, name: str) -> str:
        return find_first_file([os.path.join(self.root, "conf") if self.has_am_dir else self.root], [name])

    def resolve_option(self, option: str, config: Config | None = None, config_file: str = "") -> str:
        """Returns the file of `option` in `config` (by default the decoding config), or empty if unset."""
        path = (self.config if config is None else config).get(option, "")
        return path and self._resolve_path(path, option, config_file or self.config_file)

    def _resolve_path(self, path: str, option: str, config_file: str) -> str:
        """Locates `path`, which may be relative to the recipe, or refer to the original of a copied model."""
        parts = path.split("/")
        is_copied = self._original_root and path.startswith(self._original_root)
        candidates = [
            *([os.path.join(self.root, path.removeprefix(self._original_root))] if is_copied else []),
            *(os.path.join(base, path) for base in (self.root, self.find_recipe()) if base),
            os.path.join(self.root, *parts[-2:]),
            os.path.join(self.root, parts[-1]),
            path,
        ]
        for candidate in candidates:
            # A downloaded model must not be able to run commands.
            if os.path.isfile(candidate) and not candidate.endswith("|"):
                return candidate
        raise KaldilatError(
            f"{config_file!r} sets --{option.replace('_', '-')}={path}, but there is no such file"
        )

    def _find_original_root(self, config_name: str) -> str:
        """Returns the online model directory that prefixes every path of `config`, with a slash; or empty.

        A copy must not read that directory's files, since a later training may have replaced them.
        """
        paths = [value for value in self.config.values() if isinstance(value, str) and "/" in value]
        for prefix in (path.rpartition("/conf/")[0] + "/" for path in paths if "/conf/" in path):
            directories = [os.path.join(base, prefix) for base in (self.find_recipe(), ".")]
            if all(path.startswith(prefix) for path in paths) and find_first_file(directories, [config_name]):
                return prefix
        return ""

    def _identify_program(self) -> Program:
        if self.is_vosk_v2:
            return Program.VOSK
        # Vosk cannot use an extractor beside the model, and a recipe's flag says how the model was trained.
        has_recipe_files = (self.find_model_file("online_cmvn") and self.find_model_file("cmvn_opts")) or (
            self.find_model_file("final.ie") and not find_first_file([self.root], ["ivector/final.ie"])
        )
        if self.is_packaged and self.find_vosk_config("mfcc.conf") and not has_recipe_files:
            return Program.VOSK
        for program, (name, _) in _ONLINE_CONFIGS.items():
            if find_first_file([self.root], [name]):
                return program
        return Program.RECIPE

    def _select_models(self, default_model: str) -> tuple[str, str]:
        """A model that the user names is used alone, unless it is the directory's speaker-adapted one."""
        override = self.options.acoustic_model
        adapted = self.find_model_file("final.mdl")
        if self.program is Program.ONLINE_GMM:
            with contextlib.suppress(KaldilatError):
                adapted = self.resolve_option("model") or adapted
        if override and not _is_same_file(override, adapted):
            return override, ""
        independent = self._select_independent_model(default_model)
        if adapted and not _is_same_file(independent, adapted):
            return independent, adapted
        return override or independent, ""

    def _select_independent_model(self, default_model: str) -> str:
        if self.program is Program.ONLINE_GMM:
            return (
                self.resolve_option("online_alignment_model")
                or self.resolve_option("model")
                or self.find_model_file(*reversed(_MODEL_NAMES))
            )
        if self.is_vosk_v2 or not (alignment_model := self.find_model_file("final.alimdl")):
            return default_model
        try:
            return default_model if read_file(default_model, contains_network) else alignment_model
        except FormatError:
            return alignment_model


def glob_files(directory: str, *patterns: str) -> list[str]:
    names = (name for pattern in patterns for name in sorted(glob.glob(pattern, root_dir=directory)))
    return [os.path.join(directory, name) for name in names]


def _is_same_file(first: str, second: str) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and os.path.samefile(first, second)


def _check_directory(directory: str) -> None:
    if not os.path.isdir(directory):
        is_archive = directory.endswith((".zip", ".gz", ".tgz"))
        hint = "unpack it first" if is_archive else "name the model's directory"
        cause = f"is not a directory; {hint}" if os.path.exists(directory) else "does not exist"
        raise KaldilatError(f"the model {directory!r} {cause}")


def _find_configured_model(directory: str, acoustic_model: str | None) -> str:
    """Returns the model whose configs apply: `acoustic_model` if it has any, or else that of `directory`."""
    if not acoustic_model:
        return _find_model(directory)
    parent = os.path.abspath(os.path.dirname(acoustic_model))
    has_configs = glob_files(parent, *_MODEL_DIR_PATTERNS) and not os.path.isdir(os.path.join(parent, "am"))
    if not (has_configs or os.path.basename(parent) == "am"):
        with contextlib.suppress(KaldilatError):
            return _find_model(directory)
    return acoustic_model


def _find_model(directory: str) -> str:
    bases = [directory]
    if find_first_file([directory], GRAPH_NAMES):
        bases += [_get_parent(directory), _get_parent(os.path.realpath(directory))]
    for base in bases:
        candidates = [base, os.path.join(base, "am")]
        # Vosk tests for its second layout first.
        if find_first_file([base], [_VOSK_CONFIG[0]]):
            candidates.reverse()
        if model := find_first_file(candidates, _MODEL_NAMES):
            return model
    nested = glob_files(directory, "*/final.mdl", "*/am/final.mdl", "exp/*/final.mdl")
    hint = f"is the model {os.path.dirname(nested[0]).removesuffix('/am')!r}? Or else " if nested else ""
    raise KaldilatError(
        f"found no final.mdl for {directory!r}; {hint}name the file with {format_parameter('acoustic_model')}"
    )


def _find_graph(path: str) -> str:
    if os.path.isfile(path):
        return path
    if graph := find_first_file([path], GRAPH_NAMES):
        return graph
    graphs = list(filter(None, (find_first_file([name], GRAPH_NAMES) for name in glob_files(path, "graph*"))))
    if len(graphs) > 1:
        directories = ", ".join(os.path.dirname(graph) for graph in graphs)
        raise KaldilatError(
            f"there are several graphs ({directories}); choose one with {format_parameter('graph')}"
        )
    if not graphs:
        raise KaldilatError(
            f"found no HCLG.fst or HCLr.fst in {path!r}; name the graph's directory with "
            f"{format_parameter('graph')}"
        )
    return graphs[0]


def _get_parent(directory: str) -> str:
    """Returns the lexical parent, since a graph directory is often a symbolic link to another model's."""
    return os.path.normpath(os.path.join(directory, ".."))
