"""Lazy imports on behalf of compiled modules, since Cython has no `lazy import`.

An import inside a function would cost time at every table entry.
"""

lazy from kaldilat.core.convert import to_compact, to_non_compact
lazy from kaldilat.formats.lattice_text import encode_text_chunks, read_text_lattice
