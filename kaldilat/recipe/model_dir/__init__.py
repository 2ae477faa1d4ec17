"""Finds and reads the files of a Kaldi or Vosk model, in any of the standard directory layouts."""
