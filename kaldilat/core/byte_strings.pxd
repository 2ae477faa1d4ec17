# Per-entry byte operations of tables and logs. Declarations only, so that no module has to be loaded.

from cpython.bytearray cimport PyByteArray_Resize
from cpython.unicode cimport PyUnicode_AsEncodedString
from libc.string cimport memcpy


# `core.text.to_bytes`, without a Python call.
cdef inline bytes encode_text(str text):
    return PyUnicode_AsEncodedString(text, NULL, "surrogateescape")


cdef inline int append_bytes(bytearray buffer, bytes data) except -1:
    cdef Py_ssize_t old_size = len(buffer)
    PyByteArray_Resize(buffer, old_size + len(data))
    memcpy(<char*>buffer + old_size, <char*>data, len(data))
    return 0
