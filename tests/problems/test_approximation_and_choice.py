"""Problems on information, large samples, decisions and the choice of a model."""

import numpy as np
import sympy as sp
from scipy import optimize, special, stats

import symbayes as sb

x, y, theta, mu, sigma, p, a, b, c, d = sp.symbols("x y theta mu sigma p a b c d")


def test_information_in_a_weibull():
    found = sb.fisher_information(sb.Weibull(x, shape=a, scale=b), a, b).subs({a: 2, b: 3})
    g = 1 - np.euler_gamma
    np.testing.assert_allclose(np.array(found, float), [[(g**2 + np.pi**2 / 6) / 4, -g / 3], [-g / 3, 4 / 9]])


def test_jeffreys_prior_under_inverse_sampling():
    likelihood = sb.NegativeBinomial(x, successes=3, p=p)
    posterior = sb.Model(likelihood, sb.jeffreys_prior(likelihood, p)).observe(9).posterior()
    assert posterior.parameters == {"alpha": 3, "beta": sp.Rational(19, 2)}


def test_jeffreys_prior_for_a_constant_coefficient_of_variation(kernel, same):
    likelihood = sb.Normal(x, mean=theta, sd=theta)
    assert sb.fisher_information(likelihood, theta)[0, 0] == 3 / theta**2
    model = sb.Model(likelihood, sb.jeffreys_prior(likelihood, theta)).observe([1.2, 3.4, 0.7, 2.2])
    same(
        model.posterior().mean(),
        kernel(lambda t: stats.norm.pdf([1.2, 3.4, 0.7, 2.2], t, t).prod() / t, 0, np.inf).mean(),
    )


def test_laplace_for_a_poisson_regression(same):
    dose, counts = np.array([0, 1, 2, 3]), np.array([1, 3, 4, 11])
    model = sb.Model(
        "y[i] ~ Poisson(rate=exp(a + b*x[i]))", "a ~ Normal(mean=0, sd=2)", "b ~ Normal(mean=0, sd=2)"
    )
    design = np.column_stack([np.ones(4), dose])
    mode = optimize.fsolve(lambda w: design.T @ (counts - np.exp(design @ w)) - w / 4, [0, 1], xtol=1e-12)
    rates = np.exp(design @ mode)
    peak = stats.poisson.logpmf(counts, rates).sum() + stats.norm.logpdf(mode, 0, 2).sum()
    expected = peak + np.log(2 * np.pi) - np.linalg.slogdet(design.T * rates @ design + np.eye(2) / 4)[1] / 2
    same(model.observe(x=dose, y=counts).laplace().log_evidence, expected)


def test_bic_of_a_gamma_and_a_lognormal(same):
    times = np.array([0.8, 1.9, 2.4, 3.3, 5.0, 9.1])
    gamma = sb.Model(sb.Gamma(x, shape=a, rate=b), sb.Flat(a), sb.Flat(b)).observe(times)
    lognormal = sb.Model(sb.LogNormal(x, log_mean=mu, log_sd=sigma), sb.Flat(mu), sb.Flat(sigma)).observe(
        times
    )
    for model, family in [(gamma, stats.gamma), (lognormal, stats.lognorm)]:
        same(model.bic(), 2 * np.log(6) - 2 * family.logpdf(times, *family.fit(times, floc=0)).sum())


def test_default_bayes_factor_for_an_effect(kernel, same):
    summary = sb.Summary(n=25, mean=0.45, sample_sd=1.1)
    effect = sb.Model("x ~ Normal(mean=mu, sd=1)", "mu ~ Cauchy(location=0, scale=0.707)").observe(summary)
    null = sb.Model("x ~ Normal(mean=0, sd=1)").observe(summary)
    truth = kernel(lambda m: stats.norm.pdf(0.45, m, 0.2) * stats.cauchy.pdf(m, 0, 0.707), -4, 4)
    same(sb.bayes_factor(effect, null), truth.mass / stats.norm.pdf(0.45, 0, 0.2))


def test_point_null_for_a_rate(same):
    prior = sb.Mixture([(0.5, sb.PointMass(theta, 2)), (0.5, sb.Gamma(theta, shape=2, rate=1))])
    test = sb.hypothesis_test(sb.Model(sb.Poisson(x, rate=theta), prior).observe([4, 3, 5]), sp.Eq(theta, 2))
    same(test.bayes_factor, stats.poisson.pmf(12, 6) / stats.nbinom.pmf(12, 2, 1 / 4))


def test_variance_under_steins_loss(same):
    model = sb.Model(sb.Normal(x, mean=0, variance=sigma**2), sb.InverseGamma(sigma**2, shape=a, scale=b))
    best = sb.bayes_action(model.observe([1, -2, 3]).posterior(), d / sigma**2 - sp.log(d / sigma**2) - 1, d)
    same(best.action.subs({a: 2, b: 1}), 8 / 3.5)
    same(best.risk.subs({a: 2, b: 1}), np.log(3.5) - special.digamma(3.5))


def test_stock_for_tomorrows_demand(same):
    demand = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=3, rate=0.5)").observe([7, 9, 6]).predictive()
    (new,) = demand.variables
    best = sb.bayes_action(demand, 4 * sp.Max(new - d, 0) + sp.Max(d - new, 0), d)
    law, values = stats.nbinom(25, 3.5 / 4.5), np.arange(200)
    stock = law.ppf(0.8)
    same(best.action, stock)
    same(best.risk, law.pmf(values) @ np.maximum(4 * (values - stock), stock - values))


def test_risk_of_shrinking_a_poisson_mean(same):
    model = sb.Model(sb.Poisson(x, rate=theta), sb.Gamma(theta, shape=a, rate=b), n=1)
    problem = sb.DecisionProblem(model, (theta - d) ** 2, d)
    assert sp.cancel(problem.bayes_rule() - (a + x) / (b + 1)) == 0
    assert sp.cancel(problem.risk(c * x) - c**2 * theta - (1 - c) ** 2 * theta**2) == 0
    assert sp.cancel(problem.bayes_risk() - a / (b * (b + 1))) == 0


def test_criteria_for_waiting_times(same):
    times = np.array([0.5, 1.7, 0.2, 3.1, 0.9])
    model = sb.Model(sb.Exponential(x, scale=theta), sb.InverseGamma(theta, shape=3, scale=2)).observe(times)
    shape, total = 8, 2 + times.sum()
    same(model.loo().value, -2 * stats.lomax.logpdf(times, shape - 1, scale=total - times).sum())
    penalty = (special.polygamma(1, shape) + times**2 * shape / total**2 - 2 * times / total).sum()
    same(model.waic().value, -2 * (stats.lomax.logpdf(times, shape, scale=total).sum() - penalty))
