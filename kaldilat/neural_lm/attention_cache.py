"""Runs a transformer on a tree of token sequences, keeping keys and values for a fixed number of tokens.

The model's own cache holds complete rows of equal length, so branching would copy it at every step. Instead a
custom attention function writes each token's keys and values to one slot, and reads its ancestors' slots.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import transformers

from kaldilat.algorithms.rescoring.token_tree import TokenIds

ATTENTION_NAME = "kaldilat_tree"
MAX_NEW_TOKENS = 384
# Neighbouring tokens share most ancestors, so this many attend together to the union of theirs.
BLOCK_TOKENS = 32


class _Entry(NamedTuple):
    serial: int  # never reused, so that the children of an evicted token match no other token
    slot: int


class _Block(NamedTuple):
    tokens: slice
    slots: Any
    mask: Any


class AttentionCache:
    """An LRU cache of keys and values. No sequence may be longer than half of `max_tokens`."""

    def __init__(self, network: Any, max_tokens: int) -> None:
        transformers.AttentionInterface.register(ATTENTION_NAME, _dispatch_attention)
        network.set_attn_implementation(ATTENTION_NAME)
        self._network, self._max_tokens = network, max_tokens
        self._serials = itertools.count(1)
        self._entries: collections.OrderedDict[tuple[int, int], _Entry] = collections.OrderedDict()
        self._layers: dict[Any, list[Any]] = {}  # the keys and the values
        self._new_slots: Any = None
        self._blocks: list[_Block] = []

    def compute_logits(self, sequences: Sequence[TokenIds]) -> Iterator[Any]:
        """Yields the logits after each of the distinct `sequences`, in blocks of rows."""
        inputs: dict[int, tuple[int, list[int]]] = {}  # by slot, a token and the slots that it attends to
        last_slots: list[int] = []
        used_slots: set[int] = set()
        try:
            for sequence in sequences:
                if len(inputs) >= MAX_NEW_TOKENS or len(used_slots) + len(sequence) > self._max_tokens:
                    yield self._run_network(inputs, last_slots)
                    inputs, last_slots, used_slots = {}, [], set()
                slots = self._assign_slots(sequence, inputs)
                used_slots.update(slots)
                last_slots.append(slots[-1])
            yield self._run_network(inputs, last_slots)
        except BaseException:
            # Some slots were assigned and never filled.
            self._entries.clear()
            raise

    def is_used(self) -> bool:
        """Returns False if the architecture has never called the registered attention function."""
        return bool(self._layers)

    def compute_attention(self, layer: Any, query: Any, key: Any, value: Any, scaling: float | None) -> Any:
        """Maps tensors of shape (1, heads, tokens, size) to one of shape (1, tokens, heads, size)."""
        if layer not in self._layers:
            self._layers[layer] = [new.new_empty(self._max_tokens, *new.shape[1::2]) for new in (key, value)]
        for cached, new in zip(self._layers[layer], (key, value), strict=True):
            cached.index_copy_(0, self._new_slots, new[0].transpose(0, 1))
        outputs = []
        for block in self._blocks:
            keys, values = (
                cached.index_select(0, block.slots).transpose(0, 1)[None] for cached in self._layers[layer]
            )
            output = torch.nn.functional.scaled_dot_product_attention(
                query[:, :, block.tokens], keys, values, block.mask, scale=scaling, enable_gqa=True
            )
            outputs.append(output.transpose(1, 2))
        return torch.cat(outputs, dim=1)

    def _assign_slots(self, sequence: TokenIds, inputs: dict[int, tuple[int, list[int]]]) -> list[int]:
        """Returns the slots of `sequence`, and adds its last token and every uncached one to `inputs`."""
        slots: list[int] = []
        serial = 0
        for token in sequence:
            entry = self._entries.get((serial, token))
            is_new = entry is None
            if entry is None:
                is_full = len(self._entries) == self._max_tokens
                slot = self._entries.popitem(last=False)[1].slot if is_full else len(self._entries)
                entry = self._entries[serial, token] = _Entry(next(self._serials), slot)
            self._entries.move_to_end((serial, token))
            serial = entry.serial
            slots.append(entry.slot)
            if is_new or len(slots) == len(sequence):
                inputs[entry.slot] = (token, slots.copy())
        return slots

    def _run_network(self, inputs: dict[int, tuple[int, list[int]]], last_slots: list[int]) -> Any:
        device = self._network.device
        tokens, ancestors = zip(*inputs.values(), strict=True)
        self._new_slots = torch.tensor(list(inputs), device=device)
        self._blocks = []
        for first in range(0, len(tokens), BLOCK_TOKENS):
            rows = slice(first, first + BLOCK_TOKENS)
            visible = torch.zeros(len(ancestors[rows]), self._max_tokens, dtype=torch.bool)
            for row, slots in zip(visible, ancestors[rows], strict=True):
                row[slots] = True
            union = visible.any(dim=0).nonzero()[:, 0]
            self._blocks.append(_Block(rows, union.to(device), visible[:, union].to(device)))
        row_by_slot = {slot: row for row, slot in enumerate(inputs)}
        return self._network(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([[len(slots) - 1 for slots in ancestors]], device=device),
            logits_to_keep=torch.tensor([row_by_slot[slot] for slot in last_slots], device=device),
            use_cache=False,
            attention_cache=self,
        ).logits[0]


def _dispatch_attention(
    layer: Any, query: Any, key: Any, value: Any, _mask: Any, **options: Any
) -> tuple[Any, None]:
    if options.get("softcap") or options.get("s_aux") is not None:
        raise NotImplementedError("capped scores and attention sinks")
    return options["attention_cache"].compute_attention(
        layer, query, key, value, options.get("scaling")
    ), None
