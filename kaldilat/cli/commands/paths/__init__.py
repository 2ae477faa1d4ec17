"""Best paths and n-best lists."""
