"""Lattices and FSTs as immutable flat arrays, and the containers that kernels share."""
