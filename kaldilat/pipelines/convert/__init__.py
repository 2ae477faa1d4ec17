"""Converts lattices to and from HTK's SLF and k2's text format."""
