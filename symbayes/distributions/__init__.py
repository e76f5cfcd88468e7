"""The public densities: typed formulas, named families and building blocks."""

from symbayes.distributions import families
from symbayes.distributions.blocks import Finite, Flat, Joint, Mixture, PointMass
from symbayes.distributions.density import Density
from symbayes.distributions.family import Family, family_constructors

__all__ = [
    "Density",
    "Family",
    "Finite",
    "Flat",
    "Joint",
    "Mixture",
    "PointMass",
    "families",
    "family_constructors",
]
