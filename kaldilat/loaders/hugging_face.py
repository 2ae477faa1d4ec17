"""Shared steps of loading a Hugging Face model: the optional imports, and one-line errors."""

import contextlib
import importlib
import os
from collections.abc import Iterator

lazy from transformers.utils import logging

from kaldilat.core.errors import KaldilatError

INSTALL_COMMAND = "pip install 'kaldilat[neural]'"


def require_neural_extra(purpose: str) -> None:
    """Imports torch and transformers, or raises an error whose subject is `purpose`."""
    try:
        for name in ("torch", "transformers"):
            importlib.import_module(name)
    except ImportError as error:
        raise KaldilatError(
            f"{purpose} needs torch and transformers ({error}); install them with: {INSTALL_COMMAND}"
        ) from None


def summarize_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextlib.contextmanager
def guard_model_loading(name: str, kind: str) -> Iterator[None]:
    """Silences `from_pretrained`, and reports any failure to load `name` as `kind` ("a CTC model")."""
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except KaldilatError, MemoryError:
        raise
    # Corrupt files raise whatever their parser does, and those libraries share no base class.
    except Exception as error:
        source = "the directory" if os.path.isdir(name) else "there is no such directory, and the model"
        raise KaldilatError(
            f"{source} {name!r} cannot be loaded as {kind}: {summarize_error(error)}"
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
