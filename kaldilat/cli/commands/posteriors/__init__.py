"""Posteriors and sequence training."""
