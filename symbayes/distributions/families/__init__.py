"""The named families. Importing a module registers its families; among equals, the earlier one wins."""

from symbayes.distributions.families.bounded import Beta, Uniform, VonMises
from symbayes.distributions.families.counts import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson
from symbayes.distributions.families.gamma import (
    Gamma,
    GeneralizedInverseGaussian,
    InverseGamma,
    InverseGaussian,
    Weibull,
)
from symbayes.distributions.families.location_scale import Cauchy, Gumbel, Laplace, Logistic, StudentT
from symbayes.distributions.families.normal import LogNormal, Normal
from symbayes.distributions.families.power_tails import BetaPrime, Lomax, Pareto
from symbayes.distributions.families.shorthands import (
    ChiSquared,
    DiscreteUniform,
    Exponential,
    HalfCauchy,
    HalfNormal,
    Maxwell,
    Rayleigh,
    ScaledInverseChiSquared,
)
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
    "DiscreteUniform",
    "Exponential",
    "Gamma",
    "GeneralizedInverseGaussian",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Hypergeometric",
    "InverseGamma",
    "InverseGaussian",
    "InverseWishart",
    "Laplace",
    "LogNormal",
    "Logistic",
    "Lomax",
    "Maxwell",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateStudentT",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Poisson",
    "Rayleigh",
    "ScaledInverseChiSquared",
    "StudentT",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
]  # fmt: skip
