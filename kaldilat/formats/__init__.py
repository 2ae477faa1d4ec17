"""Readers and writers of the binary and text file formats."""
