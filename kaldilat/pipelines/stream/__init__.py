"""Streaming recognition: decodes audio as it arrives, and ends each utterance at an endpoint."""
