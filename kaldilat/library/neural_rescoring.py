"""Rescores a stream of lattices with a transformer or a user-defined autoregressive model."""

import itertools
import os
from collections.abc import Iterable, Iterator

from kaldilat.core.errors import KaldilatError
from kaldilat.library.checks import check_beam, check_float, check_int, check_type, make_type_error
from kaldilat.library.filenames import FileName
from kaldilat.library.language_model import LanguageModel
from kaldilat.library.lattice import Lattice
from kaldilat.library.symbols import require_table
from kaldilat.library.writing import check_lattice_entries
from kaldilat.loaders import transformer
from kaldilat.neural_lm.options import MAX_TOKENS, MIN_TOKENS, NeuralSearchOptions
from kaldilat.neural_lm.protocol import LeftToRightModel
from kaldilat.runtime.reporter import warn
lazy from kaldilat.neural_lm.rescoring import rescore_stream

DEFAULTS = NeuralSearchOptions()


class Transformer(transformer.Transformer):
    """A causal Hugging Face model; `name` is its directory or hub name. Requires the `neural` extra.

    `device` is passed to torch. The key-value cache holds `max_tokens` tokens, and is not thread-safe.
    """

    def __init__(self, name: FileName, *, device: str = "cpu", max_tokens: int = MAX_TOKENS) -> None:
        super().__init__(
            check_type("name", os.fspath(name) if isinstance(name, os.PathLike) else name, str),
            check_type("device", device, str),
            check_int("max_tokens", max_tokens, minimum=MIN_TOKENS),
        )


def rescore_neural(
    lattices: Iterable[tuple[str, Lattice]],
    model: LeftToRightModel,
    *,
    old_lm: LanguageModel,
    weight: float = DEFAULTS.lm_scale,
    acoustic_scale: float | None = None,
    beam: float = DEFAULTS.beam,
    max_hypotheses: int = DEFAULTS.max_hypotheses,
) -> Iterator[tuple[str, Lattice]]:
    """Yields each key with its rescored lattice, like `lattice-lmrescore-transformer`.

    `weight` times the cost of `model` is added to the graph cost, and `weight` times that of `old_lm` is
    subtracted. All paths are kept, and the best path's cost is exact. A lattice without a complete path
    becomes empty, with a warning.
    """
    entries = check_lattice_entries("lattices", lattices)
    if not isinstance(model, LeftToRightModel):
        raise make_type_error("model", "a kaldilat.Transformer or another kaldilat.LeftToRightModel", model)
    check_type("old_lm", old_lm, LanguageModel)
    options = NeuralSearchOptions(
        lm_scale=check_float("weight", weight, minimum=0),
        beam=check_beam("beam", beam),
        max_hypotheses=check_int("max_hypotheses", max_hypotheses, minimum=1),
    )
    if acoustic_scale is not None:
        check_float("acoustic_scale", acoustic_scale)
    return _rescore_entries(entries, model, old_lm, options, acoustic_scale)


def _rescore_entries(
    entries: Iterable[tuple[str, Lattice]],
    model: LeftToRightModel,
    old_lm: LanguageModel,
    options: NeuralSearchOptions,
    acoustic_scale: float | None,
) -> Iterator[tuple[str, Lattice]]:
    """Rescores consecutive lattices with the same symbol table and acoustic scale as one stream."""
    groups = itertools.groupby(
        entries,
        lambda entry: (entry[1].symbols or old_lm.symbols, entry[1]._get_scales(acoustic_scale).acoustic),
    )
    for (symbols, scale), group in groups:
        table = require_table(symbols, "rescore_neural")
        for (key, lattice), scored in rescore_stream(
            ((entry, entry[1]._core) for entry in group),
            old_lm._get_model(table),
            table._table.symbols,
            model,
            options._replace(acoustic_scale=scale),
        ):
            try:
                rescored, warning = scored.compute_lattice(options.lm_scale)
            except KaldilatError as error:
                raise error.with_context(f"utterance {key}") from None
            if warning:
                warn(warning, key)
            yield key, lattice._derive(rescored)
