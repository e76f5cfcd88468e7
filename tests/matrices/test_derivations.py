"""Each symbolic result, at random non-square and non-diagonal matrices, against SciPy's densities."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

n, p, d, K = sp.symbols("n p d K", integer=True, positive=True)
sigma2, a, b, g, kappa, nu = sp.symbols("sigma2 a b g kappa nu")
X, R, V = sp.MatrixSymbol("X", n, p), sp.MatrixSymbol("R", n, n), sp.MatrixSymbol("V", p, p)
y = sp.MatrixSymbol("y", n, 1)
beta, m, z = (sp.MatrixSymbol(name, p, 1) for name in ("beta", "m", "z"))
x, mu, m0 = (sp.MatrixSymbol(name, d, 1) for name in ("x", "mu", "m0"))
Sigma, S0, Psi = (sp.MatrixSymbol(name, d, d) for name in ("Sigma", "S0", "Psi"))
Normal, normal = sb.MultivariateNormal, stats.multivariate_normal.logpdf
regression = Normal(y, mean=X * beta, covariance=sigma2 * sp.Identity(n))
scale_free = sb.Density(1 / sigma2, (sigma2, 0, sp.oo))


def covariance(rng, size):
    root = rng.normal(size=(size, size + 2))
    return root @ root.T / size


def at(formula, values):
    """A formula's value, with columns flattened."""
    return np.squeeze(sb.lambdify(list(values), formula)(*values.values()))[()]


def in_scipy(density, values):
    own = {name: at(value, values) for name, value in density.parameters.items()}
    return {
        "MultivariateNormal": lambda: stats.multivariate_normal(own["mean"], own["covariance"]),
        "MultivariateStudentT": lambda: stats.multivariate_t(own["location"], own["scale_matrix"], own["df"]),
        "InverseGamma": lambda: stats.invgamma(own["shape"], scale=own["scale"]),
        "StudentT": lambda: stats.t(own["df"], own["location"], own["scale"]),
        "Normal": lambda: stats.norm(own["mean"], np.sqrt(own["variance"])),
        "Wishart": lambda: stats.wishart(own["df"], own["scale_matrix"]),
        "InverseWishart": lambda: stats.invwishart(own["df"], own["scale_matrix"]),
        "Dirichlet": lambda: stats.dirichlet(own["alpha"]),
    }[density.family]()


def log_density(density, values):
    factors = getattr(density, "factors", [density])
    return sum(in_scipy(factor, values).logpdf(values[factor.variables[0]]) for factor in factors)


@pytest.fixture
def linear():
    rng = np.random.default_rng(1)
    vectors = {symbol: rng.normal(size=3) for symbol in (beta, m, z)}
    matrices = {
        X: rng.normal(size=(7, 3)),
        y: rng.normal(size=7),
        V: covariance(rng, 3),
        R: covariance(rng, 7),
    }
    return vectors | matrices | {sigma2: 0.7, a: 2.3, b: 1.1, g: 5.5}


def log_regression(v):
    return normal(v[y], v[X] @ v[beta], v[sigma2] * np.eye(7))


def log_inverse_gamma(v):
    return stats.invgamma.logpdf(v[sigma2], v[a], scale=v[b])


def g_covariance(v):
    return v[g] * v[sigma2] * np.linalg.inv(v[X].T @ v[X])


LINEAR = {
    "known noise": ([Normal(beta, mean=m, covariance=V)], lambda v: normal(v[beta], v[m], v[V])),
    "normal-inverse-gamma": (
        [Normal(beta, mean=m, covariance=sigma2 * V), sb.InverseGamma(sigma2, shape=a, scale=b)],
        lambda v: normal(v[beta], v[m], v[sigma2] * v[V]) + log_inverse_gamma(v),
    ),
    "g-prior": (
        [
            Normal(beta, mean=m, covariance=g * sigma2 * (X.T * X).I),
            sb.InverseGamma(sigma2, shape=a, scale=b),
        ],
        lambda v: normal(v[beta], v[m], g_covariance(v)) + log_inverse_gamma(v),
    ),
}


@pytest.mark.parametrize("name", LINEAR)
def test_regression_obeys_bayes_rule(name, linear):
    priors, log_prior = LINEAR[name]
    model = sb.Model(regression, *priors, n=1)
    right = log_density(model.posterior(), linear) + at(model.log_evidence(), linear)
    assert right == pytest.approx(log_prior(linear) + log_regression(linear), abs=1e-10)


@pytest.mark.parametrize("name", LINEAR)
def test_regression_predicts_the_ratio_of_evidences(name, linear):
    model = sb.Model(regression, *LINEAR[name][0], n=1)
    new = in_scipy(model.predictive(sb.Normal("w", mean=z.T * beta, variance=sigma2)), linear)
    spread = g_covariance(linear) / linear[sigma2] if name == "g-prior" else linear[V]

    def log_evidence(design, response):
        if name == "known noise":
            return normal(
                response, design @ linear[m], design @ spread @ design.T + 0.7 * np.eye(len(design))
            )
        shape = (design @ spread @ design.T + np.eye(len(design))) * linear[b] / linear[a]
        return stats.multivariate_t.logpdf(response, design @ linear[m], shape, 2 * linear[a])

    longer = log_evidence(np.vstack([linear[X], linear[z]]), np.append(linear[y], 0.4))
    assert new.logpdf(0.4) == pytest.approx(longer - log_evidence(linear[X], linear[y]), abs=1e-10)


@pytest.mark.parametrize("priors", [LINEAR["normal-inverse-gamma"][0], [sb.Flat(beta), scale_free]])
def test_a_marginal_times_the_conditional_is_the_joint(priors, linear):
    model = sb.Model(regression, *priors, n=1)
    assert model.posterior(beta).family == "MultivariateStudentT"
    parts = log_density(model.posterior(beta), linear) + log_density(model.conditional(sigma2), linear)
    assert parts == pytest.approx(log_density(model.posterior(), linear), abs=1e-10)


@pytest.mark.parametrize(
    ("priors", "log_prior"),
    [
        ([sb.Flat(beta), scale_free], lambda v: -np.log(v[sigma2])),
        (
            [Normal(beta, mean=m, covariance=V), sb.InverseGamma(sigma2, shape=a, scale=b)],
            lambda v: normal(v[beta], v[m], v[V]) + log_inverse_gamma(v),
        ),
    ],
)
def test_conditionals_are_in_proportion_to_the_joint(priors, log_prior, linear):
    for variable, density in sb.Model(regression, *priors, n=1).conditionals().items():
        points = [linear, linear | {variable: 1.7 * linear[variable]}]
        gaps = [log_prior(v) + log_regression(v) - log_density(density, v) for v in points]
        assert gaps[0] == pytest.approx(gaps[1], abs=1e-10)


def test_the_flat_posterior_states_its_conditions():
    conditions = sb.Model(regression, sb.Flat(beta), scale_free, n=1).posterior().conditions
    assert {"n > p", "least_pivot(X.T*X) > 0"} <= set(map(str, conditions))


def test_kalman_update(linear):
    model = sb.Model(Normal(y, mean=X * beta, covariance=R), Normal(beta, mean=m, covariance=V), n=1)
    H, P = linear[X], linear[V]
    innovation = H @ P @ H.T + linear[R]
    gain = P @ H.T @ np.linalg.inv(innovation)
    found = in_scipy(model.posterior(), linear)
    np.testing.assert_allclose(found.mean, linear[m] + gain @ (linear[y] - H @ linear[m]), atol=1e-12)
    np.testing.assert_allclose(found.cov, P - gain @ H @ P, atol=1e-12)
    assert at(model.log_evidence(), linear) == pytest.approx(normal(linear[y], H @ linear[m], innovation))
    np.testing.assert_allclose(in_scipy(model.observe([]).predictive(), linear).cov, innovation)


@pytest.fixture
def sample():
    rng = np.random.default_rng(2)
    values = {symbol: covariance(rng, 3) for symbol in (Sigma, S0, Psi)}
    return rng.normal(size=(6, 3)), values | {
        mu: rng.normal(size=3),
        m0: rng.normal(size=3),
        kappa: 1.5,
        nu: 4.2,
    }


def with_statistics(values, rows):
    centred = rows - rows.mean(axis=0)
    return values | {"x_mean": rows.mean(axis=0), "x_scatter": centred.T @ centred, "n": len(rows)}


def log_wishart(v):
    return stats.wishart.logpdf(v[Sigma], v[nu], v[Psi])


def log_inverse_wishart(v):
    return stats.invwishart.logpdf(v[Sigma], v[nu], v[Psi])


inverse_wishart = sb.InverseWishart(Sigma, df=nu, scale_matrix=Psi)
wishart = sb.Wishart(Sigma, df=nu, scale_matrix=Psi)
VECTORS = {
    "mean": ("covariance", [Normal(mu, mean=m0, covariance=S0)], lambda v: normal(v[mu], v[m0], v[S0])),
    "covariance": ("covariance", [inverse_wishart], log_inverse_wishart),
    "precision": ("precision", [wishart], log_wishart),
    "normal-inverse-Wishart": (
        "covariance",
        [Normal(mu, mean=m0, covariance=Sigma / kappa), inverse_wishart],
        lambda v: normal(v[mu], v[m0], v[Sigma] / v[kappa]) + log_inverse_wishart(v),
    ),
    "normal-Wishart": (
        "precision",
        [Normal(mu, mean=m0, precision=kappa * Sigma), wishart],
        lambda v: normal(v[mu], v[m0], np.linalg.inv(v[kappa] * v[Sigma])) + log_wishart(v),
    ),
}


@pytest.mark.parametrize("name", VECTORS)
def test_normal_samples_obey_bayes_rule(name, sample):
    (keyword, priors, log_prior), (rows, given) = VECTORS[name], sample
    model, v = (
        sb.Model(Normal(x, mean=mu, **{keyword: Sigma}), *priors),
        with_statistics(sample[1], sample[0]),
    )
    spread = v[Sigma] if keyword == "covariance" else np.linalg.inv(v[Sigma])
    evidence = at(model.log_evidence(), v)
    joint = log_prior(v) + normal(rows, v[mu], spread).sum()
    assert log_density(model.posterior(), v) + evidence == pytest.approx(joint, abs=1e-10)
    earlier = with_statistics(given, rows[:-1])
    predicted = in_scipy(model.predictive(), earlier).logpdf(rows[-1])
    assert predicted == pytest.approx(evidence - at(model.log_evidence(), earlier), abs=1e-10)
    known = {key: value for key, value in given.items() if key in model.state.structure.known}
    observed = (
        model.subs(known).observe(rows[:2]).observe(model.summarize(rows[2:5]) + model.summarize(rows[5]))
    )
    assert float(observed.log_evidence()) == pytest.approx(evidence, abs=1e-10)


@pytest.mark.parametrize("name", ["normal-inverse-Wishart", "normal-Wishart"])
def test_the_mean_is_marginally_student(name, sample):
    keyword, priors, _ = VECTORS[name]
    model, v = (
        sb.Model(Normal(x, mean=mu, **{keyword: Sigma}), *priors),
        with_statistics(sample[1], sample[0]),
    )
    parts = log_density(model.posterior(mu), v) + log_density(model.conditional(Sigma), v)
    assert parts == pytest.approx(log_density(model.posterior(), v), abs=1e-10)


def test_scatter_keeps_its_digits_far_from_the_origin():
    rows = np.random.default_rng(3).integers(-99, 99, size=(60_000, 2)) / 8
    model = sb.Model(Normal(x, mean=mu, covariance=Sigma), sb.Flat(mu), inverse_wishart).subs(
        nu=3, Psi=np.eye(2)
    )
    found = model.observe(rows + 1e9).posterior(Sigma).parameters["scale_matrix"]
    np.testing.assert_allclose(np.array(found, float), np.cov(rows.T) * 59_999 + np.eye(2), rtol=1e-12)


def test_dirichlet_for_any_number_of_outcomes():
    probabilities, alpha, counts = (sp.MatrixSymbol(name, K, 1) for name in ("p", "alpha", "x"))
    prior, rows = (
        sb.Dirichlet(probabilities, alpha=alpha),
        np.array([[1, 0, 4, 1], [2, 2, 1, 1], [0, 0, 6, 0]]),
    )
    weights, point = np.array([0.5, 1.5, 2, 3]), np.array([0.1, 0.2, 0.3, 0.4])
    model = sb.Model(sb.Multinomial(counts, trials=6, p=probabilities), prior).subs(alpha=weights)
    joint = stats.dirichlet.logpdf(point, weights) + stats.multinomial.logpmf(rows, 6, point).sum()
    seen = model.observe(rows)
    assert seen.posterior().logpdf(point) + float(seen.log_evidence()) == pytest.approx(joint, abs=1e-11)
    predicted = stats.dirichlet_multinomial.logpmf(rows[0], weights + rows.sum(axis=0), 6)
    assert seen.predictive().logpdf(rows[0]) == pytest.approx(predicted, abs=1e-11)
    outcomes = sb.Model(sb.Categorical("x", p=probabilities), prior)
    assert str(outcomes.posterior().parameters["alpha"]) == "alpha + x_counts"
    urn = outcomes.subs(alpha=[1, 1, 2]).observe([0, 2, 2])
    assert urn.evidence() == sp.Rational(1 * 2 * 3, 4 * 5 * 6)
    assert list(urn.predictive().parameters["p"]) == [sp.Rational(k, 7) for k in (2, 1, 4)]


def test_dirichlet_in_tuples():
    ps, xs = sp.symbols("p1:4"), sp.symbols("x1:4")
    prior = sb.Dirichlet(ps, alpha=[1, 1, 2])
    model = sb.Model(sb.Multinomial(xs, trials=5, p=ps), prior).observe([[1, 2, 2], [0, 0, 5]])
    assert list(model.posterior().parameters["alpha"]) == [2, 3, 9]
    assert model.posterior(ps[0]) == sb.Beta(ps[0], alpha=2, beta=12)
    assert model.predictive().family == "DirichletMultinomial"
    assert model.predictive(sb.Binomial("k", trials=3, p=ps[0])).family == "BetaBinomial"
    rest = sb.Categorical("x", p=(ps[0], ps[1], 1 - ps[0] - ps[1]))
    assert list(sb.Model(rest, prior).observe([2, 2, 0]).posterior().parameters["alpha"]) == [2, 1, 4]
    with pytest.raises(sb.DataError):
        model.observe([[1, 2, 3]])


def test_hardy_weinberg_proportions_give_a_beta():
    t = sp.Symbol("t")
    counts = sb.Multinomial("x", trials=10, p=(t**2, 2 * t * (1 - t), (1 - t) ** 2))
    model = sb.Model(counts, sb.Beta(t, alpha=1, beta=1)).observe([[3, 5, 2], [1, 1, 8]])
    assert model.posterior() == sb.Beta(t, alpha=15, beta=27)


def test_models_with_no_family_are_refused():
    model = sb.Model(
        Normal(x, mean=mu, covariance=Sigma), Normal(mu, mean=m0, covariance=S0), inverse_wishart
    )
    with pytest.raises(sb.NoClosedFormError, match="conditionals"):
        model.posterior()
    assert [each.family for each in model.conditionals().values()] == ["MultivariateNormal", "InverseWishart"]
    with pytest.raises(sb.ModelError):
        sb.Model(sb.Categorical("x", p=beta), Normal(beta, mean=m, covariance=V))


def test_information_of_the_linear_model(linear):
    information = sb.fisher_information(regression, beta, sigma2)
    np.testing.assert_allclose(at(information.blocks[0, 0], linear), linear[X].T @ linear[X] / 0.7)
    assert information.blocks[1, 1][0] == n / (2 * sigma2**2)
    assert sb.jeffreys_prior(regression, beta, sigma2).expr == sigma2 ** (-p / 2 - 1)
    assert sb.jeffreys_prior(regression, beta, sigma2, independent=True).expr == 1 / sigma2


def test_information_of_the_multinomial():
    ps, xs = sp.symbols("p1:4"), sp.symbols("x1:4")
    assert sb.jeffreys_prior(sb.Multinomial(xs, trials=n, p=ps), *ps) == sb.Dirichlet(ps, alpha=[0.5] * 3)
    free = sb.Multinomial(xs, trials=10, p=(*ps[:2], 1 - ps[0] - ps[1]))
    information = sb.fisher_information(free, *ps[:2]).subs({ps[0]: 0.2, ps[1]: 0.3})
    shares = stats.multinomial(10, [0.2, 0.3, 0.5]).cov()[:2, :2] / 100
    np.testing.assert_allclose(np.array(information, float), np.linalg.inv(shares))


@pytest.mark.parametrize("question", ["posterior", "log_evidence", "predictive"])
def test_recorded_steps_hold(question):
    model = sb.Model(Normal(x, mean=mu, covariance=Sigma), *VECTORS["normal-inverse-Wishart"][1])
    assert sb.explain(getattr(model, question)).verify()


def test_a_spherical_normal_is_repeated_like_any_other():
    spherical = sp.Identity(d)
    model = sb.Model(Normal(x, mean=mu, covariance=spherical), Normal(mu, mean=m0, covariance=spherical))
    assert list(model.subs(m0=[0, 0]).observe([[1, 2], [2, 4]]).posterior().mean()) == [1, 2]


def test_a_correlation_has_a_numeric_posterior():
    r, rows = sp.Symbol("r"), [[1, 0.8], [-0.5, -0.9], [0.3, 0.6]]
    pair = Normal(sp.symbols("u v"), mean=[0, 0], covariance=[[1, r], [r, 1]])
    model = sb.Model(pair, sb.Uniform(r, lower=-1, upper=1)).observe(rows)
    wanted = integrate.quad(lambda r: np.exp(normal(rows, cov=[[1, r], [r, 1]]).sum()) / 2, -0.9999, 0.9999)[
        0
    ]
    assert float(model.evidence()) == pytest.approx(wanted, rel=1e-7)


def test_a_mixture_of_dirichlets_stays_on_the_simplex():
    ps, xs = sp.symbols("p1:4"), sp.symbols("x1:4")
    prior = sb.Mixture([(0.5, sb.Dirichlet(ps, alpha=[k] * 3)) for k in (1, 5)])
    posterior = sb.Model(sb.Multinomial(xs, trials=10, p=ps), prior, n=1).observe([3, 5, 2]).posterior()
    masses = np.array([stats.dirichlet_multinomial.pmf([3, 5, 2], [k] * 3, 10) for k in (1, 5)])
    assert float(posterior.mean()[0]) == pytest.approx(masses @ [4 / 13, 8 / 25] / masses.sum())
    assert posterior.pdf([0.2, 0.3, 0.6]) == 0


def test_the_number_of_trials_is_known():
    with pytest.raises(sb.ModelError, match="add up"):
        sb.Model(sb.Multinomial(("u", "v"), trials="t", p=[0.5, 0.5]), sb.Poisson("t", rate=3))
