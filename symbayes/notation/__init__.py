"""Densities, formulas and events written as text, which is parsed and never run."""
