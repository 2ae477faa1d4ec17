"""Locates and loads a model's i-vector extractor."""

import os
lazy import hashlib

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.features.extraction import Lda
from kaldilat.features.ivectors import IvectorExtractor, IvectorSettings
from kaldilat.formats.config import Config
from kaldilat.formats.ivector import read_cmvn_stats, read_subspace, read_transform, read_ubm
from kaldilat.formats.model_configs import IVECTORS, ONLINE_CMVN, SPLICE
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.model_dir.layout import Layout, ModelFiles, Program, glob_files
from kaldilat.recipe.model_dir.normalization import build_cmvn
from kaldilat.recipe.settings import load_file
from kaldilat.runtime.reporter import format_parameter

# The value that Vosk and prepare_online_decoding.sh set. Kaldi's programs have no limit by default.
MAX_COUNT = 100.0

# The option that names each file of an extractor, and the file's names in an extractor's directory.
_FILE_NAMES = {
    "ivector_extractor": ["final.ie"],
    "diag_ubm": ["final.dubm"],
    "lda_matrix": ["final.mat"],
    "global_cmvn_stats": ["global_cmvn.stats"],
    "cmvn_config": ["online_cmvn.conf"],
    "splice_config": ["splice_opts", "splice.conf"],
}


def find_extractor_config(layout: Layout) -> Config:
    """Returns every option of `IVECTORS`, with resolved paths."""
    override = layout.options.ivector_extractor
    if not override and (path := layout.resolve_option("ivector_extraction_config")):
        config = layout.read_config(IVECTORS, path)
        files = {option: layout.resolve_option(option, config, path) for option in _FILE_NAMES}
        check_extractor_config(config, path)
        return config | files
    directory = override or _find_extractor_directory(layout)
    vosk_directory = os.path.realpath(os.path.join(layout.root, "ivector"))
    # Vosk reads splice.conf and no flag. Kaldi's scripts read splice_opts and the flag.
    is_vosk = layout.program is Program.VOSK and os.path.realpath(directory) == vosk_directory
    files = {
        option: find_first_file([directory], names[::-1] if is_vosk else names)
        for option, names in _FILE_NAMES.items()
    }
    if missing := [option for option, file in files.items() if not file]:
        raise KaldilatError(
            f"{directory!r} has no {' or '.join(_FILE_NAMES[missing[0]])}; "
            f"name an extractor's directory with {format_parameter('ivector_extractor')}"
        )
    flag_file = (
        "" if is_vosk else layout.record_file(find_first_file([directory], ["online_cmvn_iextractor"]))
    )
    overrides = {"max_count": MAX_COUNT, "online_cmvn_iextractor": bool(flag_file)}
    return IVECTORS.get_defaults() | files | overrides


def check_extractor_config(config: Config, path: str) -> None:
    """Raises a FormatError unless `config`, which was read from `path`, names every file of an extractor."""
    if missing := [option for option in _FILE_NAMES if not config[option]]:
        raise FormatError(f"{path!r} does not set --{missing[0].replace('_', '-')}")


def load_extractor(files: ModelFiles, config: Config) -> IvectorExtractor:
    """Loads the extractor of `config`, which holds every option of `IVECTORS`."""
    subspace = files.parse_file(config["ivector_extractor"], read_subspace)
    ubm = files.parse_file(config["diag_ubm"], read_ubm)
    matrix = files.parse_file(config["lda_matrix"], read_transform)
    lda = Lda(matrix, **files.read_config(SPLICE, config["splice_config"]))
    stats = files.parse_file(config["global_cmvn_stats"], read_cmvn_stats)
    cmvn_file = config["cmvn_config"]
    cmvn = build_cmvn(files.read_config(ONLINE_CMVN, cmvn_file), cmvn_file, stats.shape[1] - 1, stats)
    settings = IvectorSettings(*(config[name] for name in IvectorSettings._fields))
    try:
        return IvectorExtractor(subspace, ubm, lda, cmvn, settings)
    except FormatError as error:
        raise error.with_context(f"the files of {config['ivector_extractor']!r} are incompatible") from None


def _find_extractor_directory(layout: Layout) -> str:
    """Returns the extractor's directory. The model's final.ie.id selects among those of a recipe."""
    names = ["ivector/final.ie", "ivector_extractor/final.ie", "extractor/final.ie", "final.ie"]
    if bundled_file := find_first_file([layout.root, layout.model_dir], names):
        return os.path.dirname(bundled_file)
    recipe = layout.find_recipe()
    candidates = glob_files(recipe, "exp*/*/final.ie", "exp*/*/*/final.ie") if recipe else []
    if id_file := layout.find_model_file("final.ie.id"):
        expected_id = load_file(id_file).strip()
        candidates.sort(key=lambda path: not os.path.isfile(f"{path}.id"))
        match = next((path for path in candidates if _get_extractor_id(path) == expected_id), None)
        candidates = [match] if match else []
    if len(candidates) != 1:
        paths = ", ".join(candidates)
        cause = f"several extractors are candidates ({paths})" if paths else "its extractor was not found"
        raise KaldilatError(
            f"{layout.model_file!r} takes i-vectors, but {cause}; "
            f"name the directory of final.ie with {format_parameter('ivector_extractor')}"
        )
    return os.path.normpath(os.path.dirname(candidates[0]))


def _get_extractor_id(path: str) -> bytes:
    """Returns final.ie.id, or else the MD5 of final.ie, as steps/nnet2/get_ivector_id.sh does."""
    if os.path.isfile(f"{path}.id"):
        return load_file(f"{path}.id").strip()
    return hashlib.md5(load_file(path), usedforsecurity=False).hexdigest().encode()
