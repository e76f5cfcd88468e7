"""Compiled log densities, with the accuracy guard on, beside `scipy.stats`."""

from collections.abc import Callable
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from harness import Row, best_time, duration
from scipy import stats

import symbayes as sb

POINTS = 1_000_000
SCALAR_CALLS = 500


class Case(NamedTuple):
    """A family in `x`, with ordinary `parameters`; those in `grows` are scaled up for the hard runs."""

    density: sb.Density
    parameters: dict[str, float]
    peer: Callable
    draw: Callable
    grows: tuple[str, ...]


def cases() -> dict[str, Case]:
    return {
        "beta": Case(
            sb.Beta("x", alpha="a", beta="b"),
            {"a": 3.5, "b": 7.25},
            stats.beta.logpdf,
            stats.beta.rvs,
            ("a", "b"),
        ),
        "gamma": Case(
            sb.Gamma("x", shape="a", scale="s"),
            {"a": 3.5, "s": 0.75},
            lambda x, a, s: stats.gamma.logpdf(x, a, scale=s),
            lambda a, s, **options: stats.gamma.rvs(a, scale=s, **options),
            ("a",),
        ),
        "Student t": Case(
            sb.StudentT("x", df="nu", location="m", scale="s"),
            {"nu": 4.5, "m": 0.25, "s": 1.5},
            stats.t.logpdf,
            stats.t.rvs,
            ("nu",),
        ),
        "negative binomial": Case(
            sb.NegativeBinomial("x", successes="r", p="p"),
            {"r": 6.5, "p": 0.3},
            stats.nbinom.logpmf,
            stats.nbinom.rvs,
            ("r",),
        ),
        "beta-binomial": Case(
            sb.BetaBinomial("x", trials="n", alpha="a", beta="b"),
            {"n": 40, "a": 3.5, "b": 7.25},
            stats.betabinom.logpmf,
            stats.betabinom.rvs,
            ("n", "a", "b"),
        ),
    }


def inputs(case: Case, *, arrays: bool, growth: float = 1) -> list:
    """Parameters, scalar or varying from point to point, and a draw from each density."""
    rng = np.random.default_rng(0)
    values = []
    for name, value in case.parameters.items():
        varied = (
            value * (growth if name in case.grows else 1) * (rng.uniform(0.5, 2, POINTS) if arrays else 1)
        )
        values.append(np.rint(varied).astype(int) if isinstance(value, int) else varied)
    return [case.draw(*values, size=POINTS, random_state=rng), *values]


def times(case: Case, values: list, calls: int = 1, repeats: int = 2) -> tuple[float, float]:
    ours = sb.lambdify(["x", *case.parameters], case.density)
    ours(*(np.ravel(value)[:100] if np.ndim(value) else value for value in values))

    def timed(function: Callable) -> float:
        return best_time(lambda: [function(*values) for _ in range(calls)], repeats) / calls

    return timed(ours), timed(case.peer)


def row(work: str, measured: dict[str, tuple[float, float]], mean: float, least: float = 0) -> Row:
    ratios = {name: theirs / ours for name, (ours, theirs) in measured.items()}
    average = geometric_mean(ratios.values())
    detail = ", ".join(f"{name} {ratio:.2g}x" for name, ratio in ratios.items())
    typical = duration(geometric_mean(ours for ours, _ in measured.values()))
    target = f"{mean:g}x" + (f", none below {least:g}x" if least else "")
    met = average >= mean and min(ratios.values()) >= least
    return Row(work, f"{average:.3g}x scipy.stats ({typical}; {detail})", target, met)


def run() -> list[Row]:
    families = cases()

    def measure(repeats: int, **options: float) -> dict[str, tuple[float, float]]:
        return {
            name: times(case, inputs(case, **options), repeats=repeats) for name, case in families.items()
        }

    single = {
        name: times(case, [np.ravel(v)[0].item() for v in inputs(case, arrays=False)], SCALAR_CALLS, 3)
        for name, case in families.items()
    }
    return [
        row("one scalar call of a log density", single, 10),
        row("log density at 1e6 points, scalar parameters", measure(3, arrays=False), 3, 1.3),
        row("log density at 1e6 points, array parameters", measure(2, arrays=True), 1, 0.6),
        row("1e6 points at scale 1e12, scalar parameters", measure(1, arrays=False, growth=2e11), 0.1),
        row("1e6 points at scale 1e12, array parameters", measure(1, arrays=True, growth=2e11), 0.1),
    ]
