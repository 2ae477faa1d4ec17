"""A causal Hugging Face model as a `LeftToRightModel`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

lazy import torch
lazy import transformers

from kaldilat.algorithms.rescoring.token_tree import TokenIds
from kaldilat.core.errors import KaldilatError
from kaldilat.loaders.hugging_face import guard_model_loading, require_neural_extra, summarize_error
from kaldilat.neural_lm.options import MAX_TOKENS, MIN_TOKENS
from kaldilat.runtime.reporter import warn
lazy from kaldilat.neural_lm.attention_cache import AttentionCache

# The cache holds this many windows, so that the competing hypotheses of a long utterance all stay cached.
WINDOWS_PER_CACHE = 8
# Settings that limit how far back a model, or some of its layers, can look.
CONTEXT_SETTINGS = ("max_position_embeddings", "max_seq_len", "sliding_window", "attention_chunk_size")
MAX_UNCACHED_TOKENS = 512
TOLERANCE = 1e-3
# Relative to the effect of an earlier token. In a causal model a later token causes only rounding errors.
MAX_FUTURE_EFFECT = 0.01
# Some tokenizers treat the start of a text specially, so later words are tokenized after this.
ANCHOR = "a"


class Transformer:
    """`name` is a model's directory or its name on Hugging Face. Code that comes with a model is never run.

    Keys and values are kept for `max_tokens` tokens. `window` is the most tokens that one prediction sees.
    `is_cached` is false for an architecture whose prefixes must be recomputed, which is far slower.
    """

    def __init__(self, name: str, device: str = "cpu", max_tokens: int = MAX_TOKENS) -> None:
        if max_tokens < MIN_TOKENS:
            raise KaldilatError(f"max_tokens is {max_tokens}, expected at least {MIN_TOKENS}")
        require_neural_extra("rescoring with a transformer")
        self.name, self.max_tokens = name, max_tokens
        try:
            torch.zeros(1, device=device).item()
        # Each torch backend raises its own exception type if it is missing.
        except Exception as error:
            raise KaldilatError(f"torch cannot use the device {device!r}: {summarize_error(error)}") from None
        with guard_model_loading(name, "a causal language model"):
            self._network = _load_network(name).to(device)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._num_embeddings = self._network.get_input_embeddings().weight.shape[0]
            self._anchor = self._encode_text(ANCHOR)
            self._check_tokenizer()
            config = self._network.config.get_text_config()
            self._start_tokens = self._find_start_tokens(config)
            limits = (getattr(config, setting, None) or 0 for setting in CONTEXT_SETTINGS)
            self.window = min([max_tokens // WINDOWS_PER_CACHE, *(limit for limit in limits if limit > 1)])
            with torch.inference_mode():
                self._check_causality()
                self._compute_logits = self._select_logits_function()
        self.is_cached = self._compute_logits != self._compute_uncached_logits
        if not self.is_cached:
            warn(
                "rescoring will be slow: the attention of this architecture cannot be cached, "
                "so every prefix is recomputed"
            )

    def set_num_threads(self, count: int) -> None:
        """Sets the threads of torch, for the whole process."""
        torch.set_num_threads(count)

    def tokenize(self, text: str, is_first: bool) -> list[int]:
        if not is_first:
            tokens = self._encode_text(ANCHOR + text)
            if tokens[: len(self._anchor)] == self._anchor and len(tokens) > len(self._anchor):
                return tokens[len(self._anchor) :]
        return self._encode_text(text)

    def predict(self, prefixes: Sequence[TokenIds], candidates: Sequence[Sequence[int]]) -> list[list[float]]:
        indices_by_context: dict[TokenIds, list[int]] = {}
        for index, prefix in enumerate(prefixes):
            indices_by_context.setdefault(self._truncate_context(prefix), []).append(index)
        scores: list[list[float]] = [[] for _ in prefixes]
        with torch.inference_mode():
            rows = itertools.chain.from_iterable(self._compute_logits(list(indices_by_context)))
            for logits, indices in zip(rows, indices_by_context.values(), strict=True):
                log_probabilities = logits.log_softmax(dim=0)
                for index in indices:
                    scores[index] = log_probabilities[list(candidates[index])].tolist()
        return scores

    def __repr__(self) -> str:
        return f"<Transformer {self.name!r}>"

    def _truncate_context(self, prefix: TokenIds) -> TokenIds:
        """Returns the model's input. The window slides by half its length, as each move recomputes it all."""
        step = self.window // 2
        excess = max(0, len(prefix) + len(self._start_tokens) - self.window)
        return (*self._start_tokens, *prefix[-(-excess // step) * step :])

    def _encode_text(self, text: str) -> list[int]:
        # A word table that is not UTF-8 gives surrogates, which tokenizers refuse.
        text = text.encode(errors="replace").decode()
        tokens = list(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))
        if max(tokens, default=0) >= self._num_embeddings:
            raise KaldilatError(
                f"the tokenizer of {self.name!r} gives token id {max(tokens)} for {text!r}, "
                f"but the network has {self._num_embeddings} embeddings"
            )
        return tokens

    def _check_tokenizer(self) -> None:
        """Checks that text tokens have embeddings. Added tokens, such as Gemma 3's image token, need none."""
        if not self._anchor:
            raise ValueError("it has no tokenizer files")
        if len(self._tokenizer) <= self._num_embeddings:
            return
        text_ids = set(self._tokenizer.get_vocab().values()) - self._tokenizer.added_tokens_decoder.keys()
        if (max_id := max(text_ids, default=0)) >= self._num_embeddings:
            raise ValueError(
                f"its tokenizer has token id {max_id}, but its network has {self._num_embeddings} embeddings"
            )

    def _find_start_tokens(self, config: Any) -> TokenIds:
        """Returns what the tokenizer prepends to a text, or else a token that starts or separates texts.

        The ids in `config` may be class defaults, so they rank high only if they are special tokens.
        """
        tokenizer = self._tokenizer
        encoded = list(tokenizer.encode(ANCHOR, add_special_tokens=True))
        if self._anchor[0] in encoded and (prefix := encoded[: encoded.index(self._anchor[0])]):
            return tuple(prefix)
        config_bos, config_eos = (getattr(config, f"{role}_token_id", None) for role in ("bos", "eos"))
        candidates = [
            tokenizer.bos_token_id,
            config_bos if config_bos in tokenizer.added_tokens_decoder else None,
            tokenizer.eos_token_id,
            tokenizer.cls_token_id,
            config_bos,
            *(config_eos if isinstance(config_eos, list) else [config_eos]),
        ]
        for token in candidates:
            if token is not None and 0 <= token < self._num_embeddings:
                return (int(token),)
        raise ValueError("neither its tokenizer nor its config has a token that starts or ends a text")

    def _list_probe_tokens(self) -> list[int]:
        middle = min(len(self._tokenizer), self._num_embeddings) // 2
        return [self._anchor[0], middle, middle + 1]

    def _check_causality(self) -> None:
        """Checks that a later token changes no prediction, relative to the effect of an earlier token."""
        first, second, third = self._list_probe_tokens()
        base, past_changed, future_changed = (
            self._network(
                input_ids=torch.tensor([[*self._start_tokens, *tokens]], device=self._network.device),
                use_cache=False,
            )
            .logits[0, len(self._start_tokens) + 1]
            .log_softmax(dim=0)
            for tokens in ((second, first, second), (third, first, second), (second, first, third))
        )
        past_effect, future_effect = ((other - base).abs().max() for other in (past_changed, future_changed))
        if future_effect > MAX_FUTURE_EFFECT * past_effect:
            kind = "a masked" if _is_masked(self._network.config) else "a bidirectional"
            raise _make_direction_error(self.name, f"{kind} model, whose predictions depend on later tokens")

    def _select_logits_function(self) -> Callable[[Sequence[TokenIds]], Iterator[Any]]:
        """Selects the cache only if it agrees with an uncached forward pass on a small tree."""
        first, second, third = self._list_probe_tokens()
        steps: list[list[TokenIds]] = [
            [(*self._start_tokens, first)],
            [(*self._start_tokens, first, second), (*self._start_tokens, third, first)],
        ]
        expected = torch.cat([*self._compute_uncached_logits(steps[0] + steps[1])])
        default_attention = self._network.config._attn_implementation
        try:
            cache = AttentionCache(self._network, self.max_tokens)
            actual = torch.cat([block for step in steps for block in cache.compute_logits(step)])
            error = (actual.log_softmax(dim=1) - expected.log_softmax(dim=1)).abs().max()
            if cache.is_used() and error < TOLERANCE:
                return cache.compute_logits
        except TypeError, ValueError, RuntimeError, IndexError:
            pass  # the architecture has its own kind of attention, or none
        self._network.set_attn_implementation(default_attention)
        return self._compute_uncached_logits

    def _compute_uncached_logits(self, sequences: Sequence[TokenIds]) -> Iterator[Any]:
        max_length = max(map(len, sequences))
        batch_size = max(1, MAX_UNCACHED_TOKENS // max_length)
        for first in range(0, len(sequences), batch_size):
            rows = sequences[first : first + batch_size]
            # A causal model cannot see padding on the right.
            padded = [row + self._start_tokens[:1] * (max_length - len(row)) for row in rows]
            tokens = torch.tensor(padded, device=self._network.device)
            logits = self._network(input_ids=tokens, use_cache=False).logits
            yield logits[list(range(len(rows))), [len(row) - 1 for row in rows]]


def _load_network(name: str) -> Any:
    """Loads a causal LM. The decoder of an encoder-decoder model is causal but no LM, so it is rejected."""
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if getattr(config, "is_encoder_decoder", False):
        raise _make_direction_error(name, "an encoder-decoder model")
    try:
        network, loading_info = transformers.AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if loading_info["missing_keys"]:
            raise ValueError(f"it has no weights for {min(loading_info['missing_keys'])}")
    except ValueError, OSError:
        if _is_masked(config):
            raise _make_direction_error(name, "a masked model") from None
        raise
    return network.eval()


def _is_masked(config: Any) -> bool:
    """Only selects the wording of an error."""
    is_decoder = getattr(config, "is_decoder", False)
    return type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not is_decoder


def _make_direction_error(name: str, description: str) -> KaldilatError:
    return KaldilatError(
        f"{name!r} is {description}; rescoring needs one that predicts from left to right, "
        "such as openai-community/gpt2"
    )
