"""Lattice drawings: DOT text, and its rendering with Graphviz."""
