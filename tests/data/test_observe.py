"""Data on their way through a model."""

import json
import re
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy as sp

import symbayes as sb


def poisson():
    return sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)")


def binomial():
    return sb.Model("x ~ Binomial(trials=m, p=p)", "p ~ Beta(alpha=1, beta=1)")


def normal(m0=0, k0=1, a0=2, b0=2):
    mean, variance = sp.symbols("m v")
    return sb.Model(
        sb.Normal("x", mean=mean, variance=variance),
        sb.Normal(mean, mean=m0, variance=variance / k0),
        sb.InverseGamma(variance, shape=a0, scale=b0),
    )


def parameters(model, *variable):
    return tuple(model.posterior(*variable).parameters.values())


@pytest.mark.parametrize(
    "data",
    [
        [1, 0, 1],
        (True, False, True),
        [1.0, 0.0, 1.0],
        np.array([1, 0, 1], dtype=np.int8),
        pd.Series([1, 0, 1], index=[7, 5, 6]),
        pd.DataFrame({"x": [1, 0, 1], "note": ["a", "b", None]}),
        pl.Series([True, False, True]),
        pl.DataFrame({"x": [1.0, 0.0, 1.0]}),
        da.from_array(np.array([1.0, 0.0, 1.0]), chunks=2),
        sb.Summary(n=3, mean=2 / 3),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_form_gives_one_exact_posterior(data):
    assert parameters(poisson().observe(data)) == (sp.Integer(4), sp.Integer(4))


def test_one_value_and_none():
    assert parameters(poisson().observe(3)) == (5, 2)
    assert parameters(poisson().observe([])) == (2, 1)


@pytest.mark.parametrize("bad", [float("nan"), None, pd.NA, float("inf"), "2", -3, 1.5], ids=repr)
def test_a_bad_count_is_refused_with_its_row(bad):
    with pytest.raises(sb.DataError, match="Row 2"):
        poisson().observe([1, 0, bad])


def test_trials_broadcast_and_bound_the_successes():
    assert parameters(binomial().observe(x=[5, 7], m=10)) == (13, 9)
    with pytest.raises(sb.DataError, match="Row 0"):
        binomial().observe(x=10, m=3)
    with pytest.raises(sb.DataError):
        binomial().observe([10]).subs(m=3)
    with pytest.raises(sb.DataError):
        binomial().subs(m=3).observe(sb.Summary(n=1, sum=10))


def test_a_small_integer_type_does_not_overflow():
    model = sb.Model("x ~ Normal(mean=0, variance=v)", "v ~ InverseGamma(shape=1, scale=1)")
    assert parameters(model.observe(np.full(100, 300, dtype=np.int16))) == (51, 1 + 50 * 300**2)


def test_summaries_give_what_the_rows_do():
    model = normal(m0=1, k0=sp.S.Half, a0=3, b0=2)
    rows = [0.7, 2.1, 4.4, 1.3]
    typed = sb.Summary(n=4, sum=8.5, sums={sp.Symbol("x") ** 2: 25.95})
    for data in (rows, typed, model.summarize(rows[:1]) + model.summarize(rows[1:])):
        assert [float(value) for value in parameters(model.observe(data), "v")] == pytest.approx([5, 6.225])
    with pytest.raises(sb.DataError, match="sample_sd"):
        model.observe(sb.Summary(n=4, mean=2)).posterior()


@pytest.mark.parametrize("spelling", [lambda x: sp.loggamma(x + 1), lambda x: sp.log(sp.factorial(x))])
def test_an_evidence_from_a_summary_with_log_factorials(spelling):
    summary = sb.Summary(n=2, sum=5, sums={spelling(sp.Symbol("x")): sp.log(2 * 6)})
    assert float(poisson().observe(summary).evidence()) == pytest.approx(720 / 3**7 / 12)


def test_a_close_fit_keeps_its_residuals_through_a_summary():
    line = sb.Model(
        "y[i] ~ Normal(mean=b*t[i], variance=v)", "b ~ Flat()", "v ~ InverseGamma(shape=1, scale=1)"
    )
    times, noise = np.random.default_rng(0).normal(size=(2, 200))
    values = 1e6 * times + noise
    t, y = (np.array([Fraction(entry) for entry in column]) for column in (times, values))
    expected = 1 + (y @ y - (t @ y) ** 2 / (t @ t)) / 2
    for model in (line.observe(y=values, t=times), line.observe(line.summarize(y=values, t=times))):
        assert float(model.posterior("v").parameters["scale"]) == pytest.approx(float(expected), rel=1e-12)


def test_large_offsets_against_reference_values(shared, tmp_path):
    cases = json.loads((shared / "reference" / "hard_values.json").read_text())["cases"]
    chosen = [case for case in cases if case["quantity"] == "nig_posterior_b"]
    assert chosen
    for case in chosen:
        prior = dict(case["inputs"])
        values = prior.pop("loc") + (np.arange(prior.pop("n")) * 7919 % 1009 - 504) / 256
        model, path = normal(**prior), tmp_path / f"{case['id']}.npy"
        np.save(path, values)
        for data in (np.load(path, mmap_mode="r"), sum(map(model.summarize, np.array_split(values, 7)))):
            scale = model.observe(data).posterior("v").parameters["scale"]
            assert float(scale) == pytest.approx(float(case["value"]), rel=1e-13)


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_the_certified_values_of_nist_are_met_exactly(shared, number):
    header, _, body = (shared / "data" / "nist" / f"NumAcc{number}.dat").read_text().rpartition("--")
    mean, sd = (re.search(rf"Sample {name}.*:\s*(\S+)", header)[1] for name in ("Mean", "Standard"))
    summary = normal().summarize(map(Fraction, body.split()))
    assert (summary.mean, summary.sample_sd) == (sp.Rational(mean), sp.Rational(sd))
