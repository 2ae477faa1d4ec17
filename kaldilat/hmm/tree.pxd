cimport cython
from libcpp.vector cimport vector

from kaldilat.hmm.tree_node cimport TreeNode


@cython.final
cdef class ContextTree:
    cdef readonly int context_width
    cdef readonly int central_position
    cdef readonly int num_pdfs
    cdef int root
    cdef vector[TreeNode] nodes
    cdef vector[int] cells

    cdef int find_pdf(self, int* window, int pdf_class) noexcept nogil
    cdef int _check_node(self, int node) except? -1
