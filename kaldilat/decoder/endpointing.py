"""Kaldi's five rules that end an utterance of a stream, and their test."""

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple


class EndpointRule(NamedTuple):
    """Matches if all four conditions hold. Durations are in seconds."""

    must_contain_nonsilence: bool = True
    min_trailing_silence: float = 1.0
    max_relative_cost: float = math.inf
    min_utterance_length: float = 0.0


class EndpointRules(NamedTuple):
    """An utterance ends when any rule matches. The names and defaults are those of Kaldi's options."""

    rule1: EndpointRule = EndpointRule(must_contain_nonsilence=False, min_trailing_silence=5.0)
    rule2: EndpointRule = EndpointRule(min_trailing_silence=0.5, max_relative_cost=2.0)
    rule3: EndpointRule = EndpointRule(min_trailing_silence=1.0, max_relative_cost=8.0)
    rule4: EndpointRule = EndpointRule(min_trailing_silence=2.0)
    rule5: EndpointRule = EndpointRule(
        must_contain_nonsilence=False, min_trailing_silence=0.0, min_utterance_length=20.0
    )


def build_endpoint_rules(config: Mapping[str, Any]) -> EndpointRules:
    """Overrides the defaults with the keys of `config` such as `endpoint.rule2.min_trailing_silence`."""
    rules = []
    for name, rule in EndpointRules()._asdict().items():
        values = {field: config.get(f"endpoint.{name}.{field}") for field in EndpointRule._fields}
        overrides: dict[str, Any] = {field: value for field, value in values.items() if value is not None}
        rules.append(rule._replace(**overrides))
    return EndpointRules(*rules)


def is_endpoint(
    rules: EndpointRules, num_frames: int, num_silence_frames: int, frame_shift: float, relative_cost: float
) -> bool:
    """Tests a best path of `num_frames` frames of `frame_shift` seconds that ends in `num_silence_frames`."""
    # A frame shift such as 0.03 is inexact, so a duration that equals a limit could fall just below it.
    frame_shift *= 1 + 1e-6
    return num_frames > 0 and any(
        (num_frames > num_silence_frames or not rule.must_contain_nonsilence)
        and num_silence_frames * frame_shift >= rule.min_trailing_silence
        and relative_cost <= rule.max_relative_cost
        and num_frames * frame_shift >= rule.min_utterance_length
        for rule in rules
    )


def count_trailing_silence(alignment: Sequence[int], silence_ids: Container[int]) -> int:
    """Returns the number of frames at the end of `alignment` whose transition-id is in `silence_ids`."""
    for count, transition_id in enumerate(reversed(alignment)):
        if transition_id not in silence_ids:
            return count
    return len(alignment)
