"""Speech recognition: decodes recordings to lattices and transcripts with a Kaldi or CTC model."""
