"""Transition models, HMM topologies, GMMs and lexicons."""
