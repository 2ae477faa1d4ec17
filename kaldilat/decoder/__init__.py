"""Beam search over a decoding graph, and the acoustic scores it consumes."""
