"""Samples of vectors, and regressions."""
