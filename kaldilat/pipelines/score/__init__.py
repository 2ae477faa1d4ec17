"""Computes a decode directory's error rate at every weight, as Kaldi's scoring scripts do."""
