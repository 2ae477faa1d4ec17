"""Scoring and diagnostics."""
