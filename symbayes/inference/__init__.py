"""The joint density of a model, and its posterior, predictive, evidence and conditionals."""
