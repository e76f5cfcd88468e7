"""The methods of `Model` that lead into this package."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import sympy as sp

from symbayes.inference.state import State

# Each method imports its own work, which keeps `import symbayes` short.
if TYPE_CHECKING:
    from symbayes.selection.criteria import Criterion
    from symbayes.selection.held_out import Score


class CriteriaDoors:
    """Each takes `draws`, a mapping from each parameter to an array, to use in place of the posterior.

    `rng` seeds the importance sampling for a posterior with no closed form in two dimensions or more.
    """

    state: State
    _with: Callable[[State], Any]

    def lppd(self, *, draws: Any = None, rng: Any = 0) -> sp.Expr:
        """The log pointwise predictive density: the sum over the rows of log E[p(row | parameters) | data].

        >>> sb.Model("x ~ Bernoulli(p=p)", "p ~ Beta(alpha=1, beta=1)").observe([1, 0, 1]).lppd()
        log(18/125)
        """
        from symbayes.selection import criteria

        return criteria.lppd(self.state, draws, rng)

    def dic(self, plug_in: Any = (), *, draws: Any = None, rng: Any = 0) -> Criterion:
        """D(plug-in) + 2 pD, where D = -2 log likelihood and pD = E[D | data] - D(plug-in).

        The plug-in is at the posterior means of the parameters, or of the functions of them in `plug_in`.

        >>> sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Normal(mean=0, sd=1)").dic().penalty
        n/(n + 1)
        """
        from symbayes.selection import criteria

        return criteria.dic(self.state, plug_in, draws, rng)

    def waic(self, penalty: str = "variance", *, draws: Any = None, rng: Any = 0) -> Criterion:
        """-2 (lppd - p). The penalty p adds up Var[log p(row | parameters) | data] over the rows.

        With `penalty="mean"`, it is 2 (lppd - E[log likelihood | data]).

        >>> sb.Model("x ~ Normal(mean=m, sd=1)", "m ~ Flat()").observe([1, 2, 6]).waic().penalty
        29/6
        """
        from symbayes.selection import criteria

        return criteria.waic(self.state, penalty, draws, rng)

    def loo(self, *, draws: Any = None, rng: Any = 0) -> Criterion:
        """-2 times the sum over the rows of log p(row | the others). The penalty is lppd less that sum.

        >>> sb.Model("x ~ Bernoulli(p=p)", "p ~ Beta(alpha=1, beta=1)").observe([1, 0, 1]).loo().value
        log(256)
        """
        from symbayes.selection import criteria

        return criteria.loo(self.state, draws, rng)

    def score(self, /, *values: Any, draws: Any = None, rng: Any = 0, **columns: Any) -> Score:
        """The log predictive density and the mean squared error of new rows, given as to `observe`.

        >>> sb.Model("x ~ Bernoulli(p=p)", "p ~ Beta(alpha=1, beta=1)").observe([1, 0, 1]).score([1, 0])
        Score(log_predictive_density=log(6/25), mean_squared_error=13/50, n=2)
        """
        from symbayes.selection.held_out import emptied, score

        new = self._with(emptied(self.state)).observe(*values, **columns)
        return score(self.state, new.state, draws, rng)
