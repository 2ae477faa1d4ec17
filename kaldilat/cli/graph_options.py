"""The options that the commands and the tool which build graphs share."""

from kaldilat.cli.options import Declarations, option
from kaldilat.fst.options import MAX_SCALE

NONTERMINAL_OFFSET = option(
    "nonterm-phones-offset", -1, "The id of #nonterm_bos in phones.txt, for a grammar with nonterminals."
)


def declare_transition_scale(default: float) -> Declarations:
    text = "The scale of the transitions other than self-loops."
    return option("transition-scale", default, text, minimum=0, maximum=MAX_SCALE)


TRANSITION_SCALE = declare_transition_scale(1.0)


def declare_self_loop_scale(default: float | None, remark: str = "") -> Declarations:
    text = f"The scale of the probabilities of self-loops and of leaving them{remark}."
    return option("self-loop-scale", default, text, kind=float, minimum=0, maximum=MAX_SCALE)
