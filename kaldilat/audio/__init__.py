"""Reads recordings as blocks of samples: one channel, at the sample rate of a model."""
