"""Loads a Hugging Face CTC model, and computes logits from samples."""

import bisect
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch
lazy import transformers

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.ctc.tokens import SENTENCEPIECE_SPACE, Tokens, is_special
from kaldilat.loaders.hugging_face import guard_model_loading, require_neural_extra, summarize_error

# Their difference is an integer number of frames at every common frame rate.
PROBE_SECONDS = (0.24, 0.72)
# The probes are lengthened by these factors until the network accepts them.
PROBE_FACTORS = (1, 2, 4, 8)
TOKENIZER_FILES = ("vocab.json", "tokenizer.json")


class CtcNetwork:
    """The model `name` with its feature extractor and tokens. Thread-safe."""

    def __init__(self, name: str, blank: str) -> None:
        require_neural_extra(f"{name!r} is no Kaldi model or list of tokens, and a Hugging Face model")
        # These warn about the variance of a single frame. `catch_warnings` would not be thread-safe.
        warnings.filterwarnings(
            "ignore", category=RuntimeWarning, module=r"transformers\..*feature_extraction"
        )
        with guard_model_loading(name, "a CTC model"):
            self._model, loading_info = transformers.AutoModelForCTC.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            # Only training uses the masks' embedding, so most checkpoints lack it.
            if untrained := sorted(
                key for key in loading_info["missing_keys"] if "masked_spec_embed" not in key
            ):
                raise KaldilatError(
                    f"{name!r} has no weights for {untrained[0]}; it was not fine-tuned for CTC"
                )
            tokenizer = _load_tokenizer(name)
            self._feature_extractor = transformers.AutoFeatureExtractor.from_pretrained(
                name, trust_remote_code=False
            )
            self.sample_rate = int(self._feature_extractor.sampling_rate)
            factor, short_logits = self._run_first_probe()
            self._probe_length = round(factor * PROBE_SECONDS[0] * self.sample_rate)
            long_logits = self._run_on_silence(round(factor * PROBE_SECONDS[1] * self.sample_rate))
            seconds = factor * (PROBE_SECONDS[1] - PROBE_SECONDS[0])
            self.frame_shift = round(seconds / (len(long_logits) - len(short_logits)), 6)
            self.tokens = _create_tokens(tokenizer, self._model.config, long_logits, blank)

    def compute_logits(self, samples: Any) -> Any:
        """Raises `LatticeError` if the network fails on `samples`, so that other recordings are decoded."""
        try:
            return self._run_network(samples)
        except LatticeError:
            if len(samples) >= self._probe_length or len(samples) >= self._min_length:
                raise
            raise LatticeError(
                f"it lasts {len(samples) / self.sample_rate:.3g} seconds, and the model needs at least "
                f"{self._min_length / self.sample_rate:.3g}"
            ) from None

    @cached_property
    def _min_length(self) -> int:
        """The fewest samples that the feature extractor and the convolutions accept."""

        def accepts_length(sample_count: int) -> bool:
            try:
                self._run_on_silence(sample_count)
            except LatticeError:
                return False
            return True

        return bisect.bisect_left(range(self._probe_length), True, key=accepts_length)

    def _run_first_probe(self) -> tuple[int, Any]:
        for factor in PROBE_FACTORS:
            try:
                return factor, self._run_on_silence(round(factor * PROBE_SECONDS[0] * self.sample_rate))
            except LatticeError as error:
                cause = str(error)
        # `guard_model_loading` adds the model's name to any error that is not a `KaldilatError`.
        raise RuntimeError(cause)

    def _run_on_silence(self, sample_count: int) -> Any:
        return self._run_network(np.zeros(sample_count, np.float32))

    def _run_network(self, samples: Any) -> Any:
        try:
            with np.errstate(all="ignore"):
                inputs = self._feature_extractor(samples, sampling_rate=self.sample_rate, return_tensors="pt")
            with torch.inference_mode():
                logits = self._model(**inputs).logits[0].numpy()
        # torch and the feature extractors share no base class of errors.
        except Exception as error:
            cause = summarize_error(error)
            raise LatticeError(f"the network failed on {len(samples)} samples: {cause}") from None
        if not (len(logits) and np.isfinite(logits.max())):
            raise LatticeError(f"the network returned no finite scores for {len(samples)} samples")
        return logits


def _load_tokenizer(name: str) -> Any:
    """Loads the tokenizer. Without its files, it either fails to load or has only special tokens."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if set(tokenizer.get_vocab()) - {*tokenizer.all_special_tokens, SENTENCEPIECE_SPACE}:
            return tokenizer
    except (TypeError, ValueError, OSError) as error:
        if not Path(name).is_dir() or any(Path(name, file).is_file() for file in TOKENIZER_FILES):
            cause = summarize_error(error)
            raise KaldilatError(f"the tokenizer of {name!r} cannot be loaded: {cause}") from None
    raise KaldilatError(
        f"{name!r} has no tokenizer, expected {' or '.join(TOKENIZER_FILES)}; "
        "save the training run's processor there with save_pretrained"
    )


def _create_tokens(tokenizer: Any, config: Any, silence_logits: Any, blank: str) -> Tokens:
    name_by_column = {column: name for name, column in tokenizer.get_vocab().items()}
    names = [name_by_column.get(column, f"<unused{column}>") for column in range(silence_logits.shape[1])]
    special_columns = {column for column, token in tokenizer.added_tokens_decoder.items() if token.special}
    special_columns.update(tokenizer.all_special_ids)
    # After loading, the attribute `word_delimiter_token` can have its default value instead of the saved one.
    delimiter = tokenizer.special_tokens_map.get("word_delimiter_token")
    for column, name in enumerate(names):
        if name == delimiter:
            names[column] = " "
        elif column in special_columns and name not in (blank, "|") and not is_special(name):
            names[column] = f"<{name}>"
    blank_column = _select_blank_column(tokenizer, config, names, silence_logits)
    return Tokens(names, blank or ("" if blank_column is None else names[blank_column]))


def _select_blank_column(tokenizer: Any, config: Any, names: list[str], silence_logits: Any) -> int | None:
    """Returns the config's `blank_token_id` or else its `pad_token_id`, as the CTC loss does.

    A converted model can have the default id 0 there, while transformers decodes with the tokenizer's
    padding token. So a token with text is the blank only if it has the highest score in silence.
    """
    column: int | None = getattr(config, "blank_token_id", None)
    if column is None:
        column = config.pad_token_id
    candidates = [index for index in (column, tokenizer.pad_token_id) if index in range(len(names))]
    if not candidates:
        return None
    is_plausible = is_special(names[candidates[0]]) or silence_logits.mean(axis=0).argmax() == candidates[0]
    return candidates[0 if is_plausible else -1]
