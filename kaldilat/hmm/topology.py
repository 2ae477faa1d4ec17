"""The HMM of each phone."""

from kaldilat.core.stdlib import NamedTuple

NO_PDF_CLASS = -1


class HmmState(NamedTuple):
    forward_pdf_class: int
    self_loop_pdf_class: int
    transitions: list[tuple[int, float]]  # destination and probability


# A phone's last state is final, and emits nothing.
type Topology = dict[int, list[HmmState]]


def is_chain_topology(topology: Topology) -> bool:
    """Returns whether a state has distinct forward and self-loop pdf-classes, as in chain models."""
    states = (state for phone in topology.values() for state in phone)
    return any(state.forward_pdf_class != state.self_loop_pdf_class for state in states)
