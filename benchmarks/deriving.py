"""Deriving evidences from a cold cache, beside `sp.integrate` on the same kernels."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time

import sympy as sp
from harness import Row, best_time, clear_caches, duration, faster, within

import symbayes as sb

x, t, mu, a, b, k, m, c, w = sp.symbols("x t mu a b k m c w")
y, s, i, j, J = sp.IndexedBase("y"), sp.IndexedBase("s"), *sp.symbols("i j J")
POSITIVE = (x, 0, sp.oo)
SYMPY_TIME_LIMIT = 3.0

# SymPy is given the easiest form of each problem: positive symbols, with the sums already named.
T, A, B, K, N, S, Q = sp.symbols("T A B K N S Q", positive=True)
U, M = sp.symbols("U M", real=True)
BETA = lambda: sb.Beta(t, alpha=a, beta=b), T ** (A - 1) * (1 - T) ** (B - 1), (T, 0, 1)
GAMMA = lambda: sb.Gamma(t, shape=a, rate=b), T ** (A - 1) * sp.exp(-B * T), (T, 0, sp.oo)
INVERSE = lambda: sb.InverseGamma(t, shape=a, scale=b), T ** (-A - 1) * sp.exp(-B / T), (T, 0, sp.oo)
NORMAL = lambda: sb.Normal(t, mean=a, variance=b), sp.exp(-((U - M) ** 2) / (2 * B)), (U, -sp.oo, sp.oo)

CONJUGATE = {
    "Bernoulli": (lambda: sb.Bernoulli(x, p=t), BETA, T**S * (1 - T) ** Q),
    "binomial": (lambda: sb.Binomial(x, trials=k, p=t), BETA, T**S * (1 - T) ** Q),
    "geometric": (lambda: sb.Geometric(x, p=t, start=0), BETA, T**N * (1 - T) ** S),
    "negative binomial": (
        lambda: sb.NegativeBinomial(x, successes=k, p=t),
        BETA,
        T ** (N * K) * (1 - T) ** S,
    ),
    "Poisson": (lambda: sb.Poisson(x, rate=t), GAMMA, T**S * sp.exp(-N * T)),
    "exposures": (lambda: sb.Poisson(y[i], rate=t * s[i]), GAMMA, T**S * sp.exp(-Q * T)),
    "exponential": (lambda: sb.Exponential(x, rate=t), GAMMA, T**N * sp.exp(-S * T)),
    "gamma scale": (lambda: sb.Gamma(x, shape=k, scale=t), INVERSE, T ** (-N * K) * sp.exp(-S / T)),
    "inverse gamma": (lambda: sb.InverseGamma(x, shape=k, scale=t), GAMMA, T ** (N * K) * sp.exp(-S * T)),
    "Laplace": (lambda: sb.Laplace(x, location=m, scale=t), INVERSE, (2 * T) ** -N * sp.exp(-S / T)),
    "Rayleigh": (
        lambda: sb.Density(x / t * sp.exp(-(x**2) / (2 * t)), POSITIVE),
        INVERSE,
        T**-N * sp.exp(-S / (2 * T)),
    ),
    "Maxwell": (
        lambda: sb.Density(sp.sqrt(2 / sp.pi) * x**2 * sp.exp(-(x**2) / (2 * t)) / t**1.5, POSITIVE),
        INVERSE,
        T ** (-3 * N / 2) * sp.exp(-S / (2 * T)),
    ),
    "half-normal": (lambda: sb.HalfNormal(x, precision=t), GAMMA, T ** (N / 2) * sp.exp(-S * T / 2)),
    "Weibull": (
        lambda: sb.Density(t * k * x ** (k - 1) * sp.exp(-t * x**k), POSITIVE),
        GAMMA,
        (K * T) ** N * sp.exp(-S * T),
    ),
    "Pareto": (lambda: sb.Pareto(x, shape=t, minimum=m), GAMMA, T**N * K ** (N * T) * sp.exp(-(T + 1) * S)),
    "inverse Gaussian": (
        lambda: sb.InverseGaussian(x, mean=m, shape=t),
        GAMMA,
        T ** (N / 2) * sp.exp(-S * T / (2 * K**2)),
    ),
    "power law": (lambda: sb.Density(t * x ** (t - 1), (x, 0, 1)), GAMMA, T**N * sp.exp(-(T - 1) * S)),
    "normal variance": (
        lambda: sb.Normal(x, mean=m, variance=t),
        INVERSE,
        (2 * sp.pi * T) ** (-N / 2) * sp.exp(-S / (2 * T)),
    ),
    "lognormal precision": (
        lambda: sb.LogNormal(x, log_mean=m, log_precision=t),
        GAMMA,
        T ** (N / 2) * sp.exp(-S * T / 2),
    ),
    "normal mean": (
        lambda: sb.Normal(x, mean=t, variance=k),
        NORMAL,
        sp.exp(-(Q + N * (U - S) ** 2) / (2 * K)),
    ),
    "linked mean": (
        lambda: sb.Normal(x, mean=c * t + m, variance=k),
        NORMAL,
        sp.exp(-(Q + N * (A * U + M - S) ** 2) / (2 * K)),
    ),
    "slope": (
        lambda: sb.Normal(y[i], mean=t * s[i], variance=k),
        NORMAL,
        sp.exp(-(Q - 2 * U * S + N * U**2) / (2 * K)),
    ),
}

JOINT = {
    "normal-inverse-gamma": lambda: sb.Model(
        sb.Normal(x, mean=mu, variance=t), sb.Normal(mu, mean=m, variance=t / k), INVERSE[0]()
    ),
    "normal-gamma": lambda: sb.Model(
        sb.Normal(x, mean=mu, precision=t), sb.Normal(mu, mean=m, precision=t * k), GAMMA[0]()
    ),
    "two samples": lambda: sb.Model(
        [sb.Normal(x, mean=t, variance=k), sb.Normal(w, mean=t, variance=c)], NORMAL[0]()
    ),
}

BEYOND_TABLES = {
    "moving support": lambda: sb.Model(
        sb.Uniform(x, lower=-t, upper=t), sb.Pareto(t, shape=a, minimum=b)
    ).posterior(),
    "truncated mixture, censored": lambda: (
        sb.Model(
            sb.Exponential(x, rate=t),
            sb.Mixture([(0.3, GAMMA[0]()), (0.7, sb.Gamma(t, shape=2, rate=1))]).truncate(0, 4),
        )
        .observe([1, 2])
        .observe(x > 3)
        .posterior()
    ),
    "spike and slab": lambda: sb.Model(
        sb.Normal(x, mean=t, sd=1), sb.Mixture([(w, sb.PointMass(t, 0)), (1 - w, NORMAL[0]())])
    ).posterior(),
    "unknown size": lambda: sb.Model(
        sb.Binomial(x, trials=t, p=0.25), sb.Poisson(t, rate=a), n=1
    ).posterior(),
    "Bessel": lambda: sb.Model(sb.Normal(x, mean=0, variance=t), GAMMA[0]()).evidence(),
    "Kummer": lambda: sb.Model(sb.Poisson(x, rate=c * t), BETA[0]()).evidence(),
    "Gauss": lambda: sb.Model(sb.Bernoulli(x, p=0.9 * t), BETA[0]()).evidence(),
    "von Mises": lambda: sb.Model(
        sb.VonMises(x, direction=t, concentration=k), sb.VonMises(t, direction=m, concentration=c)
    ).evidence(),
    "two-level normal": lambda: sb.Model(
        sb.Normal(y[j, i], mean=s[j], variance=k).over((i, 1, sp.IndexedBase("n")[j]), (j, 1, J)),
        sb.Normal(s[j], mean=mu, variance=t).over((j, 1, J)),
        sb.Flat(mu),
        INVERSE[0](),
    ).conditionals(),
}


def _integrate(kernel: sp.Expr, limits: tuple, options: dict, pipe) -> None:
    clear_caches()
    start = time.perf_counter()
    result = sp.integrate(kernel, limits, **options)
    pipe.send(None if result.has(sp.Integral) else time.perf_counter() - start)


def sympy_time(kernel: sp.Expr, limits: tuple) -> float | None:
    """The better of SymPy's two routes; None if neither gives a closed form in time."""
    times = []
    for options in ({}, {"meijerg": True, "conds": "none"}):
        ours, theirs = multiprocessing.Pipe()
        worker = multiprocessing.get_context("fork").Process(
            target=_integrate, args=(kernel, limits, options, theirs)
        )
        worker.start()
        times.append(ours.recv() if ours.poll(SYMPY_TIME_LIMIT) else None)
        worker.kill()
    return min(filter(None, times), default=None)


def import_times(*imports: str) -> list[float]:
    """Taken in turns, with compiled bytecode, as pip leaves an installed package."""
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}

        def once(modules: str) -> float:
            command = [sys.executable, "-c", f"import {modules}"]
            return best_time(lambda: subprocess.run(command, check=True, env=settings), 1)

        rounds = [list(map(once, imports)) for _ in range(12)]
    return list(map(min, zip(*rounds, strict=True)))


def _slowest(work: str, times: dict[str, float], limit: float) -> Row:
    name = max(times, key=times.__getitem__)
    return within(f"{work}, cold: slowest of {len(times)} ({name})", times[name], limit)


def run() -> list[Row]:
    sp.integrate(GAMMA[1] * sp.exp(-S / T), GAMMA[2], meijerg=True)  # SymPy builds its tables once, untimed
    models = {
        name: lambda own=own, prior=prior: sb.Model(own(), prior[0]())
        for name, (own, prior, _) in CONJUGATE.items()
    }
    ours = {
        name: best_time(lambda build=build: build().evidence(), 3, cold=True)
        for name, build in models.items()
    }
    theirs = {name: sympy_time(kernel * prior[1], prior[2]) for name, (_, prior, kernel) in CONJUGATE.items()}
    solved = {name: seconds for name, seconds in theirs.items() if seconds}

    def everything(model: sb.Model) -> None:
        model.posterior(), model.evidence()
        if len(model.state.structure.samples) == 1 and model.state.structure.samples[0].single:
            model.predictive()

    whole = {
        name: best_time(lambda build=build: everything(build()), 3, cold=True)
        for name, build in (models | JOINT).items()
    }
    mine, plain = import_times("symbayes", "sympy, numpy")
    return [
        faster(
            f"evidence, cold: geometric mean of the {len(solved)} in {len(theirs)} that SymPy solves",
            statistics.geometric_mean(ours[name] for name in solved),
            statistics.geometric_mean(solved.values()),
            "sp.integrate",
            10,
        ),
        _slowest("posterior, evidence and predictive", whole, 0.25),
        _slowest(
            "closed forms beyond the tables",
            {n: best_time(f, 3, cold=True) for n, f in BEYOND_TABLES.items()},
            0.5,
        ),
        Row(
            "import symbayes",
            f"{mine / plain:.2f}x sympy and numpy ({duration(mine)})",
            "at most 1.5x",
            mine <= 1.5 * plain,
        ),
    ]
