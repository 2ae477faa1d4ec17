"""Turns a path into an acoustic model, language model, decoding graph or word aligner."""
