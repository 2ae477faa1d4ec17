from kaldilat.core.lattice cimport Lattice
from kaldilat.core.posterior cimport Posterior
from kaldilat.core.times cimport StateTimes

cdef Posterior sum_by_frame(Lattice lattice, StateTimes times, float* arc_weights, float* final_weights)
