"""Course problems with one unknown, typed as a reader of the manual would type them."""

import numpy as np
import sympy as sp
from scipy import special, stats

import symbayes as sb

x, y, theta, mu, sigma, p, a, b, lam = sp.symbols("x y theta mu sigma p a b lambda")


def test_maxwell_speeds(kernel, same):
    speeds = [1.2, 2.5, 1.9, 3.1]
    maxwell = sb.Density(
        sp.sqrt(2 / sp.pi) * x**2 * sp.exp(-(x**2) / (2 * sigma**2)) / sigma**3, (x, 0, sp.oo)
    )
    model = sb.Model(maxwell, sb.InverseGamma(sigma**2, shape=3, scale=2)).observe(speeds)
    truth = kernel(
        lambda v: stats.maxwell.pdf(speeds, scale=v**0.5).prod() * stats.invgamma.pdf(v, 3, scale=2), 0, 200
    )
    assert model.posterior().family == "InverseGamma"
    same(model.posterior(sigma).mean(), truth.expect(np.sqrt))
    same(model.evidence(), truth.mass)


def test_genetic_linkage(kernel, same):
    cells = sp.symbols("y1:5")
    chances = [sp.Rational(1, 2) + theta / 4, (1 - theta) / 4, (1 - theta) / 4, theta / 4]
    model = sb.Model(sb.Multinomial(cells, trials=20, p=chances), sb.Uniform(theta, lower=0, upper=1))
    model = model.observe(y1=14, y2=0, y3=1, y4=5)
    truth = kernel(
        lambda t: stats.multinomial.pmf([14, 0, 1, 5], 20, [0.5 + t / 4, (1 - t) / 4, (1 - t) / 4, t / 4]),
        0,
        1,
    )
    same(model.posterior().mean(), truth.mean())
    same(model.evidence(), truth.mass)


def test_prevalence_with_an_imperfect_test(kernel, same):
    model = sb.Model("y ~ Binomial(trials=50, p=0.9*p + 0.05*(1-p))", "p ~ Beta(alpha=1, beta=9)").observe(8)
    truth = kernel(lambda t: stats.binom.pmf(8, 50, 0.05 + 0.85 * t) * stats.beta.pdf(t, 1, 9), 0, 1)
    same(model.posterior().mean(), truth.mean())
    same(truth.cdf(model.posterior().interval(0.9).sup), 0.95)


def test_signal_over_a_known_background(kernel, same):
    model = sb.Model("k ~ Poisson(rate=s + 3.2)", "s ~ Flat(0, oo)").observe(5)
    truth = kernel(lambda s: stats.poisson.pmf(5, s + 3.2), 0, 100)
    same(truth.cdf(model.posterior().quantile(0.9)), 0.9)
    same(model.posterior().mode(), 1.8)


def test_zero_truncated_counts(kernel, same):
    counts = [1, 1, 2, 4, 1, 3]
    model = sb.Model(sb.Poisson(x, rate=lam).truncate(1, sp.oo), sb.Gamma(lam, shape=2, rate=1)).observe(
        counts
    )
    truth = kernel(lambda t: (stats.poisson.pmf(counts, t) / -np.expm1(-t)).prod() * t * np.exp(-t), 0, 50)
    same(model.posterior().mean(), truth.mean())
    same(model.log_evidence(), np.log(truth.mass))


def test_decays_seen_through_a_window(kernel, same):
    places = [1.5, 2, 3, 4, 5, 12]
    model = sb.Model(
        sb.Exponential(x, scale=lam).truncate(1, 20), sb.Uniform(lam, lower=0.1, upper=100)
    ).observe(places)
    truth = kernel(lambda t: stats.truncexpon.pdf(places, 19 / t, loc=1, scale=t).prod(), 0.1, 100)
    same(model.posterior().mean(), truth.mean())


def test_weibull_lifetimes_with_survivors(kernel, same):
    model = sb.Model("t ~ Density(2*theta*t*exp(-theta*t^2), 0, oo)", "theta ~ Gamma(shape=a, rate=b)")
    t = sp.Symbol("t")
    posterior = model.observe([1, 2, 2]).observe(t > 3).observe(t > 4).posterior()
    assert posterior.parameters == {"shape": a + 3, "rate": b + 34}


def test_readings_below_a_detection_limit(kernel, same):
    model = sb.Model(sb.Normal(x, mean=mu, sd=1), sb.Normal(mu, mean=0, sd=3))
    model = model.observe([1.3, 0.8, 2.2]).observe(x < 0.5, weights=2)
    truth = kernel(
        lambda m: (
            stats.norm.pdf([1.3, 0.8, 2.2], m).prod() * special.ndtr(0.5 - m) ** 2 * stats.norm.pdf(m, 0, 3)
        ),
        -9,
        9,
    )
    same(model.posterior().mean(), truth.mean())
    same(model.evidence(), truth.mass)


def test_failures_between_inspections(kernel, same):
    model = sb.Model(sb.Exponential(x, rate=lam), sb.Gamma(lam, shape=2, rate=4))
    model = model.observe((x > 1) & (x < 2)).observe((x > 2) & (x < 5)).observe(0.5)
    truth = kernel(
        lambda t: (
            (np.exp(-t) - np.exp(-2 * t))
            * (np.exp(-2 * t) - np.exp(-5 * t))
            * t
            * np.exp(-t / 2)
            * 16
            * t
            * np.exp(-4 * t)
        ),
        0,
        30,
    )
    same(model.posterior().mean(), truth.mean())
    same(model.predictive().sf(3), truth.expect(lambda t: np.exp(-3 * t)))


def test_guaranteed_lifetime(kernel, same):
    model = sb.Model(sb.Density(sp.exp(-(x - theta)), (x, theta, sp.oo)), sb.Exponential(theta, rate=0.5))
    truth = kernel(lambda t: np.exp(3 * t - t / 2), 0, 2.1)
    same(model.observe([2.9, 2.1, 4.4]).posterior().mean(), truth.mean())


def test_uniform_of_unit_width(same):
    model = sb.Model(sb.Uniform(x, lower=theta - 0.5, upper=theta + 0.5), sb.Flat(theta))
    posterior = model.observe([3.1, 3.7, 3.4]).posterior()
    assert posterior.family == "Uniform"
    same(posterior.mean(), 3.4)
    same(posterior.variance(), 0.4**2 / 12)


def test_normal_mean_with_a_laplace_prior(kernel, same):
    model = sb.Model("x ~ Normal(mean=mu, sd=1)", "mu ~ Laplace(location=0, scale=1/2)", n=1)
    truth = kernel(lambda m: stats.norm.pdf(2.5, m) * np.exp(-2 * abs(m)), -12, 12)
    same(model.posterior().mean().subs(x, 2.5), truth.mean())
    same(model.observe(2.5).map()[mu], 0.5)


def test_correlation_of_standard_pairs(kernel, same):
    rho = sp.Symbol("rho")
    pairs = np.array([[1.0, 0.8], [-0.5, -0.9], [0.3, 0.6], [-1.4, -0.7], [0.2, -0.3]])
    likelihood = sb.MultivariateNormal((x, y), mean=[0, 0], covariance=[[1, rho], [rho, 1]])
    model = sb.Model(likelihood, sb.Uniform(rho, lower=-1, upper=1)).observe(x=pairs[:, 0], y=pairs[:, 1])
    u, v = pairs.T
    truth = kernel(
        lambda r: np.exp(-(u * u - 2 * r * u * v + v * v).sum() / (2 * (1 - r * r))) / (1 - r * r) ** 2.5,
        -1,
        1,
    )
    same(model.posterior().mean(), truth.mean())


def test_student_errors_with_an_outlier(kernel, same):
    values = [0.2, -0.4, 0.9, 0.1, 12.0]
    model = sb.Model("x ~ StudentT(df=4, location=mu, scale=1)", "mu ~ Flat()").observe(values)
    truth = kernel(lambda m: stats.t.pdf(values, 4, m).prod(), -40, 40)
    same(model.posterior().mean(), truth.mean())
    same(truth.cdf(model.posterior().median()), 0.5)
