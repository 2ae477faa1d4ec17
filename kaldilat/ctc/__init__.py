"""CTC decoding: graph construction, score normalization and word lattices."""
