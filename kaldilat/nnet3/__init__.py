"""Kaldi's nnet3 networks, for inference only."""
