"""Vosk's recognizer semantics over a streaming session, for `kaldilat.vosk` and `kaldilat serve`."""
