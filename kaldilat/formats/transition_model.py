"""The transition model at the head of every model file. Reading stops at its closing token."""

lazy import struct

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes
from kaldilat.formats.codec import BINARY_MARK
from kaldilat.formats.numbers import encode_tagged_ints, parse_ints
from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.source import Source
from kaldilat.hmm.topology import NO_PDF_CLASS, HmmState, Topology, is_chain_topology
from kaldilat.hmm.transition_model import TransitionModel
lazy from kaldilat.hmm.transition_tables import list_log_probs, list_transition_states


def read_transition_model(source: Source) -> TransitionModel:
    return parse_transition_model(ObjectReader(source))


def parse_transition_model(reader: ObjectReader) -> TransitionModel:
    reader.expect_token("<TransitionModel>")
    reader.expect_token("<Topology>")
    topology = _read_binary_topology(reader) if reader.binary else _read_text_topology(reader)
    token = reader.read_choice("<Triples>", "<Tuples>")
    width = 3 if token == "<Triples>" else 4
    rows = reader.read_ints(width * reader.read_count())
    reader.expect_token("</" + token[1:])
    reader.expect_token("<LogProbs>")
    log_probs = reader.read_vector()
    reader.expect_token("</LogProbs>")
    reader.expect_token("</TransitionModel>")
    # A triple's one pdf serves its self-loop too.
    states = zip(rows[0::width], rows[1::width], rows[2::width], rows[width - 1 :: width], strict=True)
    return TransitionModel(topology, states, log_probs)


def encode_transition_model(model: TransitionModel) -> bytes:
    """Returns a binary model file that ends after the transition model, as `copy-transition-model` writes."""
    has_self_loop_class = is_chain_topology(model.topology)
    name, width = (b"Tuples", 4) if has_self_loop_class else (b"Triples", 3)
    states, log_probs = list_transition_states(model), list_log_probs(model)
    rows = encode_tagged_ints([len(states), *(field for state in states for field in state[:width])])
    return b"".join(
        [
            BINARY_MARK + b"<TransitionModel> ",
            b"<Topology> %s</Topology> " % _encode_topology(model.topology, has_self_loop_class),
            b"<%s> %s</%s> " % (name, rows, name),
            b"<LogProbs> FV %s</LogProbs> " % _encode_array("f", log_probs),
            b"</TransitionModel> ",
        ]
    )


def _encode_topology(topology: Topology, has_self_loop_class: bool) -> bytes:
    index_by_entry: dict[bytes, int] = {}
    entry_of_phone = [-1] * (max(topology, default=0) + 1)
    for phone, states in sorted(topology.items()):
        entry = encode_tagged_ints([len(states)])
        for forward_class, self_loop_class, transitions in states:
            classes = [forward_class, self_loop_class] if has_self_loop_class else [forward_class]
            entry += encode_tagged_ints([*classes, len(transitions)])
            entry += b"".join(struct.pack("<bibf", 4, dest, 4, prob) for dest, prob in transitions)
        entry_of_phone[phone] = index_by_entry.setdefault(entry, len(index_by_entry))
    lists = _encode_array("i", sorted(topology)) + _encode_array("i", entry_of_phone)
    counts = encode_tagged_ints([-1] * has_self_loop_class + [len(index_by_entry)])
    return lists + counts + b"".join(index_by_entry)


def _encode_array(type_code: str, values: list[int] | list[float]) -> bytes:
    return struct.pack(f"<bi{len(values)}{type_code}", 4, len(values), *values)


def _read_binary_topology(reader: ObjectReader) -> Topology:
    phones, entry_of_phone = reader.read_int_list(), reader.read_int_list()
    num_entries = reader.read_int()
    has_self_loop_class = num_entries == -1
    if has_self_loop_class:
        num_entries = reader.read_count()
    entries = [
        [_read_binary_state(reader, has_self_loop_class) for _ in range(reader.read_count())]
        for _ in range(num_entries)
    ]
    reader.expect_token("</Topology>")
    for phone in phones:
        if not (0 < phone < len(entry_of_phone) and 0 <= entry_of_phone[phone] < len(entries)):
            raise FormatError(f"the topology has no entry for its phone {phone}")
    return {phone: entries[entry_of_phone[phone]] for phone in phones}


def _read_binary_state(reader: ObjectReader, has_self_loop_class: bool) -> HmmState:
    forward_class = reader.read_int()
    self_loop_class = reader.read_int() if has_self_loop_class else forward_class
    transitions = [(reader.read_int(), reader.read_float()) for _ in range(reader.read_count())]
    return HmmState(forward_class, self_loop_class, transitions)


def _read_text_topology(reader: ObjectReader) -> Topology:
    topology: Topology = {}
    while reader.read_choice("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        reader.expect_token("<ForPhones>")
        phones = parse_ints(to_bytes(" ".join(iter(reader.read_token, "</ForPhones>"))))
        states: list[HmmState] = []
        while reader.read_choice("<State>", "</TopologyEntry>") == "<State>":
            reader.expect_token(str(len(states)))
            states.append(_read_text_state(reader))
        topology.update(dict.fromkeys(phones, states))
    return topology


def _read_text_state(reader: ObjectReader) -> HmmState:
    forward_class = self_loop_class = NO_PDF_CLASS
    token = reader.read_choice("<PdfClass>", "<ForwardPdfClass>", "<Transition>", "</State>")
    if token in ("<PdfClass>", "<ForwardPdfClass>"):
        forward_class = self_loop_class = reader.read_int()
        if token == "<ForwardPdfClass>":
            reader.expect_token("<SelfLoopPdfClass>")
            self_loop_class = reader.read_int()
        token = reader.read_choice("<Transition>", "</State>")
    transitions = []
    while token == "<Transition>":
        transitions.append((reader.read_int(), reader.read_float()))
        token = reader.read_choice("<Transition>", "</State>")
    return HmmState(forward_class, self_loop_class, transitions)
