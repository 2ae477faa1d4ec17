"""The language models whose costs a directory's lattices hold, as kaldilat.conf records them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.weighting import is_number
from kaldilat.recipe.settings import SETTINGS_FILE, resolve_path
from kaldilat.tables.digest import compute_file_digest
from kaldilat.tables.specifiers import parse_rspecifier


class AppliedModel(NamedTuple):
    """The lattices hold `share` times its costs. `words_path` is the table of its ids, if one was named.

    A digest is empty if it is unknown. `matches_by_word` selects `match_by_word` over `match_by_table`.
    """

    name: str
    share: float = 1
    digest: str = ""
    words_path: str = ""
    words_digest: str = ""
    matches_by_word: bool = False


def read_applied_models(directory: DecodeDir) -> list[AppliedModel]:
    settings = directory.settings
    models: list[AppliedModel] = []
    while name := settings.get(key := _get_key(len(models))):
        if not is_number(share := settings.get(f"{key}-share", "1")):
            path = os.path.join(directory.path, SETTINGS_FILE)
            raise FormatError(f"{path!r}: --{key}-share should be one number, not {share!r}")
        models.append(
            AppliedModel(
                name,
                float(share),
                settings.get(f"{key}-sha256", ""),
                settings.get(f"{key}-words", ""),
                settings.get(f"{key}-words-sha256", ""),
                settings.get(f"{key}-case") == "word",
            )
        )
    return models


def add_applied_model(old_models: Sequence[AppliedModel], new: AppliedModel) -> list[AppliedModel]:
    """Returns the models after interpolation with `new`, which scales every old share by the same factor."""
    return [new, *(old._replace(share=old.share * (1 - new.share)) for old in old_models if new.share != 1)]


def encode_applied_models(models: Sequence[AppliedModel]) -> dict[str, str]:
    """Returns the settings for `models`. Missing digests are computed for the names that are files."""
    settings: dict[str, str] = {}
    for index, model in enumerate(models):
        key = _get_key(index)
        settings |= {
            key: resolve_path(model.name),
            f"{key}-share": f"{model.share:.9g}",
            f"{key}-sha256": model.digest or compute_digest_if_file(model.name),
            f"{key}-words": resolve_path(model.words_path),
            f"{key}-words-sha256": model.words_digest or compute_digest_if_file(model.words_path),
            f"{key}-case": "word" * model.matches_by_word,
        }
    return {key: value for key, value in settings.items() if value}


def predates_settings(directory: DecodeDir, model_paths: Sequence[str]) -> bool:
    """Whether the archives and `model_paths` were last written before kaldilat.conf was.

    The ctime of a model also changes when an older file is moved to its path.
    """
    if not (directory.settings and directory.archives.are_files):
        return False
    archives = (parse_rspecifier(rspecifier).filename for rspecifier in directory.archives.rspecifiers)
    link_times = (os.lstat(path).st_ctime for path in model_paths)
    times = [*map(os.path.getmtime, archives), *map(os.path.getctime, model_paths), *link_times]
    return max(times) <= os.path.getmtime(os.path.join(directory.path, SETTINGS_FILE))


def is_regular_file(name: str) -> bool:
    """False for a command, which the settings of a directory from elsewhere must not be able to run."""
    return not name.endswith("|") and os.path.isfile(name)


def compute_digest_if_file(name: str) -> str:
    return compute_file_digest(name) if is_regular_file(name) else ""


def _get_key(index: int) -> str:
    return f"lm{index + 1}" if index else "lm"
