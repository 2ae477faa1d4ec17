"""Forced alignment of recordings with their transcripts, for any model that decoding takes and for MFA's."""
