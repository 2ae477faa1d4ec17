"""A regular package, because kaldi-io installs one named `tests` that would otherwise win."""
