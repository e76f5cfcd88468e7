"""Fisher matrices from typed densities, against plain SymPy's integrals and sums."""

import multiprocessing
import statistics
import time

import sympy as sp
from sympy.core.cache import clear_cache

import symbayes as sb
from benchmarks.harness import Row, best_time, duration

TIME_OUT = 4  # seconds that plain SymPy gets for one matrix

m, x = sp.symbols("m x", real=True)
a, b, s, u = sp.symbols("a b s u", positive=True)
k = sp.Symbol("k", integer=True, nonnegative=True)
z, line, half = (x - m) / s, (x, -sp.oo, sp.oo), (u, 0, sp.oo)
p, counts = a / (1 + a), (k, 0, sp.oo)

DENSITIES = {
    "normal": (sp.exp(-(z**2) / 2) / (sp.sqrt(2 * sp.pi) * s), line, (m, s)),
    "lognormal": (sp.exp(-((sp.log(u) - m) ** 2) / (2 * s**2)) / (sp.sqrt(2 * sp.pi) * s * u), half, (m, s)),
    "gamma": (b**a * u ** (a - 1) * sp.exp(-b * u) / sp.gamma(a), half, (a, b)),
    "inverse gamma": (b**a * u ** (-a - 1) * sp.exp(-b / u) / sp.gamma(a), half, (a, b)),
    "beta": (u ** (a - 1) * (1 - u) ** (b - 1) / sp.beta(a, b), (u, 0, 1), (a, b)),
    "inverse Gaussian": (
        sp.sqrt(b / (2 * sp.pi * u**3)) * sp.exp(-b * (u - a) ** 2 / (2 * a**2 * u)),
        half,
        (a, b),
    ),
    "Weibull": (a / s * (u / s) ** (a - 1) * sp.exp(-((u / s) ** a)), half, (a, s)),
    "Gumbel": (sp.exp(-z - sp.exp(-z)) / s, line, (m, s)),
    "Cauchy": (1 / (sp.pi * s * (1 + z**2)), line, (m, s)),
    "Student t": (
        (1 + z**2 / a) ** (-(a + 1) / 2) / (s * sp.sqrt(a) * sp.beta(a / 2, sp.S.Half)),
        line,
        (a, m, s),
    ),
    "logistic": (sp.exp(-z) / (s * (1 + sp.exp(-z)) ** 2), line, (m, s)),
    "Laplace": (sp.exp(-abs(x - m) / s) / (2 * s), line, (m, s)),
    "Lomax": (a * s**a / (u + s) ** (a + 1), half, (a, s)),
    "von Mises": (sp.exp(a * sp.cos(x - m)) / (2 * sp.pi * sp.besseli(0, a)), (x, -sp.pi, sp.pi), (m, a)),
    "Poisson": (a**k * sp.exp(-a) / sp.factorial(k), counts, (a,)),
    "binomial": (sp.binomial(8, k) * p**k * (1 - p) ** (8 - k), (k, 0, 8), (a,)),
    "geometric": ((1 - p) * p**k, counts, (a,)),
}


def _plain(name, answer):
    """Sends the time that SymPy took, or None if it gave no formula."""
    density, limits, parameters = DENSITIES[name]
    total = sp.summation if limits[0].is_integer else sp.integrate
    clear_cache()
    start, log = time.perf_counter(), sp.expand_log(sp.log(density))
    entries = [
        sp.simplify(total(-log.diff(first, second) * density, limits))
        for place, first in enumerate(parameters)
        for second in parameters[place:]
    ]
    answer.send(None if sp.Tuple(*entries).has(sp.Integral, sp.Sum, sp.nan) else time.perf_counter() - start)


def _plain_time(name):
    """In a process of its own, since SymPy may hang."""
    context = multiprocessing.get_context("fork")
    received, sent = context.Pipe(duplex=False)
    process = context.Process(target=_plain, args=(name, sent))
    process.start()
    process.join(TIME_OUT)
    process.kill()
    process.join()
    return received.recv() if received.poll() else None


def _our_time(name):
    density, limits, parameters = DENSITIES[name]
    return best_time(lambda: sb.fisher_information(sb.Density(density, limits), *parameters), 3, cold=True)


def run() -> list[Row]:
    # Each pair is timed together, so that both meet the same load.
    pairs = {name: (_our_time(name), _plain_time(name)) for name in DENSITIES}
    ours = {name: pair[0] for name, pair in pairs.items()}
    theirs = {name: pair[1] for name, pair in pairs.items() if pair[1] is not None}
    ratio = statistics.geometric_mean(theirs[name] / ours[name] for name in theirs)
    slowest = max(ours, key=ours.get)
    solved = f"on the {len(theirs)} of {len(ours)} that it solves within {TIME_OUT} s"
    return [
        Row("Fisher matrices, cold", f"{ratio:.3g}x plain SymPy, {solved}", "10x", ratio >= 10),
        Row(f"slowest Fisher matrix ({slowest})", duration(ours[slowest]), "under 1 s", ours[slowest] <= 1),
    ]
