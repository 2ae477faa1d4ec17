"""Adds words and text to a model, and compiles other grammars for it."""
