"""Word and phone times, and confidences."""
