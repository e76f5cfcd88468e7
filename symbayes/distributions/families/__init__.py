"""The named families. Importing a module registers its families; among equals, the earlier one wins."""

from symbayes.distributions.families.bounded import Beta, Uniform, VonMises
from symbayes.distributions.families.counts import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson
from symbayes.distributions.families.gamma import (
    ChiSquared,
    Exponential,
    Gamma,
    GeneralizedInverseGaussian,
    InverseGamma,
    InverseGaussian,
    ScaledInverseChiSquared,
    Weibull,
)
from symbayes.distributions.families.location_scale import Cauchy, Gumbel, Laplace, Logistic, StudentT
from symbayes.distributions.families.normal import HalfNormal, LogNormal, Normal
from symbayes.distributions.families.power_tails import BetaPrime, Lomax, Pareto
from symbayes.distributions.families.simplex import Categorical, Dirichlet, DirichletMultinomial, Multinomial
from symbayes.distributions.families.urns import BetaBinomial, BetaNegativeBinomial, Hypergeometric
from symbayes.distributions.families.vectors import MultivariateNormal, MultivariateStudentT
from symbayes.distributions.families.wishart import InverseWishart, Wishart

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
    "Dirichlet",
    "DirichletMultinomial",
    "Exponential",
    "Gamma",
    "GeneralizedInverseGaussian",
    "Geometric",
    "Gumbel",
    "HalfNormal",
    "Hypergeometric",
    "InverseGamma",
    "InverseGaussian",
    "InverseWishart",
    "Laplace",
    "LogNormal",
    "Logistic",
    "Lomax",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Poisson",
    "ScaledInverseChiSquared",
    "StudentT",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
]  # fmt: skip
