"""Acoustic features: extraction, normalization, i-vectors and speech activity detection."""
