"""Composing and combining."""
