"""Symbolic Bayesian derivations."""
