"""Finds the best path and n-best paths, and reads the labels and times of a linear lattice."""
