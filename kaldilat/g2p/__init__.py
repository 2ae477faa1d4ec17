"""Grapheme-to-phoneme conversion with a joint-sequence model."""
