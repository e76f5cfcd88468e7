"""Expressions, laws and derivations as plain text, LaTeX and Markdown."""
