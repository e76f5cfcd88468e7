"""Recorded steps hold, and a corrupted one does not."""

import pickle
from dataclasses import replace

import pytest
import sympy as sp

import symbayes as sb
from symbayes.derivation.steps import Binding, Equation, Label, Recognition
from symbayes.integration.laws import Member

x, theta = sp.symbols("x theta")
POISSON = sb.Model("x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=a, rate=b)")
NORMAL = sb.Model("x ~ Normal(mean=mu, sd=sigma)", "mu ~ Normal(mean=m, sd=tau)")
REGRESSION = sb.linear_regression(
    [[1, 0], [1, 1], [1, 2]], [1, 3, 2], unscaled_covariance=2, shape=2, scale=1
)
SHARES = sp.symbols("p1:4")
CALLS = {
    "predictive": (POISSON.subs(a=2, b=1).observe([2, 0, 3, 1]).predictive,),
    "evidence": (NORMAL.evidence,),
    "conjugacy": (POISSON.conjugacy,),
    "marginal": (
        sb.Model("x ~ Normal(mean=m, sd=s)", "m ~ Flat()", "s^2 ~ InverseGamma(shape=a, scale=b)").posterior,
        "m",
    ),
    "moving support": (sb.Model("x ~ Uniform(lower=0, upper=t)", "t ~ Pareto(shape=a, minimum=b)").evidence,),
    "no closed form": (
        sb.Model("x ~ Cauchy(location=t, scale=1)", "t ~ Normal(mean=0, sd=1)").observe([1, 2, 5]).posterior,
    ),
    "indexed": (
        sb.Model(
            "y[j] ~ Poisson(rate=r[j]*t[j])", "r[j] ~ Gamma(shape=a, rate=b)", "b ~ Gamma(shape=c, rate=d)"
        ).conditionals,
    ),
    "censored": (
        sb.Model("x ~ Exponential(rate=r)", "r ~ Gamma(shape=2, rate=1)")
        .observe([1.5, 2])
        .observe(x > 5)
        .posterior,
    ),
    "regression": (REGRESSION.predictive, [1, 5]),
    "simplex": (
        sb.Model(sb.Categorical(x, p=SHARES), sb.Dirichlet(SHARES, alpha=[1, 2, 3]))
        .observe([0, 1, 1])
        .posterior,
    ),
    "mixture": (sb.Mixture([(0.3, sb.Gamma(x, shape="a", rate=1)), (0.7, sb.PointMass(x, 2))]).mean,),
    "expectation": (sb.Gamma(x, shape="a", rate="b").expect, 1 / x),
    "variance": (sb.Poisson(x, rate="r").variance,),
    "probability": (sb.Beta(theta, alpha=8, beta=4).probability, theta <= 0.5),
    "interval": (sb.Gamma(x, shape=3, rate=2).hpd, 0.9),
    "exponential family": (sb.exponential_family, "x ~ Normal(mean=m, variance=v)", "m", "v"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_steps_hold_and_give_the_result(call):
    derivation = sb.explain(*call)
    assert any(isinstance(step, Equation) and step.before is not None for step in derivation.steps)
    assert derivation.failures() == []
    assert derivation.result == call[0](*call[1:])
    assert str(pickle.loads(pickle.dumps(derivation))) == str(derivation)


def corruptions(step):
    slip = sp.Rational(1, 1000)
    if isinstance(step, Equation) and step.before is not None:
        yield replace(step, after=step.after + slip * (step.up_to[0] if step.up_to else 1))
    if isinstance(step, Recognition):
        yield replace(step, log_mass=step.log_mass + slip)
        if isinstance(step.law, Member):
            yield replace(step, law=replace(step.law, values=(step.law.values[0] + 1, *step.law.values[1:])))
    if isinstance(step, Binding):
        (key, value), *others = step.values
        yield replace(step, values=((key, value + 1), *others))


@pytest.mark.parametrize("name", ["predictive", "evidence", "moving support", "indexed", "expectation"])
def test_each_corrupted_step_is_caught(name):
    derivation = sb.explain(*CALLS[name])
    wrong = [each for step in derivation.steps for each in corruptions(step)]
    assert wrong
    for step in wrong:
        assert not replace(derivation, steps=(step,)).verify(), step


@pytest.mark.parametrize("name", ["regression", "simplex"])
def test_a_corrupted_step_in_vectors_is_caught(name):
    derivation = sb.explain(*CALLS[name])
    steps = [step for step in derivation.steps if isinstance(step, Equation) and step.before is not None]
    assert steps
    for step in steps:
        assert not replace(derivation, steps=(replace(step, after=step.after * 2),)).verify()


def test_a_chain_must_join_up():
    derivation = sb.explain(POISSON.posterior)
    steps = list(derivation.steps)
    place = next(k for k, step in enumerate(steps) if getattr(step, "reason", "") == "likelihood times prior")
    steps[place] = replace(steps[place], after=steps[place].after.doit() + theta)
    assert [failure.place for failure in replace(derivation, steps=tuple(steps)).failures()] == [place + 1]


def test_a_density_that_is_right_pointwise_must_also_have_mass_one():
    law = sb.Density(theta**2, (theta, 0, 1)).law
    step = Recognition(Label("p", (theta,)), law.log_density, law, sp.S.Zero)
    (failure,) = sb.Derivation(None, (step,)).failures()
    assert "mass is not 1" in failure.reason


def test_a_step_with_no_value_anywhere_is_not_confirmed():
    step = Equation(Label("f"), sp.Function("g")(x), x, "")
    assert not sb.Derivation(None, (step,)).verify()


def test_a_cached_answer_is_still_explained():
    POISSON.posterior()
    assert sb.explain(POISSON.posterior).steps == sb.explain(POISSON.posterior).steps
    assert any(isinstance(step, Recognition) for step in sb.explain(POISSON.posterior).steps)


def test_a_result_in_place_of_the_call_is_refused():
    with pytest.raises(sb.ModelError, match=r"explain\(model.posterior\)"):
        sb.explain(POISSON.posterior())
