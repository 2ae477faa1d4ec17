"""Word errors of transcripts against references."""
