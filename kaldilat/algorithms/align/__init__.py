"""Moves transition-ids along the paths of a lattice until each arc holds one word or one phone.

All aligners share the search in `pending`. A result with a warning is approximate, or empty.
"""
