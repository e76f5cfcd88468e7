"""Test your own code against derived formulas."""

from symbayes.testing.checking import Report, assert_matches, check
from symbayes.testing.samples import assert_samples
from symbayes.testing.strategies import cases, values

__all__ = ["Report", "assert_matches", "assert_samples", "cases", "check", "values"]
