"""Step records, their printers and their numerical check."""
