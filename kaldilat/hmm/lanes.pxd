# The floats in an AVX2 register. The compiler vectorizes and unrolls loops of this constant length.

cdef enum:
    NUM_LANES = 8

ctypedef float[NUM_LANES] Lanes
