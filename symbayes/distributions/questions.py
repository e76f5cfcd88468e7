"""What can be asked of a density: moments, probabilities, tails, intervals and draws."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_event, as_scalar
from symbayes.algebra.facts import Facts
from symbayes.algebra.results import exponentiate, present
from symbayes.algebra.symbols import free, listing, stand_in_for
from symbayes.derivation.recorder import silently
from symbayes.derivation.steps import Label
from symbayes.distributions import intervals, modes, quantiles, sampling, tails
from symbayes.distributions.matrix import questions as vectors
from symbayes.distributions.plot import draw_density
from symbayes.distributions.to_scipy import to_scipy
from symbayes.errors import ModelError
from symbayes.integration.definitions import (
    record_expectation,
    record_mass,
    record_mode,
    record_probability,
    record_tail,
)
from symbayes.integration.laws import Law
from symbayes.integration.matrix.laws import is_of_vectors
from symbayes.integration.matrix.parts import as_finite
from symbayes.integration.moments import covariance, entropy, existing, expected
from symbayes.integration.operations import log_probability, normalised


class Questions:
    """Each is answered for the normalised density."""

    law: Law
    facts: Facts

    @cached_property
    def _proper(self) -> tuple[Law, Facts]:
        solved = normalised(self.law, self.facts)
        conditions = (*solved.conditions, *getattr(self, "_conditions", ()))
        return as_finite(solved.law), self.law.assumed(self.facts).assume(*conditions)

    def _single(self, law: Law, action: str) -> Law:
        if len(law.axes) > 1 or is_of_vectors(law):
            names = listing(axis.variable for axis in law.axes)
            raise ModelError(
                f"{action} needs a density in one variable, but this one is in {names}. Take a marginal."
            )
        return law

    def _scalar(self, action: str) -> Law:
        return self._single(self._proper[0], action)

    def _own(self, expr: Any) -> Any:
        """The expression in this density's symbols, where it has others of the same names."""
        symbols = self.law.symbols | {axis.key for axis in self.law.axes}
        own: dict[str, sp.Basic] = {symbol.name: symbol for symbol in symbols}
        same_kind = {s: own[s.name] for s in free(expr) if s.name in own and isinstance(s, type(own[s.name]))}
        whole = {axis.variable for axis in self.law.axes if not axis.key.name.isidentifier()}
        if whole:
            expr = expr.replace(lambda part: stand_in_for(part) in whole, stand_in_for)
        return expr.xreplace(same_kind)

    def _by_variable(self, answer: Any) -> Any:
        values = [present(answer(axis.variable)) for axis in self.law.axes]
        return values[0] if len(values) == 1 else sp.ImmutableMatrix(values)

    @vectors.for_vectors(vectors.expect)
    def expect(self, quantity: Any) -> sp.Expr:
        """E[quantity]. It is a `Piecewise` if it exists only for some values of the symbols.

        >>> x = sp.Symbol("x")
        >>> sb.Gamma(x, shape="a", rate="b").expect(1 / x)
        Piecewise((b/(a - 1), a > 1), (oo, True))
        """
        law, facts = self._proper
        quantity = self._own(as_scalar(quantity))
        found = expected(law, quantity, facts)
        record_expectation("Expectation", Label("E", (quantity,)), law, quantity, found, facts)
        return present(existing(found, f"The expectation of {quantity}"))

    @vectors.for_vectors(vectors.mean)
    def mean(self) -> Any:
        """E[x]; a column for several variables.

        >>> sb.Beta("p", alpha="a", beta="b").mean()
        a/(a + b)
        """
        return self._by_variable(self.expect)

    @vectors.for_vectors(vectors.variance)
    def variance(self) -> Any:
        """E[(x - E[x])^2]; the covariance matrix for several variables.

        >>> sb.Gamma("x", shape="a", rate="b").variance()
        a/b**2
        """
        law, facts = self._proper
        variables = [axis.variable for axis in self.law.axes]
        entries = {
            (u, v): present(existing(covariance(law, u, v, facts), f"The variance of {u}"))
            for k, u in enumerate(variables)
            for v in variables[k:]
        }
        table = [[entries.get((u, v), entries.get((v, u))) for v in variables] for u in variables]
        return table[0][0] if len(variables) == 1 else sp.ImmutableMatrix(table)

    @vectors.for_vectors(vectors.entropy)
    def entropy(self) -> sp.Expr:
        """-E[log p(x)], in nats.

        >>> sb.Exponential("x", rate="r").entropy()
        1 - log(r)
        """
        law, facts = self._proper
        found = entropy(law, facts)
        record_expectation("Entropy", Label("H"), law, -law.log_density, found, facts)
        return present(existing(found, "The entropy"))

    @vectors.for_vectors(vectors.probability)
    def probability(self, event: Any) -> sp.Expr:
        """P(event), for a relation or relations joined by & and |.

        >>> p = sp.Symbol("p")
        >>> sb.Beta(p, alpha=8, beta=4).probability(p <= 0.5)
        29/256
        """
        law, facts = self._proper
        event = self._own(as_event(event))
        with silently():
            value = exponentiate(log_probability(law, event, facts))
        record_probability(law, event, value, facts)
        return present(value)

    @vectors.for_vectors(vectors.mode)
    def mode(self) -> Any:
        """Where the density is highest.

        >>> sb.Beta("p", alpha=6, beta=4).mode()
        5/8
        """
        law, facts = self._proper
        mode = modes.mode(law)
        record_mode(law, mode, facts)
        return mode

    def median(self) -> Any:
        """The least x with P(X <= x) >= 1/2.

        >>> sb.Normal("x", mean="m", sd=2).median()
        m
        """
        value = quantiles.median(law := self._scalar("median"))
        record_tail("Median", law, value, sp.S.Half)
        return value

    def cdf(self, value: Any) -> Any:
        """P(X <= value).

        >>> round(sb.Beta("p", alpha=438, beta=544).cdf(0.485), 10)
        0.9928259886
        """
        mass = tails.tail_at(law := self._scalar("cdf"), value, upper=False, log=False)
        record_tail("Lower tail", law, value, mass)
        return mass

    def logcdf(self, value: Any) -> Any:
        """log P(X <= value), accurate far below the smallest float.

        >>> round(sb.Poisson("x", rate=1000).logcdf(5), 7)
        -970.2437078
        """
        return tails.tail_at(self._scalar("logcdf"), value, upper=False, log=True)

    def sf(self, value: Any) -> Any:
        """P(X > value).

        >>> round(sb.Lomax("x", shape=5, scale=20).sf(10), 10)
        0.1316872428
        """
        mass = tails.tail_at(law := self._scalar("sf"), value, upper=True, log=False)
        record_tail("Upper tail", law, value, mass, upper=True)
        return mass

    def logsf(self, value: Any) -> Any:
        """log P(X > value), accurate far below the smallest float.

        >>> round(sb.Gamma("x", shape=3, rate=1).logsf(900), 7)
        -887.0861354
        """
        return tails.tail_at(self._scalar("logsf"), value, upper=True, log=True)

    def quantile(self, level: Any) -> Any:
        """The least x with P(X <= x) >= level.

        >>> round(sb.Beta("p", alpha=438, beta=544).quantile(0.025), 10)
        0.4150654925
        """
        value = quantiles.quantile(law := self._scalar("quantile"), level)
        record_tail("Quantile", law, value, level)
        return value

    def interval(self, mass: Any = 0.95) -> sp.Set:
        """The credible interval with (1 - mass)/2 in each tail.

        >>> round(float(sb.Beta("p", alpha=9, beta=6).interval(0.95).inf), 10)
        0.3513801106
        """
        region = intervals.equal_tails(law := self._scalar("interval"), mass)
        record_mass(
            "Equal-tailed interval", law, region, mass, "The ends leave equal masses in the two tails."
        )
        return region

    def hpd(self, mass: Any = 0.95) -> sp.Set:
        """The smallest set of this mass, {x: p(x) > c}; a union if there are several modes.

        >>> round(float(sb.Beta("p", alpha=9, beta=6).hpd(0.95).inf), 10)
        0.3612337885
        """
        region = intervals.highest_density(law := self._scalar("hpd"), mass)
        record_mass(
            "Highest-density set", law, region, mass, "The density is higher inside the set than outside it."
        )
        return region

    @vectors.for_vectors(vectors.sample)
    def sample(self, size: Any = None, rng: Any = None) -> Any:
        """Random draws; a mapping by variable for a joint density. `rng` is a seed or a NumPy generator.

        >>> sb.Poisson("x", rate=3).sample(5, rng=0).shape
        (5,)
        """
        return sampling.sample(self._proper[0], size, rng)

    def plot(self, ax: Any = None, mass: Any = 0.95) -> Any:
        """Draw the density, shaded over its central interval of this mass, and give the Matplotlib axes.

        >>> from matplotlib.figure import Figure
        >>> sb.Beta("p", alpha=9, beta=6).plot(Figure().subplots()).get_xlabel()
        '$p$'
        """
        return draw_density(self._scalar("plot"), mass, ax)

    @vectors.for_vectors(vectors.to_scipy)
    def to_scipy(self) -> Any:
        """The same distribution as a frozen SciPy one.

        >>> float(sb.Gamma("x", shape=3, rate=2).to_scipy().mean())
        1.5
        """
        return to_scipy(self._proper[0])
