"""Collapses an affine component into an affine or fixed-scale one that reads only it, where Kaldi would.

This saves a matrix product, as after an LDA layer. It also changes the result: a `Scale` between the two
moves below the earlier component, whose bias then goes unscaled. Kaldi's decoders give that result.
"""

from typing import NamedTuple

import numpy as np

from kaldilat.formats.nnet3.expressions import Expression
from kaldilat.formats.nnet3.fields import Fields
from kaldilat.nnet3.layers import Matrix

TRAINED_AFFINE = ("AffineComponent", "NaturalGradientAffineComponent")


class ComponentNode(NamedTuple):
    input: Expression
    fields: Fields


def collapse_components(nodes: dict[str, ComponentNode]) -> None:
    """Collapses `nodes` in place. The earlier node of a pair is kept for its other readers."""
    for name, (expression, fields) in nodes.items():
        if fields.kind not in (*TRAINED_AFFINE, "FixedScaleComponent"):
            continue
        parts = expression.arguments if expression.word == "Append" else [expression]
        source, *others = {_get_source_node(part) for part in parts}
        if others or source == name or source not in nodes:
            continue
        if merged := _merge_components(nodes[source].fields, fields, len(parts)):
            nodes[name] = ComponentNode(_substitute_node(expression, source, nodes[source].input), merged)


def _get_source_node(part: Expression) -> str:
    """Returns the node that `part` reads if it only offsets and scales it, or else an empty string."""
    while part.word in ("Offset", "Scale") and part.arguments:
        part = part.arguments[1 if part.word == "Scale" else 0]
    return "" if part.arguments else part.word


def _substitute_node(expression: Expression, name: str, value: Expression) -> Expression:
    word, arguments = expression
    if not arguments:
        return value if word == name else expression
    return Expression(word, [_substitute_node(argument, name, value) for argument in arguments])


def _merge_components(first: Fields, second: Fields, num_parts: int) -> Fields | None:
    is_scale = second.kind == "FixedScaleComponent"
    if first.kind not in TRAINED_AFFINE and (is_scale or first.kind != "FixedAffineComponent"):
        return None
    weights, bias = _get_affine_parameters(first)
    if is_scale:
        factors = second.get_vector("<Scales>")
        matches = num_parts == 1 and len(factors) == len(weights)
        return first.copy_with_parameters(factors[:, None] * weights, factors * bias) if matches else None
    outer, outer_bias = _get_affine_parameters(second)
    # A component that reduces the dimension is faster to compute separately.
    if weights.shape[1] > len(weights) or outer.shape[1] != num_parts * len(weights):
        return None
    product = (outer.reshape(-1, len(weights)) @ weights).reshape(len(outer), -1)
    return second.copy_with_parameters(product, outer @ np.tile(bias, num_parts) + outer_bias)


def _get_affine_parameters(fields: Fields) -> tuple[Matrix, Matrix]:
    weights = fields.get_matrix("<LinearParams>")
    return weights, fields.get_vector("<BiasParams>", len(weights))
