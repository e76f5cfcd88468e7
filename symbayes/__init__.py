"""Symbolic Bayesian derivations: posteriors, predictives and evidences, with their steps."""

from importlib import import_module
from typing import TYPE_CHECKING

from symbayes import errors
from symbayes.data.summary import Summary
from symbayes.distributions import Density, Family, Finite, Flat, Joint, Mixture, PointMass
from symbayes.distributions.evaluation import lambdify, source
from symbayes.distributions.families import (
    Bernoulli,
    Beta,
    BetaBinomial,
    BetaNegativeBinomial,
    BetaPrime,
    Binomial,
    Categorical,
    Cauchy,
    ChiSquared,
    Dirichlet,
    DirichletMultinomial,
    DiscreteUniform,
    Exponential,
    Gamma,
    GeneralizedInverseGaussian,
    Geometric,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    Hypergeometric,
    InverseGamma,
    InverseGaussian,
    InverseWishart,
    Laplace,
    Logistic,
    LogNormal,
    Lomax,
    Maxwell,
    Multinomial,
    MultivariateNormal,
    MultivariateStudentT,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    Rayleigh,
    ScaledInverseChiSquared,
    StudentT,
    Uniform,
    VonMises,
    Weibull,
    Wishart,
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
from symbayes.inference.conjugacy import conjugate_prior
from symbayes.inference.exponential import exponential_family
from symbayes.model import Model
from symbayes.printing.objects import latex

if TYPE_CHECKING:
    from symbayes.decision.actions import bayes_action
    from symbayes.decision.hypotheses import hypothesis_test
    from symbayes.decision.problem import DecisionProblem
    from symbayes.explanation import Derivation, explain
    from symbayes.information.divergence import kl_divergence, odds_decay_rate
    from symbayes.information.fisher import fisher_information
    from symbayes.information.jeffreys import jeffreys_prior
    from symbayes.regression.linear import autoregression, linear_regression
    from symbayes.regression.logistic import logistic_regression
    from symbayes.selection.comparison import compare
    from symbayes.selection.factors import bayes_factor, jeffreys_scale, log_bayes_factor
    from symbayes.testing import check

# Loaded on first use, which keeps the import short.
_HOMES = {
    "bayes_action": "decision.actions",
    "hypothesis_test": "decision.hypotheses",
    "DecisionProblem": "decision.problem",
    "Derivation": "explanation",
    "explain": "explanation",
    "kl_divergence": "information.divergence",
    "odds_decay_rate": "information.divergence",
    "fisher_information": "information.fisher",
    "jeffreys_prior": "information.jeffreys",
    "autoregression": "regression.linear",
    "linear_regression": "regression.linear",
    "logistic_regression": "regression.logistic",
    "compare": "selection.comparison",
    "bayes_factor": "selection.factors",
    "jeffreys_scale": "selection.factors",
    "log_bayes_factor": "selection.factors",
    "check": "testing",
}

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "BetaNegativeBinomial",
    "BetaPrime",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChiSquared",
    "DataError",
    "DecisionProblem",
    "Density",
    "Derivation",
    "Dirichlet",
    "DirichletMultinomial",
    "DiscreteUniform",
    "Exponential",
    "Family",
    "Finite",
    "Flat",
    "Gamma",
    "GeneralizedInverseGaussian",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Hypergeometric",
    "ImproperError",
    "InverseGamma",
    "InverseGaussian",
    "InverseWishart",
    "IrregularModelError",
    "Joint",
    "Laplace",
    "LimitError",
    "LogNormal",
    "Logistic",
    "Lomax",
    "Maxwell",
    "Mixture",
    "Model",
    "ModelError",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "NoClosedFormError",
    "Normal",
    "Pareto",
    "PointMass",
    "Poisson",
    "Rayleigh",
    "ScaledInverseChiSquared",
    "StudentT",
    "Summary",
    "SymbayesError",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
    "autoregression",
    "bayes_action",
    "bayes_factor",
    "check",
    "compare",
    "conjugate_prior",
    "explain",
    "exponential_family",
    "fisher_information",
    "hypothesis_test",
    "jeffreys_prior",
    "jeffreys_scale",
    "kl_divergence",
    "lambdify",
    "latex",
    "linear_regression",
    "log_bayes_factor",
    "logistic_regression",
    "odds_decay_rate",
    "source",
]


def __getattr__(name: str) -> object:
    if name == "testing":
        return import_module("symbayes.testing")
    if name in _HOMES:
        return getattr(import_module(f"symbayes.{_HOMES[name]}"), name)
    raise AttributeError(f"symbayes has no name {name!r}.{errors.suggestion(name, __all__)}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
