from cython import Py_buffer, pointer

PyBUF_C_CONTIGUOUS: int
PyBUF_FORMAT: int
PyBUF_WRITABLE: int
PyBUF_READ: int
PyBUF_WRITE: int

def PyBuffer_Release(view: pointer[Py_buffer]) -> None: ...
def PyObject_GetBuffer(source: object, view: pointer[Py_buffer], flags: int) -> int: ...
def PyBuffer_FillInfo(
    view: pointer[Py_buffer], exporter: object, data: object, size: int, readonly: bool, flags: int
) -> int: ...
def PyObject_CheckBuffer(source: object) -> bool: ...
