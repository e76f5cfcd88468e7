"""How time and peak memory grow when a job is made ten times larger."""

import tracemalloc
from collections.abc import Callable

import numpy as np
import sympy as sp
from harness import Row, best_time, clear_caches, duration

import symbayes as sb

x, p, m, w, i, j, J = sp.symbols("x p m w i j J")
y, t, size = map(sp.IndexedBase, "ytn")
# Ten times the work, and some room for the noise of a shared machine.
LINEAR = 13


def rows(count: int) -> Callable[[], object]:
    data = np.random.default_rng(0).normal(3, 2, count)
    priors = sb.Normal(m, mean=0, variance=w), sb.InverseGamma(w, shape=2, scale=1)
    return lambda: sb.Model(sb.Normal(x, mean=m, variance=w), *priors).observe(data).posterior()


def unnamed_rows(count: int) -> Callable[[], object]:
    data = np.random.default_rng(0).standard_cauchy(count)
    return lambda: float(
        sb.Model(sb.Cauchy(x, location=m, scale=1), sb.Flat(m)).observe(data).posterior().mean()
    )


def components(count: int) -> Callable[[], object]:
    prior = sb.Mixture(
        [(sp.Rational(1, count), sb.Beta(p, alpha=k + 1, beta=count - k)) for k in range(count)]
    )
    return lambda: float(sb.Model(sb.Binomial(x, trials=20, p=p), prior).observe(7).posterior().mean())


def groups(count: int) -> Callable[[], object]:
    data = np.random.default_rng(0).normal(size=(count, 5))
    likelihood = sb.Normal(y[j, i], mean=t[j], sd=1).over((i, 1, size[j]), (j, 1, J))
    priors = sb.Normal(t[j], mean=m, sd=2).over((j, 1, J)), sb.Flat(m)
    return lambda: sb.Model(likelihood, *priors).observe(y=data).posterior(m)


def parameters(count: int) -> Callable[[], object]:
    rates = sp.symbols(f"r0:{count}")
    likelihoods = [sb.Poisson(f"x{k}", rate=rate) for k, rate in enumerate(rates)]
    return lambda: sb.Model(likelihoods, *(sb.Gamma(rate, shape=2, rate=1) for rate in rates)).posterior()


def terms(count: int) -> Callable[[], object]:
    formula = sp.exp(-sp.Add(*((x - k) ** 2 for k in range(count))))
    return lambda: sb.Density(formula, (x, -sp.oo, sp.oo)).normalize()


def peak_memory(work: Callable[[], object]) -> int:
    clear_caches()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run() -> list[Row]:
    found = []
    for job, usual in (
        (rows, 10**6),
        (unnamed_rows, 10**3),
        (components, 200),
        (groups, 50),
        (parameters, 4),
        (terms, 50),
    ):
        works = job(usual), job(10 * usual)
        (short, long), (little, much) = (
            [best_time(work, 2, cold=True) for work in works],
            map(peak_memory, works),
        )
        measured = (
            f"time x{long / short:.1f} ({duration(short)} to {duration(long)}), memory x{much / little:.1f}"
        )
        work = f"{job.__name__.replace('_', ' ')}: {usual:,} to {10 * usual:,}"
        found.append(Row(work, measured, f"at most x{LINEAR}", max(long / short, much / little) <= LINEAR))
    return found
