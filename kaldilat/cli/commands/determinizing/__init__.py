"""Determinizing and minimizing."""
