"""Specifiers, pipes, archives and scripts."""
