"""Lattice algorithms, one to a module. They do no file I/O, option parsing or logging."""
