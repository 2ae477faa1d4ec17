"""Transcribes lattices, and writes the words as text, CTM, JSON, subtitles or TextGrids."""
