"""A test of whether draws come from a density."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from symbayes.algebra.symbols import listing
from symbayes.errors import DataError, ModelError
from symbayes.numeric.tables import real_array

FEWEST_DRAWS = 20

Finding = tuple[str, float]  # what would be wrong, and the p-value against that


def _one_variable(draws: np.ndarray, density: Any, rng: np.random.Generator) -> Iterator[Finding]:
    """Tests on the cdf of each draw, which is spread at random over any mass that the float stands for."""
    from scipy import special, stats

    values, places = np.unique(draws, return_inverse=True)
    below, above = (np.asarray(density.cdf(np.nextafter(values, side)))[places] for side in (-np.inf, np.inf))
    impossible = (density.logpdf(values)[places] == -np.inf) & (above - below < 1e-12)
    if impossible.any():
        yield f"{draws[impossible][0]} is outside the support", 0.0
    levels = below + (above - below) * rng.random(draws.size)
    scores = special.ndtri(np.clip(levels, 1e-16, 1 - 1e-16))
    shift, spread = scores.mean() * np.sqrt(scores.size), stats.chi2(scores.size - 1)
    yield f"they lie too {'high' if shift > 0 else 'low'}", 2 * special.ndtr(-abs(shift))
    squares = scores.var() * scores.size
    width = "widely" if squares > scores.size else "narrowly"
    yield f"they are spread too {width}", 2 * min(spread.cdf(squares), spread.sf(squares))
    yield "their distribution has another shape", stats.kstest(levels, "uniform").pvalue


def _columns(draws: Any, names: list[str]) -> dict[str, np.ndarray]:
    if isinstance(draws, Mapping) or hasattr(draws, "columns"):
        given = {str(key): draws[key] for key in (draws if isinstance(draws, Mapping) else draws.columns)}
        if missing := set(names) - given.keys():
            raise DataError(f"The draws lack {listing(missing)}.")
        return {name: real_array(given[name], name).astype(float).ravel() for name in names}
    array = real_array(draws, "The sample").astype(float)
    if len(names) > 1 and array.shape[-1:] != (len(names),):
        raise DataError(
            f"The draws need one column for each of {', '.join(names)}, but have shape {array.shape}."
        )
    return dict(zip(names, array.reshape(-1, len(names)).T, strict=True))


def _several_variables(
    draws: dict[str, np.ndarray], density: Any, rng: np.random.Generator
) -> Iterator[Finding]:
    """Two-sample tests against the density's own draws: of each variable, and of the log density."""
    from scipy import stats

    heights = density.logpdf(draws)
    if np.any(heights == -np.inf):
        yield f"draw {np.argmin(heights)} is outside the support", 0.0
    ours = _columns(density.sample(4 * len(heights), rng), list(draws))
    for name, values in draws.items():
        yield f"{name} has another distribution", stats.ks_2samp(values, ours[name], method="asymp").pvalue
    joint = stats.ks_2samp(heights.round(9), density.logpdf(ours).round(9), method="asymp")
    yield "the variables depend on each other in another way", joint.pvalue


def assert_samples(draws: Any, density: Any, significance: float = 1e-5) -> None:
    """Assert that independent draws come from `density`.

    Right draws fail with a probability of about `significance` at most.
    For several variables, `draws` is a mapping by name or has a column for each.

    >>> from symbayes.testing import assert_samples
    >>> draws = np.random.default_rng(0).gamma(3, 1 / 2, size=2000)
    >>> assert_samples(draws, sb.Gamma("x", shape=3, rate=2))
    >>> assert_samples(draws, sb.Gamma("x", shape=3, scale=2))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: The 2000 draws do not come from x ~ Gamma(shape=3, rate=1/2): they lie too low...
    """
    __tracebackhide__ = True
    if not hasattr(density, "law"):
        raise ModelError(f"The second argument is a density, but it is a {type(density).__name__}.")
    if density.law.symbols:
        raise ModelError(
            f"The density depends on {listing(density.law.symbols)}. Give the values with subs()."
        )
    columns = _columns(draws, [str(axis.variable) for axis in density.law.axes])
    first, rng = next(iter(columns.values())), np.random.default_rng(20_011)
    if first.size < FEWEST_DRAWS:
        raise DataError(f"The test needs at least {FEWEST_DRAWS} draws, but there are {first.size}.")
    if not all(np.isfinite(column).all() for column in columns.values()):
        raise AssertionError("Some of the draws are nan or infinite.")
    tests = (
        _one_variable(first, density, rng) if len(columns) == 1 else _several_variables(columns, density, rng)
    )
    findings = list(tests)
    for words, p_value in findings:
        if not p_value >= significance / len(findings):
            raise AssertionError(
                f"The {first.size} draws do not come from {density}: {words} (p = {p_value:.2g})."
            )
