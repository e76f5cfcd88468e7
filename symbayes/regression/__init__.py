"""Thin constructors of ordinary models, for regressions."""
