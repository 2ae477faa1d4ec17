"""Kaldi's command-line conventions, and the commands."""
