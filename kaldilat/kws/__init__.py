"""Keyword search: the index of timed factors, search with and without it, and scoring."""
