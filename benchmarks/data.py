"""Reducing data to statistics, against NumPy."""

import numpy as np
from harness import Row, best_time, faster, within

import symbayes as sb

SMALL_SAMPLES = 200


def _small_sample_time(model: sb.Model, samples: np.ndarray) -> float:
    """The mean time for a sample not seen before, so that no cached answer is reused."""
    first, *rest = samples.tolist()
    model.observe(first).posterior()
    return best_time(lambda: [model.observe(sample).posterior() for sample in rest], repeats=1) / len(rest)


def run() -> list[Row]:
    rng, shape = np.random.default_rng(0), (SMALL_SAMPLES, 10)
    normal = sb.Model(
        "x ~ Normal(mean=m, variance=v)",
        "m ~ Normal(mean=0, variance=v)",
        "v ~ InverseGamma(shape=2, scale=2)",
    )
    poisson = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)")
    values, counts = rng.normal(size=10**8), rng.poisson(5, 10**7)
    return [
        faster(
            "summarise 1e8 normal values, validation included",
            best_time(lambda: normal.summarize(values)),
            best_time(values.var),
            "np.var",
            2,
        ),
        faster(
            "summarise 1e7 counts exactly, log factorials included",
            best_time(lambda: poisson.summarize(counts)),
            best_time(lambda: np.unique(counts, return_counts=True)),
            "np.unique",
        ),
        within("observe and posterior, 10 counts", _small_sample_time(poisson, rng.poisson(5, shape)), 1e-3),
        within(
            "observe and posterior, 10 floats, mean and variance unknown",
            _small_sample_time(normal, rng.normal(size=shape)),
            1e-3,
        ),
    ]
