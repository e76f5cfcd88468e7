"""`Model`: the doors to inference, large-sample results and model choice."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.results import exponentiate, present
from symbayes.asymptotics.doors import LargeSampleDoors
from symbayes.data.summary import Summary
from symbayes.distributions import Density
from symbayes.distributions.density import given_values
from symbayes.distributions.text import describe
from symbayes.errors import ModelError
from symbayes.inference.conjugacy import Conjugacy, conjugacy
from symbayes.inference.derived import posterior_of_any
from symbayes.inference.known_values import substituted
from symbayes.inference.matrix.state import observed, summarized
from symbayes.inference.matrix.summary import MatrixSummary
from symbayes.inference.plot import draw_update
from symbayes.inference.posterior import conditional, log_evidence
from symbayes.inference.predictive import predictive
from symbayes.inference.state import State
from symbayes.inference.structure import read_structure
from symbayes.integration.laws import Law
from symbayes.printing.objects import Typeset
from symbayes.selection.doors import CriteriaDoors


class Model(LargeSampleDoors, CriteriaDoors, Typeset):
    """A likelihood, or a list of them for independent samples, and the priors of its parameters.

    The likelihood is repeated `n` times, independently given the parameters; by default `n` is a symbol.
    One with an index, or typed as a `Product`, is already the whole sample. Any density may be text.

    >>> model = sb.Model("x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=a, rate=b)")
    >>> model.posterior()
    theta ~ Gamma(shape=a + Sum(x[i], (i, 1, n)), rate=b + n)
    """

    def __init__(self, likelihood: Any, *priors: Any, n: Any = None) -> None:
        likelihoods = likelihood if isinstance(likelihood, list | tuple) else [likelihood]
        flat = [each for prior in priors for each in (prior if isinstance(prior, list | tuple) else [prior])]
        self.__dict__["state"] = State(*read_structure(likelihoods, flat, n))

    def _with(self, state: State) -> Model:
        model = object.__new__(type(self))
        model.__dict__.update(self.__dict__, state=state)
        return model

    @property
    def _with_parameters(self) -> State:
        if not self.state.structure.priors:
            raise ModelError("This model has no parameters, so it has an evidence but no posterior.")
        return self.state

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A model is immutable. observe() and subs() give new ones.")

    def __repr__(self) -> str:
        state = self.state
        return "\n".join([*(describe(law.map(state.sized)) for law in state.valued.laws), *self._notes])

    @property
    def _notes(self) -> list[str]:
        """What is said below the densities, in text and in a notebook."""
        state = self.state
        counts = [
            f"{data.count} of {sample.names[0]}"
            for sample, data in zip(state.structure.samples, state.observed or (), strict=False)
            if data.count
        ]
        counts += [f"{len(state.events)} known in part"] * bool(state.events)
        return [f"observed: {', '.join(counts)}"] * bool(counts)

    @property
    def laws(self) -> tuple[Law, ...]:
        """The engine's laws of one observation of each sample, then of the priors, with known values in."""
        structure = self.state.valued
        return (*(sample.single or sample.row for sample in structure.samples), *structure.priors)

    @property
    def n(self) -> Any:
        """The size of the sample: a symbol until it is fixed or observed; a tuple for several samples."""
        sizes = [
            sample.limits[-1][2] - sample.limits[-1][1] + 1 if sample.limits else sp.S.One
            for sample in self.state.structure.samples
        ]
        sizes = [present(self.state.sized(size)) for size in sizes]
        return sizes[0] if len(sizes) == 1 else tuple(sizes)

    def observe(self, /, *values: Any, weights: Any = None, **columns: Any) -> Model:
        """The model with data: values, columns by name, a frame, a `Summary`, or an event such as x > 5.

        The first call replaces the symbolic sample, and later ones append.
        Weights are powers of the rows' likelihoods.

        >>> model = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)")
        >>> model.observe([2, 0]).observe([3, 1]).posterior()
        r ~ Gamma(shape=8, rate=5)
        """
        return self._with(observed(self.state, values, columns, weights))

    def summarize(self, /, *values: Any, weights: Any = None, **columns: Any) -> Summary | MatrixSummary:
        """The statistics that this model needs of some data, in one pass. Summaries merge with `+`.

        >>> model = sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Flat()")
        >>> model.observe(model.summarize([1, 2]) + model.summarize([4, 5])).posterior()
        m ~ Normal(mean=3, variance=1/4)
        """
        return summarized(self.state, values, columns, weights)

    def subs(self, /, *mapping: Any, **by_name: Any) -> Model:
        """The model with values for known symbols; sequences for indexed ones, nested if ragged.

        >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=a, rate=b)").subs(a=2, b=1).posterior()
        r ~ Gamma(shape=Sum(x[i], (i, 1, n)) + 2, rate=n + 1)
        """
        return self._with(substituted(self.state, given_values(mapping, by_name)))

    def posterior(self, *parameters: Any) -> Density:
        """p(parameters | data), in proportion to likelihood times prior; a marginal if parameters are named.

        >>> model = sb.Model("x ~ Normal(mean=m, variance=v)", "m ~ Flat()", "v ~ Density(1/v, 0, oo)")
        >>> model.observe([1, 2, 4, 5]).posterior("m")
        m ~ StudentT(df=3, location=3, scale=sqrt(30)/6)
        """
        return posterior_of_any(self._with_parameters, parameters)

    def conditional(self, parameter: Any) -> Density:
        """The full conditional: the law of one parameter given the data and all the others.

        >>> model = sb.Model("x ~ Normal(mean=m, variance=v)", "m ~ Flat()", "v ~ Density(1/v, 0, oo)")
        >>> model.observe([1, 2, 4, 5]).conditional("m")
        m ~ Normal(mean=3, variance=v/4)
        """
        return conditional(self.state, parameter)

    def conditionals(self) -> dict[sp.Expr, Density]:
        """Every full conditional, by parameter: the steps of a Gibbs sampler.

        >>> model = sb.Model("x ~ Normal(mean=m, variance=v)", "m ~ Flat()", "v ~ Density(1/v, 0, oo)")
        >>> [density.family for density in model.conditionals().values()]
        ['Normal', 'InverseGamma']
        """
        return {axis.variable: self.conditional(axis.variable) for axis in self.state.structure.axes}

    def predictive(self, density: Any = None) -> Density:
        """p(new | data), the integral of p(new | parameters) over the posterior.

        By default it is of one more observation, `x_new`; else of any density that depends on the parameters.

        >>> sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe([2, 0, 3, 1]).predictive()
        x_new ~ NegativeBinomial(successes=8, p=5/6)
        """
        return predictive(self.state, density)

    def log_evidence(self) -> sp.Expr:
        """The log of `evidence`.

        >>> sb.Model("x ~ Bernoulli(p=p)", "p ~ Beta(alpha=1, beta=1)").observe([1, 0, 1]).log_evidence()
        -log(12)
        """
        return present(log_evidence(self.state))

    def evidence(self) -> sp.Expr:
        """p(data), the integral of likelihood times prior, with every constant kept.

        >>> sb.Model("x ~ Binomial(trials=10, p=p)", "p ~ Beta(alpha=2, beta=3)").observe(7).evidence()
        80/1001
        """
        return present(exponentiate(log_evidence(self.state)))

    def plot(self, parameter: Any = None, ax: Any = None) -> Any:
        """Draw a parameter's prior and posterior, with the likelihood if it is the only one; give the axes.

        >>> from matplotlib.figure import Figure
        >>> model = sb.Model("x ~ Bernoulli(p=p)", "p ~ Beta(alpha=2, beta=2)").observe([1, 0, 1])
        >>> [line.get_label() for line in model.plot(ax=Figure().subplots()).lines]
        ['prior', 'likelihood (scaled)', 'posterior']
        """
        return draw_update(self._with_parameters, parameter, ax)

    def conjugacy(self) -> Conjugacy:
        """Whether the posterior stays in the prior's family, with `.updates` if so and `.reason` if not.

        >>> bool(sb.Model("x ~ Gamma(shape=a, rate=1)", "a ~ Exponential(rate=1)").conjugacy())
        False
        """
        return conjugacy(self._with_parameters)
