# Passes int32 arrays between Python and kernels. Declarations only, so that no module has to be loaded.
# A memoryview replaces `array.array`, whose module is slow to import.

from cpython.buffer cimport PyObject_CheckBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from libcpp.vector cimport vector


cdef inline memoryview to_memoryview(vector[int]* integers):
    return memoryview(PyBytes_FromStringAndSize(<char*>integers.data(), 4 * integers.size())).cast("i")


# Appends any iterable of integers. An int32 buffer is copied in one block.
cdef inline int append_ints(vector[int]* integers, object values) except? -1:
    cdef bytes packed
    cdef int* first
    if PyObject_CheckBuffer(values) and memoryview(values).format == "i":
        packed = memoryview(values).tobytes()
        first = <int*><char*>packed
        integers.insert(integers.end(), first, first + len(packed) // 4)
    else:
        if isinstance(values, list):
            integers.reserve(integers.size() + len(values))
        for value in values:
            integers.push_back(value)
    return 0
