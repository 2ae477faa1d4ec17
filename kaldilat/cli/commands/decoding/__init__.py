"""Decoding and acoustic scores."""
