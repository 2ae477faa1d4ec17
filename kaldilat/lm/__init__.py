"""N-gram language models as deterministic on-demand automata."""
