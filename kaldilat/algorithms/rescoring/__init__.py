"""Lattice rescoring with language models, and lattice expansion for neural ones."""
