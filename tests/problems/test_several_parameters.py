"""Problems with discrete unknowns, mixtures, hierarchies, vectors and regressions."""

import numpy as np
import sympy as sp
from scipy import special, stats

import symbayes as sb

x, y, theta, mu, sigma, tau, p, a, b, N, k, i, j = sp.symbols("x y theta mu sigma tau p a b N k i j")


def test_capture_and_recapture(same):
    prior = sb.Density(1, (N, 40, 500), discrete=True)
    model = sb.Model(sb.Hypergeometric(x, population=N, marked=20, draws=25), prior).observe(5)
    sizes = np.arange(40, 501)
    same(model.posterior().mean(), np.average(sizes, weights=stats.hypergeom.pmf(5, sizes, 20, 25)))


def test_serial_numbers(same):
    model = sb.Model("x ~ Density(1/N, 1, N, discrete=True)", "N ~ Density(1/N, 1, oo, discrete=True)")
    posterior = model.observe([19, 40, 42, 60]).posterior()
    same(posterior.mean(), special.zeta(4, 60) / special.zeta(5, 60))
    same(posterior.probability(N > 100), special.zeta(5, 101) / special.zeta(5, 60))


def test_binomial_with_both_parameters_unknown(same):
    model = sb.Model(
        sb.Binomial(x, trials=N, p=p), sb.Poisson(N, rate=12), sb.Beta(p, alpha=2, beta=2)
    ).observe([4, 6, 5])
    sizes = np.arange(6, 120)
    weights = (
        stats.poisson.pmf(sizes, 12)
        * special.comb(sizes[:, None], [4, 6, 5]).prod(1)
        * special.beta(17, 3 * sizes - 13)
    )
    same(model.posterior(N).mean(), np.average(sizes, weights=weights))
    same(model.posterior(p).mean(), np.average(17 / (3 * sizes + 4), weights=weights))


def test_change_point_in_counts(same):
    counts = np.array([4, 5, 4, 6, 1, 0, 2, 1])
    model = sb.Model(
        "y[i] ~ Poisson(rate=Piecewise((a, i <= k), (b, True)))",
        "a ~ Gamma(shape=2, rate=1)",
        "b ~ Gamma(shape=2, rate=1)",
        "k ~ Density(1/7, 1, 7, discrete=True)",
    ).observe(y=counts)
    places, before = np.arange(1, 8), counts.cumsum()[:-1]
    after = counts.sum() - before
    weights = (
        special.gamma(2 + before)
        * special.gamma(2 + after)
        / (1.0 + places) ** (2 + before)
        / (9.0 - places) ** (2 + after)
    )
    same(model.posterior(k).pdf(4), weights[3] / weights.sum())


def test_zero_inflated_counts(kernel, same):
    counts = np.array([0, 0, 0, 3, 0, 2, 4, 0])
    likelihood = sb.Mixture([(p, sb.PointMass(x, 0)), (1 - p, sb.Poisson(x, rate=theta))])
    model = sb.Model(likelihood, sb.Beta(p, alpha=1, beta=1), sb.Gamma(theta, shape=2, rate=1)).observe(
        counts
    )
    zeros = np.arange(6)  # how many of the five zeros are structural
    weights = special.comb(5, zeros) * special.beta(zeros + 1, 9 - zeros) / (9.0 - zeros) ** 11
    same(model.posterior(p).mean(), np.average((zeros + 1) / 10, weights=weights))


def test_weight_of_two_known_populations(kernel, same):
    values = [-0.3, 2.8, 3.5, 0.6, 1.7]
    model = sb.Model(
        "x ~ w*Normal(mean=0, sd=1) + (1-w)*Normal(mean=3, sd=1)", "w ~ Beta(alpha=2, beta=2)"
    ).observe(values)
    truth = kernel(
        lambda w: (w * stats.norm.pdf(values) + (1 - w) * stats.norm.pdf(values, 3)).prod() * 6 * w * (1 - w),
        0,
        1,
    )
    same(model.posterior().mean(), truth.mean())
    same(model.evidence(), truth.mass)


def test_two_arms_of_a_trial(kernel, same):
    p1, p2 = sp.symbols("p1 p2")
    arms = [sb.Binomial(x, trials=20, p=p1), sb.Binomial(y, trials=22, p=p2)]
    model = sb.Model(arms, sb.Beta(p1, alpha=0.5, beta=0.5), sb.Beta(p2, alpha=0.5, beta=0.5)).observe(
        x=13, y=8
    )
    truth = kernel(stats.beta(13.5, 7.5).pdf, 0, 1)
    same(model.posterior().probability(p1 > p2), truth.expect(stats.beta(8.5, 14.5).cdf))
    log_odds_ratio = sp.log(p1 / (1 - p1)) - sp.log(p2 / (1 - p2))
    same(model.posterior().expect(log_odds_ratio), special.digamma([13.5, 7.5, 8.5, 14.5]) @ [1, -1, -1, 1])


def test_difference_of_two_means(same):
    m1, m2 = sp.symbols("m1 m2")
    first, second = [5.1, 4.8, 6.0, 5.5], [4.2, 4.9, 3.8, 4.4, 4.6]
    samples = [sb.Normal(x, mean=m1, sd=sigma), sb.Normal(y, mean=m2, sd=sigma)]
    model = sb.Model(samples, sb.Flat(m1), sb.Flat(m2), sb.Density(1 / sigma, (sigma, 0, sp.oo))).observe(
        x=first, y=second
    )
    same(model.posterior(m1 - m2).cdf(0), stats.ttest_ind(first, second, alternative="greater").pvalue)


def test_semi_conjugate_normal(kernel, same):
    values = np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.90, 2.08])
    model = sb.Model(
        "x ~ Normal(mean=mu, precision=tau)",
        "mu ~ Normal(mean=1.9, sd=0.5)",
        "tau ~ Gamma(shape=1, rate=0.01)",
    ).observe(values)
    truth = kernel(
        lambda m: stats.norm.pdf(m, 1.9, 0.5) * (0.01 + ((values - m) ** 2).sum() / 2) ** -5, -2, 6
    )
    same(model.posterior(mu).mean(), truth.mean())
    same(model.conditional(tau).subs(mu=1.8).mean(), 5 / (0.01 + ((values - 1.8) ** 2).sum() / 2))


def test_random_effects_meta_analysis(kernel, same):
    effects, errors = np.array([0.3, -0.1, 0.8, 0.45]), np.array([0.2, 0.25, 0.3, 0.15])
    model = sb.Model(
        "y[j] ~ Normal(mean=theta[j], sd=s[j])",
        "theta[j] ~ Normal(mean=mu, sd=tau)",
        "mu ~ Flat()",
        "tau ~ Cauchy(location=0, scale=0.5).truncate(0, oo)",
    ).observe(y=effects, s=errors)

    def marginal(t):
        w = 1 / (errors**2 + t**2)
        return (
            np.sqrt(w.prod() / w.sum())
            * np.exp(-w @ (effects - w @ effects / w.sum()) ** 2 / 2)
            / (0.25 + t**2)
        )

    same(model.posterior(tau).mean(), kernel(marginal, 0, np.inf).mean())


def test_pump_failures(kernel, same):
    failures, hours = np.array([5, 1, 5, 14]), np.array([94.3, 15.7, 62.9, 126.0])
    counts, t, rate = sp.IndexedBase("y"), sp.IndexedBase("t"), sp.IndexedBase("lam")
    model = sb.Model(
        sb.Poisson(counts[i], rate=rate[i] * t[i]),
        sb.Gamma(rate[i], shape=1.8, rate=b),
        sb.Gamma(b, shape=0.1, rate=1),
    )
    model = model.observe(y=failures, t=hours)
    truth = kernel(
        lambda r: stats.nbinom.pmf(failures, 1.8, r / (r + hours)).prod() * stats.gamma.pdf(r, 0.1), 0, 100
    )
    same(model.posterior(b).mean(), truth.mean())
    same(model.posterior(rate[1]).mean(), truth.expect(lambda r: 6.8 / (r + 94.3)))


def test_lead_in_a_poll(same):
    model = sb.Model(
        "(y1, y2, y3) ~ Multinomial(trials=100, p=[p1, p2, p3])", "(p1, p2, p3) ~ Dirichlet(alpha=[1, 1, 1])"
    )
    model = model.observe(y1=48, y2=40, y3=12)
    p1, p2 = sp.symbols("p1 p2")
    assert model.posterior("p1").parameters == {"alpha": 49, "beta": 54}
    same(model.posterior().probability(p1 > p2), stats.beta.sf(0.5, 49, 41))


def test_mean_of_a_bivariate_normal():
    m1, m2 = sp.symbols("m1 m2")
    noise, rows = np.array([[2, 1], [1, 3]]), np.array([[1.0, 2.0], [0.5, 3.0], [2.0, 2.5]])
    model = sb.Model(
        sb.MultivariateNormal((x, y), mean=(m1, m2), covariance=noise),
        sb.MultivariateNormal((m1, m2), mean=[0, 0], covariance=10 * np.eye(2)),
    ).observe(rows)
    expected = np.linalg.solve(np.eye(2) / 10 + 3 * np.linalg.inv(noise), np.linalg.solve(noise, rows.sum(0)))
    np.testing.assert_allclose(np.array(model.posterior().mean(), float).ravel(), expected)


def test_straight_line_typed_by_hand(same):
    dose, response = [1, 2, 3, 4, 5, 6], [2.1, 3.9, 6.2, 7.8, 10.3, 11.7]
    model = sb.Model(
        "y[i] ~ Normal(mean=a + b*x[i], variance=v)", "a ~ Flat()", "b ~ Flat()", "v ~ Density(1/v, 0, oo)"
    )
    slope = model.observe(x=dose, y=response).posterior("b")
    fit = stats.linregress(dose, response)
    assert slope.family == "StudentT"
    same(slope.quantile(0.975), fit.slope + stats.t.ppf(0.975, 4) * fit.stderr)


def test_prediction_from_a_regression(same):
    design = np.column_stack([np.ones(6), [1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 0]])
    response, row = np.array([2.0, 5.1, 5.8, 9.2, 11.1, 12.3]), np.array([1, 7, 1])
    fitted, (residual,), *_ = np.linalg.lstsq(design, response)
    scale = np.sqrt(residual / 3 * (1 + row @ np.linalg.solve(design.T @ design, row)))
    same(
        sb.linear_regression(design, response).predictive(row).interval(0.9).sup,
        stats.t.ppf(0.95, 3, row @ fitted, scale),
    )
