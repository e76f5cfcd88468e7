"""The families of vectors and matrices as densities, and matrix formulas as functions."""

import json
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb

S, MEAN = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 1.5]]), [1.0, -2.0, 0.5]
P, ALPHA = [0.2, 0.3, 0.5], [1.5, 2.0, 4.0]
FAMILIES = {
    "MultivariateNormal": ({"mean": MEAN, "covariance": S}, stats.multivariate_normal(MEAN, S)),
    "MultivariateStudentT": (
        {"df": 9, "location": MEAN, "scale_matrix": S},
        stats.multivariate_t(MEAN, S, 9),
    ),
    "Wishart": ({"df": 6.5, "scale_matrix": S}, stats.wishart(6.5, S)),
    "InverseWishart": ({"df": 16, "scale_matrix": S}, stats.invwishart(16, S)),
    "Dirichlet": ({"alpha": ALPHA}, stats.dirichlet(ALPHA)),
    "Multinomial": ({"trials": 7, "p": P}, stats.multinomial(7, P)),
    "DirichletMultinomial": ({"trials": 7, "alpha": ALPHA}, stats.dirichlet_multinomial(ALPHA, 7)),
}
CASES = [(name, "x") for name in FAMILIES] + [
    (name, sp.symbols("x1:4")) for name in FAMILIES if "Wishart" not in name
]


def scipy_log(frozen, point):
    return (getattr(frozen, "logpmf", None) or frozen.logpdf)(point)


@pytest.mark.parametrize(("name", "variable"), CASES)
def test_densities_draws_and_moments_agree(name, variable):
    keywords, frozen = FAMILIES[name]
    density = getattr(sb, name)(variable, **keywords)
    draws = density.sample(40_000, rng=0)
    wanted = [scipy_log(frozen, draw) for draw in draws[:5]]
    np.testing.assert_allclose(density.logpdf(draws[:5]), wanted, rtol=1e-11)
    assert scipy_log(density.to_scipy(), draws[0]) == pytest.approx(wanted[0])
    assert float(density.logpdf(sp.Matrix(draws[0]))) == pytest.approx(wanted[0])
    mean, variance = (np.array(each, float).squeeze() for each in (density.mean(), density.variance()))
    observed = draws.var(axis=0) if draws.ndim == 3 else np.cov(draws.T)
    assert (abs(draws.mean(axis=0) - mean) < 5 * draws.std(axis=0) / 200).all()
    np.testing.assert_allclose(observed, variance, atol=0.06 * variance.max())
    logs = density.logpdf(draws)
    assert float(density.entropy()) == pytest.approx(-logs.mean(), abs=5 * logs.std() / 200)
    assert density.logpdf(np.array(density.mode(), float).squeeze()) >= logs.max() - 1e-12
    assert pickle.loads(pickle.dumps(density)) == density
    assert density.family == name


def test_points_off_the_support():
    assert sb.Dirichlet("p", alpha=ALPHA).pdf([[0.2, 0.3, 0.6], [-0.1, 0.6, 0.5]]).tolist() == [0, 0]
    assert sb.Multinomial("x", trials=7, p=P).pdf([[1, 2, 3], [0.5, 2.5, 4]]).tolist() == [0, 0]
    assert sb.Multinomial("x", trials=2, p=[0, 0.5, 0.5]).pdf([[0, 1, 1], [1, 1, 0]]) == pytest.approx(
        [0.5, 0]
    )
    assert sb.Wishart("V", df=3, scale_matrix=np.eye(2)).logpdf([[1, 2], [2, 1]]) == -np.inf


def test_counts_keep_their_digits(shared):
    cases = json.loads((shared / "reference" / "hard_values.json").read_text())["cases"]
    for case in (case for case in cases if case["quantity"] == "dirichlet_multinomial_logpmf"):
        counts, alpha = case["inputs"]["counts"], case["inputs"]["alpha"]
        found = sb.DirichletMultinomial("x", trials=sum(counts), alpha=alpha).logpdf(counts)
        assert found == pytest.approx(float(case["value"]), rel=1e-12)


def test_an_outcome_is_an_ordinary_scalar():
    outcome = sb.Categorical("x", p=P)
    assert (outcome.pdf(1), outcome.cdf(1), outcome.mode()) == (pytest.approx(0.3), pytest.approx(0.5), 2)
    assert outcome.variance() == sp.Rational(61, 100)


def test_moments_say_when_they_exist():
    df = sp.Symbol("df")
    mean = sb.MultivariateStudentT("x", df=df, location=[1, 2], scale_matrix=np.eye(2)).mean()
    assert list(mean.subs(df, 2)) == [1, 2]
    assert mean.subs(df, 1).has(sp.nan)
    with pytest.raises(sb.ImproperError):
        sb.InverseWishart("V", df=3, scale_matrix=np.eye(2)).mean()


def test_divergence_of_two_normals():
    first, second = (sb.MultivariateNormal("x", mean=m, covariance=c) for m, c in ((MEAN, S), (P, np.eye(3))))
    gap = np.subtract(MEAN, P)
    wanted = (np.trace(S) + gap @ gap - 3 - np.linalg.slogdet(S)[1]) / 2
    assert float(sb.kl_divergence(first, second)) == pytest.approx(wanted)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sb.MultivariateNormal("x", mean=[0, 0], covariance=[[1, 2], [2, 1]]),
        lambda: sb.MultivariateNormal("x", mean=[0, 0], covariance=[[1, 0.5], [0.2, 1]]),
        lambda: sb.MultivariateNormal("x", mean=[0, 0], covariance=[[1, 1], [1, 1]]),
        lambda: sb.MultivariateNormal("x", mean=[0, 0], covariance=S),
        lambda: sb.MultivariateNormal("x", mean=MEAN, covariance=S, precision=S),
        lambda: sb.MultivariateNormal("x", mean=[0, 0], covariance=[[1, "r"], ["r", 1]]).subs(r=2),
        lambda: sb.MultivariateNormal("x", mean=[0, 0], covariance="V").subs(V=[[1, 2], [2, 1]]),
        lambda: sb.Wishart("V", df=2, scale_matrix=S),
        lambda: sb.Dirichlet("p", alpha=[1, 0, 1]),
        lambda: sb.Categorical("x", p=[0.5, 0.6]),
        lambda: sb.Multinomial("x", trials=2.5, p=P),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(sb.ModelError):
        make()


def test_compiled_formulas_check_shapes():
    size = sp.Symbol("d", integer=True, positive=True)
    A, v, m = sp.MatrixSymbol("A", size, size), sp.MatrixSymbol("v", size, 1), sp.MatrixSymbol("m", size, 1)
    density = sb.MultivariateNormal(v, mean=m, precision=A)
    wanted = stats.multivariate_normal(MEAN, np.linalg.inv(S)).logpdf(P)
    scope = {}
    exec(sb.source([A, v, m], density.log_expr), scope)
    for function in (
        sb.lambdify([A, v, m], density),
        sb.lambdify([A, v, m], density.log_expr),
        scope["formula"],
    ):
        assert function(S, np.reshape(P, (3, 1)), MEAN) == pytest.approx(wanted, rel=1e-13)
        with pytest.raises((sb.DataError, ValueError)):
            function(S, P, [1.0])
    form = sb.lambdify([A, v, m], v.T * A * (v - m))(S, np.reshape(P, (3, 1)), MEAN)
    assert form.shape == (1, 1)
    assert form.item() == pytest.approx(P @ S @ np.subtract(P, MEAN))


def test_check_draws_covariances_and_probabilities():
    v, C = sp.MatrixSymbol("v", 2, 1), sp.MatrixSymbol("C", 2, 2)
    normal = sb.MultivariateNormal(v, mean=[0, 0], covariance=C)
    assert sb.check(lambda v, C: stats.multivariate_normal(cov=C).logpdf(v.ravel()), [v, C], normal)
    assert sb.check(lambda v: stats.dirichlet([2, 3]).logpdf(v.ravel()), [v], sb.Dirichlet(v, alpha=[2, 3]))
    assert not sb.check(
        lambda v: stats.dirichlet([3, 2]).logpdf(v.ravel()), [v], sb.Dirichlet(v, alpha=[2, 3])
    )


def test_a_matrix_density_cannot_be_typed():
    C = sp.MatrixSymbol("C", 2, 2)
    with pytest.raises(sb.ModelError, match="named family"):
        sb.Density(sp.exp(-sp.Trace(C)), C)
