"""The construction of decoding graphs: L, C, H and self-loops."""
