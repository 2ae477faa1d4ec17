"""The utterance runner, its thread pool, and the reporting of results and warnings."""
