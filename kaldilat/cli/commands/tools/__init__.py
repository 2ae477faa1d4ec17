"""kaldilat's own tools."""
