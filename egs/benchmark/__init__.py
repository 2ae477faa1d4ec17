"""Times each command beside Kaldi on one data directory, and checks that their outputs agree."""
