"""Copying, scaling and pruning."""
