"""Lattice determinization, which keeps the best path of each word sequence.

Follows Povey et al., "Generating exact lattices in the WFST framework" (ICASSP 2012). An output state is a
subset of input states, each with a residual weight: the costs and transition-ids not yet output.
"""
