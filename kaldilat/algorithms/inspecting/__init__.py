"""Lattice statistics: size, depth and the most probable subgraph."""
