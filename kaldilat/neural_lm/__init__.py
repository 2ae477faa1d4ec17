"""Rescoring with a transformer, or any other model that predicts text from left to right."""
