"""Symbolic Bayesian derivations: posteriors, predictives and evidences, with their steps."""

from symbayes import errors
from symbayes.data.summary import Summary
from symbayes.decision.actions import bayes_action
from symbayes.decision.hypotheses import hypothesis_test
from symbayes.decision.problem import DecisionProblem
from symbayes.distributions import Density, Family, Finite, Flat, Joint, Mixture, PointMass
from symbayes.distributions.evaluation import lambdify, source
from symbayes.distributions.families import (
    Bernoulli,
    Beta,
    BetaBinomial,
    BetaNegativeBinomial,
    BetaPrime,
    Binomial,
    Cauchy,
    ChiSquared,
    Exponential,
    Gamma,
    GeneralizedInverseGaussian,
    Geometric,
    Gumbel,
    HalfNormal,
    Hypergeometric,
    InverseGamma,
    InverseGaussian,
    Laplace,
    Logistic,
    LogNormal,
    Lomax,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    ScaledInverseChiSquared,
    StudentT,
    Uniform,
    VonMises,
    Weibull,
)
from symbayes.errors import (
    DataError,
    ImproperError,
    IrregularModelError,
    LimitError,
    ModelError,
    NoClosedFormError,
    SymbayesError,
)
from symbayes.explanation import Derivation, explain
from symbayes.inference.conjugacy import conjugate_prior
from symbayes.inference.exponential import exponential_family
from symbayes.model import Model
from symbayes.printing.objects import latex
from symbayes.selection.comparison import compare
from symbayes.selection.factors import bayes_factor, jeffreys_scale, log_bayes_factor
from symbayes.testing import check

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "BetaNegativeBinomial",
    "BetaPrime",
    "Binomial",
    "Cauchy",
    "ChiSquared",
    "DataError",
    "DecisionProblem",
    "Density",
    "Derivation",
    "Exponential",
    "Family",
    "Finite",
    "Flat",
    "Gamma",
    "GeneralizedInverseGaussian",
    "Geometric",
    "Gumbel",
    "HalfNormal",
    "Hypergeometric",
    "ImproperError",
    "InverseGamma",
    "InverseGaussian",
    "IrregularModelError",
    "Joint",
    "Laplace",
    "LimitError",
    "LogNormal",
    "Logistic",
    "Lomax",
    "Mixture",
    "Model",
    "ModelError",
    "NegativeBinomial",
    "NoClosedFormError",
    "Normal",
    "Pareto",
    "PointMass",
    "Poisson",
    "ScaledInverseChiSquared",
    "StudentT",
    "Summary",
    "SymbayesError",
    "Uniform",
    "VonMises",
    "Weibull",
    "bayes_action",
    "bayes_factor",
    "check",
    "compare",
    "conjugate_prior",
    "explain",
    "exponential_family",
    "hypothesis_test",
    "jeffreys_scale",
    "lambdify",
    "latex",
    "log_bayes_factor",
    "source",
]


def __getattr__(name: str) -> object:
    raise AttributeError(f"symbayes has no name {name!r}.{errors.suggestion(name, __all__)}")
