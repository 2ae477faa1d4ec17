"""The text form of k2's FSAs."""
