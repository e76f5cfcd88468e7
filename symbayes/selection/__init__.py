"""Choosing between models: Bayes factors, tests, predictive criteria and comparisons."""
