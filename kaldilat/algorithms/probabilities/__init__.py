"""Sums over paths in the log semiring: likelihoods, posteriors and sequence-training statistics."""
