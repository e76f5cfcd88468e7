"""Densities, formulas and events written as text, which is parsed and never run."""

from symbayes.notation.densities import as_density, parse_density
from symbayes.notation.expressions import parse_expression

__all__ = ["as_density", "parse_density", "parse_expression"]
