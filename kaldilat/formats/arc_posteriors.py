"""The tab-separated lines of `lattice-arc-post`."""

import cython
from cython.cimports.kaldilat.core.arc import Arc
from cython.cimports.kaldilat.core.arc_posteriors import ArcPosteriors
from cython.cimports.kaldilat.formats.digits import put_float, put_int, put_ints
from cython.cimports.kaldilat.formats.raw import store_byte, store_bytes
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.vector import vector

TAB = cython.declare(cython.char, ord("\t"))


def format_arc_posteriors(
    key: bytes, arc_posteriors: ArcPosteriors, with_alignment: cython.bint, model: TransitionModel | None
) -> bytes:
    """Formats each arc's key, start frame, length, posterior, word, and optional alignment and phones."""
    with_phones: cython.bint = model is not None
    if model is not None:
        model.check_lattice(arc_posteriors.lattice)
    key_text = cython.cast(cython.p_char, key)
    key_length: cython.size_t = len(key)
    text = vector[cython.char]()
    size: cython.size_t = 0
    with cython.nogil:
        text.resize(1)
        for index in range(arc_posteriors.arcs.size()):
            arc = arc_posteriors.arcs[index]
            max_size: cython.size_t = key_length + 96 + 24 * cython.cast(cython.size_t, arc.num_ids)
            if text.size() < size + max_size:
                text.resize(size + size // 2 + max_size)
            out = store_bytes(text.data() + size, key_text, key_length)
            out = put_int(store_byte(out, TAB), arc_posteriors.starts[index])
            out = put_int(store_byte(out, TAB), arc.num_ids)
            out = put_float(store_byte(out, TAB), arc_posteriors.posteriors[index], digits=7)
            out = put_int(store_byte(out, TAB), arc.word)
            ids = arc_posteriors.lattice.ids + arc.first_id
            if with_alignment:
                out = put_ints(store_byte(out, TAB), ids, arc.num_ids, ord(",")) - (1 if arc.num_ids else 0)
            if with_phones:
                out = _put_phones(store_byte(out, TAB), ids, arc, cython.cast(TransitionModel, model))
            size = store_byte(out, ord("\n")) - text.data()
    return cython.cast(bytes, text.data()[:size])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_phones(start: cython.p_char, ids: cython.p_int, arc: Arc, model: TransitionModel) -> cython.p_char:
    """Writes the phones that end on the arc."""
    out = start
    for frame in range(arc.num_ids):
        if model.transitions[ids[frame]].ends_phone:
            phone = model.transitions[ids[frame]].phone
            out = put_int(out if out == start else store_byte(out, ord(" ")), phone)
    return out
