"""Gives kernels a numpy matrix's buffer, without the import and build time of typed memoryviews."""

import cython
from cython.cimports.cpython.buffer import (
    PyBUF_C_CONTIGUOUS,
    PyBUF_FORMAT,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)


@cython.final
@cython.cclass
class MatrixView:
    """Row `r` of a contiguous float32 matrix starts at `values + r * num_columns`."""

    buffer: cython.Py_buffer
    values: cython.p_float
    num_rows: cython.Py_ssize_t
    num_columns: cython.Py_ssize_t

    def __init__(self, matrix: object, writable: cython.bint = False) -> None:
        flags: cython.int = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (PyBUF_WRITABLE if writable else 0)
        PyBuffer_Release(cython.address(self.buffer))
        self.num_rows = 0
        PyObject_GetBuffer(matrix, cython.address(self.buffer), flags)
        dtype, ndim = cython.cast(bytes, self.buffer.format), self.buffer.ndim
        if ndim != 2 or dtype != b"f":
            raise TypeError(f"matrix has {ndim} dimensions and format {dtype!r}, expected 2 and float32")
        self.values = cython.cast(cython.p_float, self.buffer.buf)
        self.num_rows = self.buffer.shape[0]
        self.num_columns = self.buffer.shape[1]

    def __dealloc__(self) -> None:
        PyBuffer_Release(cython.address(self.buffer))
