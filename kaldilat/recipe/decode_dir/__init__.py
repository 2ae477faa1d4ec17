"""Reads and writes decode directories: lattice archives, and the files that they were made with."""
