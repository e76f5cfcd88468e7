"""What a new family is written with. See "Add a family" in docs/architecture.md."""

from symbayes.algebra.facts import Condition
from symbayes.algebra.special import LogBeta, LogBetaCdf, LogBetaSf, LogGamma, LogGammaCdf, LogGammaSf, LogPhi
from symbayes.integration.family import (
    COUNT,
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Domain,
    FamilyRule,
    Fit,
    Spelling,
    fixed_bounds,
)
from symbayes.integration.kernel import Kernel

__all__ = [
    "COUNT",
    "NONNEGATIVE",
    "POSITIVE",
    "PROBABILITY",
    "REAL",
    "Condition",
    "Domain",
    "FamilyRule",
    "Fit",
    "Kernel",
    "LogBeta",
    "LogBetaCdf",
    "LogBetaSf",
    "LogGamma",
    "LogGammaCdf",
    "LogGammaSf",
    "LogPhi",
    "Spelling",
    "fixed_bounds",
]
