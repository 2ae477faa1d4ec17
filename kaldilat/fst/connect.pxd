from libcpp.vector cimport vector

from kaldilat.core.fst cimport Fst


cdef int renumber_states(Fst fst, vector[int]* new_ids) except? -1
