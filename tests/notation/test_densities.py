import random

import pytest
import sympy as sp

import symbayes as sb
from symbayes.notation import as_density, parse_density

x, p, q, r, a, b, m, v, n, sigma = sp.symbols("x p q r a b m v n sigma")
i = sp.Symbol("i", integer=True)
y, t = sp.IndexedBase("y"), sp.IndexedBase("t")
HALF = sp.S.Half


def mixture():
    return sb.Mixture([(HALF, sb.Beta(p, alpha=8, beta=32)), (HALF, sb.Uniform(p, lower=0, upper=1))])


SAME_AS = {
    "x ~ Gamma(shape=a, rate=0.5)": lambda: sb.Gamma(x, shape=a, rate=HALF),
    "x | a, b ~ Beta(alpha=a, beta=b)": lambda: sb.Beta(x, alpha=a, beta=b),
    "lambda ~ Exponential(rate=2a)": lambda: sb.Exponential(sp.Symbol("lambda"), rate=2 * a),
    "sigma^2 ~ InverseGamma(shape=a, scale=b)": lambda: sb.InverseGamma(sigma**2, shape=a, scale=b),
    "y[i] ~ Poisson(rate=a*t[i])": lambda: sb.Poisson(y[i], rate=a * t[i]),
    "y[i] ~ Poisson(rate=a).over((i, 1, n))": lambda: sb.Poisson(y[i], rate=a).over((i, 1, n)),
    "x ~ Normal(mean=0, sd=1).truncate(0, oo)": lambda: sb.Normal(x, mean=0, sd=1).truncate(0, sp.oo),
    "x ~ Density(a^x exp(-a)/x!, 0, oo, discrete=True)": lambda: sb.Density(
        a**x * sp.exp(-a) / sp.factorial(x), (x, 0, sp.oo), discrete=True
    ),
    "x ~ Density(exp(-x), (x, 0, oo))": lambda: sb.Density(sp.exp(-x), (x, 0, sp.oo)),
    "x ~ Density(Piecewise((p, x == 1), (1 - p, True)), {0, 1})": lambda: sb.Density(
        sp.Piecewise((p, sp.Eq(x, 1)), (1 - p, True)), (x, sp.FiniteSet(0, 1))
    ),
    "x ~ Density(exp(-x) Heaviside(x), -oo, oo)": lambda: sb.Density(
        sp.exp(-x) * sp.Heaviside(x), (x, -sp.oo, sp.oo)
    ),
    "m ~ Flat()": lambda: sb.Flat(m),
    "v ~ Flat(0, ∞)": lambda: sb.Flat((v, 0, sp.oo)),
    "p ~ PointMass(0.5)": lambda: sb.PointMass(p, HALF),
    "p ~ Finite({0: 1/2, 0.5: 1/2})": lambda: sb.Finite(p, {0: HALF, HALF: HALF}),
    "p ~ Mixture([(0.5, Beta(alpha=8, beta=32)), (0.5, Uniform(lower=0, upper=1))])": mixture,
    "p ~ 0.5 Beta(alpha=8, beta=32) + 1/2*Uniform(lower=0, upper=1)": mixture,
    "m ~ Normal(mean=0, variance=v); v ~ Exponential(rate=1)": lambda: sb.Joint(
        sb.Normal(m, mean=0, variance=v), sb.Exponential(v, rate=1)
    ),
}


@pytest.mark.parametrize("text", SAME_AS)
def test_text_gives_the_density_that_python_does(text):
    assert parse_density(text) == SAME_AS[text]()


def test_text_and_sympy_objects_mix_in_one_model():
    rate = sp.Symbol("rate", positive=True)
    prior = sb.Gamma(rate, shape=2, rate=1)
    assert as_density(prior) is prior
    posterior = sb.Model("x ~ Poisson(rate=rate)", prior).observe([3]).posterior()
    assert posterior.variables == (rate,)
    assert dict(posterior.parameters) == {"shape": 5, "rate": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Poisson(rate=2)", "one ~"),
        ("", "one ~"),
        ("x ~ Poison(rate=2)", "Did you mean Poisson"),
        ("x ~ N(0, 1)", "Did you mean Normal"),
        ("x ~ Gamma(2, 1)", "shape=.*rate="),
        ("x ~ Gamma(shape=2)", "rate"),
        ("x ~ Gamma(shape=2, rte=1)", "rate"),
        ("x ~ Poisson(rate=1, rate=2)", "once"),
        ("x ~ Poisson(rate=1, variable=2)", "variable"),
        ("x ~ Poisson(rate=-1)", "rate"),
        ("x ~ exp(-x)", r"Density\(formula"),
        ("x ~ x^2", r"Density\(formula"),
        ("x ~ Density(exp(-x), 0)", "lower, upper"),
        ("x ~ Density(exp(-x))", "range"),
        ("x ~ Finite({1: 0.5, 1.0: 0.5})", "twice"),
        ("x ~ Flat().sample(3)", "truncate"),
        ("pi ~ Flat()", "constants"),
        (3, "Expected a density"),
    ],
)
def test_bad_statements_are_refused_with_a_remedy(text, message):
    with pytest.raises(sb.ModelError, match=message):
        as_density(text)


def test_damaged_statements_give_a_density_or_one_of_our_errors():
    rng, read = random.Random(0), 0
    for _ in range(600):
        text, donor = rng.choices(list(SAME_AS), k=2)
        cut, start = rng.randrange(len(text)), rng.randrange(len(donor))
        damaged = text[:cut] + donor[start : start + rng.randrange(4)] + text[cut + rng.randrange(4) :]
        try:
            read += isinstance(parse_density(damaged), sb.Density)
        except sb.SymbayesError:
            continue
    assert read > 30
