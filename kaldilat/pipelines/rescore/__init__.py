"""Rescores a decode directory with another language model, and writes a new directory."""
