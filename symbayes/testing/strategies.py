"""Hypothesis strategies for valid inputs. Hypothesis is imported when one is asked for."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any

import sympy as sp

from symbayes.algebra.symbols import free_in
from symbayes.distributions.evaluation import guarded_log_density
from symbayes.errors import ModelError
from symbayes.numeric.signature import signature
from symbayes.testing.domains import Point, Size, name_of, of_assumptions, of_subject, value_at
from symbayes.testing.layout import Layout

_SIZES: tuple[Size, ...] = ("ordinary", "ordinary", "small", "large")
LONGEST_SAMPLE = 12


def _points(subject: Any, symbols: frozenset[sp.Basic], layout: Callable[[Random], tuple[Any, Point]]) -> Any:
    from hypothesis import strategies

    domain = of_assumptions(symbols) | of_subject(subject)

    def draw(random: Random) -> Point | None:
        shapes, known = layout(random)
        return domain.draw(
            shapes, {name: random.choice(_SIZES) for name in shapes}, random, known, attempts=3
        )

    return strategies.randoms(use_true_random=False).map(draw).filter(lambda point: point is not None)


def values(density: Any) -> Any:
    """A strategy for points of a density's support: ordinary, large, small and near the edges.

    With several variables or with free parameters, it gives a dict of them all by name.

    >>> from hypothesis import given
    >>> from symbayes.testing import values
    >>> @given(values(sb.Binomial("k", trials=10, p=0.3)))
    ... def test_counts(k):
    ...     assert k in range(11)
    >>> test_counts()
    """
    if not hasattr(density, "law"):
        raise ModelError(
            f"values() takes a density, not a {type(density).__name__}. For a model, use cases()."
        )
    law = density.law
    shapes = dict.fromkeys(sorted(map(name_of, law.symbols | {axis.key for axis in law.axes})), ())
    points = _points(density, law.symbols, lambda random: (shapes, {}))
    return points if len(shapes) > 1 else points.map(lambda point: value_at(law.axis.variable, point))


def cases(model: Any) -> Any:
    """A strategy for dicts that give, by name, a model's known symbols, its parameters and a sample.

    >>> from hypothesis import given
    >>> from symbayes.testing import cases
    >>> @given(cases(sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=a, rate=b)")))
    ... def test_valid(case):
    ...     assert case["a"] > 0 and case["r"] > 0 and case["x"].min() >= 0
    >>> test_valid()
    """
    if not hasattr(model, "laws"):
        raise ModelError(f"cases() takes a model, not a {type(model).__name__}. For a density, use values().")
    exprs = [guarded_log_density(law.map(model.state.sized)) for law in model.state.valued.laws]
    limits = [limit for expr in exprs for node in expr.atoms(sp.Sum) for limit in node.limits]
    symbols = free_in(exprs) - free_in(limits)
    layout = Layout(signature(sorted(symbols, key=str), exprs), exprs)
    points = _points(model, symbols, lambda random: layout.draw(random, random.randint(1, LONGEST_SAMPLE)))
    return points.map(lambda point: {name: point[name] for name in sorted(map(str, symbols))})
