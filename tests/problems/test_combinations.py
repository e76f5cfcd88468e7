"""Features in pairs, and functions of several parameters."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symbayes as sb

x, w, a, b, mu, p1, p2 = sp.symbols("x w a b mu p1 p2")


@pytest.fixture
def arms():
    samples = ["x ~ Binomial(trials=20, p=a)", "y ~ Binomial(trials=22, p=b)"]
    return sb.Model(samples, "a ~ Flat()", "b ~ Flat()").observe(x=13, y=8)


def test_ratio_of_two_rates():
    priors = "a ~ Gamma(shape=2, rate=1)", "b ~ Gamma(shape=2, rate=1)"
    model = sb.Model(["x ~ Poisson(rate=a)", "y ~ Poisson(rate=b)"], *priors).observe(x=[1, 2, 3], y=[4, 5])
    assert model.posterior("a/b").parameters == {"alpha": 8, "beta": 11, "scale": sp.Rational(3, 4)}


def test_difference_of_two_proportions(arms, kernel, same):
    truth = kernel(stats.beta(9, 15).pdf, 0, 1).expect(lambda t: special.betainc(14, 8, min(t + 0.2, 1)))
    same(arms.posterior(a - b).cdf(0.2), truth)


def test_odds_ratio(arms, kernel, same):
    ratio = arms.posterior(a * (1 - b) / (b * (1 - a)))
    same(ratio.mean(), 14 / 7 * 15 / 8)
    truth = kernel(stats.beta(9, 15).pdf, 0, 1).expect(lambda t: special.betainc(14, 8, 2 * t / (1 + t)))
    same(ratio.cdf(2), truth)


def test_a_formula_takes_events_in_itself(same):
    samples = ["x ~ Normal(mean=a, sd=1)", "y ~ Normal(mean=b, sd=2)"]
    model = sb.Model(samples, "a ~ Flat()", "b ~ Flat()").observe(x=[1, 2, 3], y=[4, 5])
    same(model.posterior(a - b).probability(a - b > 0), stats.norm.sf(0, -2.5, np.sqrt(7 / 3)))
    with pytest.raises(sb.NoClosedFormError, match="monotone"):
        model.posterior(a * b)


def test_contrast_of_group_means():
    model = sb.Model("y[j] ~ Normal(mean=t[j], sd=1)", "t[j] ~ Normal(mean=m, variance=4)", "m ~ Flat()")
    contrast = model.observe(y=[1, 4, 2, 9]).posterior("t[2] - t[1]")
    assert contrast.parameters == {"mean": sp.Rational(12, 5), "variance": sp.Rational(8, 5)}


def test_height_of_a_regression_line(same):
    dose, response = np.array([0, 1, 2, 4, 5]), [1, 2, 2, 5, 7]
    beta = sp.MatrixSymbol("beta", 2, 1)
    height = sb.linear_regression(np.vander(dose, 2), response).posterior(3 * beta[0, 0] + beta[1, 0])
    fit = stats.linregress(dose - 3, response)
    same(height.quantile(0.9), stats.t.ppf(0.9, 3, fit.intercept, fit.intercept_stderr))


def test_shares_of_a_dirichlet(same):
    model = sb.Model("x ~ Categorical(p=[p1, p2, p3])", "(p1, p2, p3) ~ Dirichlet(alpha=[3, 2, 4])").observe(
        [0, 1]
    )
    assert model.posterior(p1 + p2).parameters == {"alpha": 7, "beta": 4}
    same(model.posterior(p1 / p2).cdf(1.5), stats.betaprime.cdf(1.5, 4, 3))
    same(model.posterior(p1, p2).pdf({p1: 0.3, p2: 0.5}), stats.dirichlet.pdf([0.3, 0.5, 0.2], [4, 3, 4]))


def test_point_masses_that_move_with_the_parameter(same):
    model = sb.Model("x ~ Normal(mean=a, sd=1)", "a ~ Flat()").observe([1, 2, 3])
    assert model.predictive(sb.PointMass(w, 2 * a)).parameters == {"mean": 4, "variance": sp.Rational(4, 3)}
    same(model.predictive(sb.Finite(w, {a: 0.25, -a: 0.75})).mean(), -1)


def test_prediction_of_zero_inflated_counts(same):
    likelihood = "x ~ p*PointMass(0) + (1 - p)*Poisson(rate=r)"
    model = sb.Model(likelihood, "p ~ Flat(0, 1)", "r ~ Gamma(shape=2, rate=1)").observe([0, 0, 3, 2])
    structural = np.arange(3)
    weights = (
        special.comb(2, structural) * special.beta(structural + 1, 5 - structural) / (5.0 - structural) ** 7
    )
    same(model.predictive().mean(), np.average((5 - structural) / 6 * 7 / (5 - structural), weights=weights))


def test_two_means_of_a_mixture(same):
    values = np.array([-2, -1.5, 2, 2.5])
    priors = "a ~ Normal(mean=-1, sd=2)", "b ~ Normal(mean=1, sd=2)"
    model = sb.Model("x ~ 0.5*Normal(mean=a, sd=1) + 0.5*Normal(mean=b, sd=1)", *priors).observe(values)
    first, second = np.meshgrid(*[np.arange(-16, 16, 0.2)] * 2)
    rows = stats.norm.pdf(values, first[..., None]) + stats.norm.pdf(values, second[..., None])
    joint = (rows / 2).prod(-1) * stats.norm.pdf(first, -1, 2) * stats.norm.pdf(second, 1, 2)
    same(model.evidence(), joint.sum() * 0.2**2)
    same(model.posterior(a).mean(), np.average(first, weights=joint))


def test_survival_with_two_unknowns_and_no_closed_form(same):
    times = np.array([3, 5, 9, 4.5])
    priors = "k ~ Uniform(lower=0.5, upper=5)", "s ~ Uniform(lower=2, upper=20)"
    predictive = (
        sb.Model("x ~ Weibull(shape=k, scale=s)", *priors).observe(times).observe(x > 10).predictive()
    )
    nodes, widths = special.roots_legendre(150)
    k, s = np.meshgrid(2.75 + 2.25 * nodes, 11 + 9 * nodes)
    joint = stats.weibull_min.pdf(times, k[..., None], scale=s[..., None]).prod(-1) * np.exp(-((10 / s) ** k))
    joint *= np.outer(widths, widths)
    same(predictive.sf(8), np.average(np.exp(-((8 / s) ** k)), weights=joint))
    same(predictive.mean(), np.average(s * special.gamma(1 + 1 / k), weights=joint))


def test_horseshoe_shrinkage(kernel, same):
    priors = "mu ~ Normal(mean=0, sd=s)", "s ~ HalfCauchy(scale=1)"
    model = sb.Model("x ~ Normal(mean=mu, sd=1)", *priors).observe(3)
    scale = kernel(lambda s: np.exp(-4.5 / (1 + s * s)) / (1 + s * s) ** 1.5, 0, np.inf)
    same(model.posterior(mu).mean(), scale.expect(lambda s: 3 * s * s / (1 + s * s)))


def test_both_ends_of_a_uniform_under_flat_priors(same):
    model = sb.Model("x ~ Uniform(lower=a, upper=b)", "a ~ Flat()", "b ~ Flat()").observe([-1, 2, 4, 3, 1])
    same(model.posterior(b).mean(), stats.lomax.mean(3, loc=4, scale=5))


@pytest.mark.parametrize(
    ("link", "chance"),
    [
        ("Phi(b*t[i])", special.ndtr),
        ("erfc(-b*t[i]/sqrt(2))/2", special.ndtr),
        ("expit(b*t[i])", special.expit),
    ],
)
def test_links_for_binary_data(link, chance, kernel, same):
    model = sb.Model(f"y[i] ~ Bernoulli(p={link})", "b ~ Normal(mean=0, sd=1)").observe(
        y=[1, 0, 1], t=[1, -2, 0.2]
    )
    truth = kernel(lambda v: chance(v * np.array([1, 2, 0.2])).prod() * np.exp(-v * v / 2), -10, 10)
    same(model.posterior().mean(), truth.mean())


def test_a_simple_hypothesis_has_criteria_but_no_posterior(same):
    null = sb.Model("x ~ Normal(mean=0, sd=1)").observe([1, 2])
    same(null.loo().value, -2 * stats.norm.logpdf([1, 2]).sum())
    with pytest.raises(sb.ModelError, match="no parameters"):
        null.posterior()
    with pytest.raises(sb.ModelError, match="prior"):
        sb.Model("x ~ Normal(mean=mu, sd=1)")


def test_a_laplace_fit_pickles(same):
    fit = sb.Model("x ~ Normal(mean=mu, sd=1)", "mu ~ Normal(mean=0, sd=1)").observe([1, 2]).laplace()
    same(
        pickle.loads(pickle.dumps(fit)).log_evidence,
        stats.multivariate_normal.logpdf([1, 2], cov=np.eye(2) + 1),
    )


def test_a_marginal_states_only_the_conditions_that_it_needs():
    model = sb.Model("x ~ Normal(mean=mu, variance=v)", "mu ~ Flat()", "v ~ Density(1/v, 0, oo)")
    conditions = model.posterior(mu).conditions
    assert len(conditions) == 2
    assert (model.n > 1) in conditions


def test_two_predictions_share_their_uncertainty():
    model = sb.Model("x ~ Normal(mean=a, sd=1)", "a ~ Normal(mean=0, sd=1)").observe([1, 2, 3])
    pair = model.predictive("z ~ Normal(mean=a, sd=1); w ~ Normal(mean=a, sd=1)")
    assert pair.variance() == sp.eye(2) + sp.ones(2) / 4


def test_total_of_two_unknown_counts(same):
    samples = ["x ~ Binomial(trials=a, p=0.5)", "y ~ Binomial(trials=b, p=0.5)"]
    model = sb.Model(samples, "a ~ Poisson(rate=4)", "b ~ Poisson(rate=6)").observe(x=1, y=2)
    same(model.posterior(a + b).pdf(8), stats.poisson.pmf(5, 5))
    same(model.posterior(a - b).pdf(-2), stats.skellam.pmf(-1, 2, 3))


def test_product_of_a_count_and_a_chance(same):
    model = sb.Model("x ~ Binomial(trials=N, p=p)", "N ~ DiscreteUniform(lower=1, upper=12)", "p ~ Flat()")
    sizes = np.arange(5, 13)
    weights = special.comb(sizes, 3) * special.comb(sizes, 5) * special.beta(9, 2 * sizes - 7)
    same(
        model.observe([3, 5]).posterior("N*p").mean(),
        np.average(9 * sizes / (2 * sizes + 2), weights=weights),
    )


def test_shortest_interval_for_a_normal_quantile(kernel, same):
    priors = "mu ~ Normal(mean=0, sd=s)", "s^2 ~ InverseGamma(shape=3, scale=2)"
    region = sb.Model("x ~ Normal(mean=mu, sd=s)", *priors).observe([1, 2, 4, 3]).posterior("mu - s").hpd(0.9)
    ends = np.array([region.inf, region.sup], float)
    variance = kernel(lambda v: np.exp(-7 / v) / v**6, 0, np.inf)
    same(variance.expect(lambda v: special.ndtr((ends - 2 + v**0.5) / (v / 5) ** 0.5) @ [-1, 1]), 0.9)


def test_entropy_of_a_mixture_after_censoring(kernel, same):
    prior = "t ~ 0.3*Gamma(shape=2, rate=1) + 0.7*Gamma(shape=20, rate=4)"
    model = sb.Model("x ~ Poisson(rate=t)", prior).observe([2, 5, 3]).observe(x > 4, weights=2)

    def height(t):
        belief = 0.3 * stats.gamma.pdf(t, 2) + 0.7 * stats.gamma.pdf(t, 20, scale=0.25)
        return belief * t**10 * np.exp(-3 * t) * special.gammainc(5, t) ** 2

    truth = kernel(height, 0, 30)
    same(model.posterior().entropy(), truth.expect(lambda t: -np.log(height(t) / truth.mass)))


def test_chance_that_a_share_is_the_largest(kernel, same):
    shares = sb.Dirichlet(("p1", "p2", "p3"), alpha=[49, 41, 33])
    first = kernel(stats.gamma(49).pdf, 0, 150)
    truth = first.expect(lambda g: special.gammainc(41, g) * special.gammainc(33, g))
    same(shares.probability((p1 > p2) & (p1 > sp.Symbol("p3"))), truth)


def test_waic_of_a_mixture_of_two_means():
    values = np.array([-2, -1.5, 2, 2.5])
    priors = "a ~ Normal(mean=-1, sd=2)", "b ~ Normal(mean=1, sd=2)"
    waic = sb.Model("x ~ 0.5*Normal(mean=a, sd=1) + 0.5*Normal(mean=b, sd=1)", *priors).observe(values).waic()
    first, second = (axis.reshape(-1, 1) for axis in np.meshgrid(*[np.arange(-12, 12, 0.2)] * 2))
    rows = (stats.norm.pdf(values, first) + stats.norm.pdf(values, second)) / 2
    joint = rows.prod(1) * (stats.norm.pdf(first, -1, 2) * stats.norm.pdf(second, 1, 2)).ravel()
    joint /= joint.sum()
    penalty = joint @ np.log(rows) ** 2 - (joint @ np.log(rows)) ** 2
    assert waic.monte_carlo_error < 0.1
    assert abs(float(waic) + 2 * (np.log(joint @ rows) - penalty).sum()) < 4 * waic.monte_carlo_error


@pytest.mark.parametrize(
    "densities",
    [
        ("x ~ Uniform(lower=a - 2, upper=a + 2)", "a ~ Flat()"),
        ("x ~ Density(exp(a - x), a, oo)", "a ~ Exponential(rate=1/2)"),
        ("x ~ Binomial(trials=a, p=p)", "a ~ Poisson(rate=12)", "p ~ Beta(alpha=2, beta=2)"),
    ],
)
def test_derivations_verify_where_the_support_moves(densities):
    assert sb.explain(sb.Model(*densities).observe([4, 6, 5]).posterior, a).verify()


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_a_spike_in_the_prior_has_no_smooth_peak(method):
    prior = sb.Mixture([(0.5, sb.PointMass(mu, 0)), (0.5, sb.Normal(mu, mean=0, sd=3))])
    model = sb.Model(sb.Normal(x, mean=mu, sd=1), prior).observe([0.4, 1.1])
    with pytest.raises(sb.IrregularModelError, match="point mass"):
        getattr(model, method)()


def test_logistic_predictive_at_a_new_row(kernel, same):
    doses, deaths = np.array([-1, 0.5, 1, 2]), np.array([0, 1, 0, 1])
    truth = kernel(
        lambda t: stats.bernoulli.pmf(deaths, special.expit(t * doses)).prod() * stats.norm.pdf(t, 0, 2),
        -25,
        25,
    )
    model = sb.logistic_regression(doses[:, None], deaths, sd=2)
    same(model.predictive([1.5]).pdf(1), truth.expect(lambda t: special.expit(1.5 * t)))


def test_the_mean_of_a_lognormal(kernel, same):
    priors = "mu ~ Normal(mean=0, variance=w)", "w ~ InverseGamma(shape=3, scale=2)"
    model = sb.Model("x ~ Normal(mean=mu, variance=w)", *priors).observe([1, 2, 4, 3])
    median = float(model.posterior(sp.exp(mu + w / 2)).median())
    variance = kernel(stats.invgamma(5, scale=7).pdf, 0, np.inf)
    same(0.5, variance.expect(lambda v: stats.norm.cdf(np.log(median) - v / 2, 2, np.sqrt(v / 5))))


@pytest.mark.parametrize("groups", [4, 71])
def test_rates_under_a_heavy_tailed_hyperprior(groups):
    generator = np.random.default_rng(0)
    rats = generator.integers(14, 52, groups)
    tumours = generator.binomial(rats, generator.beta(2.4, 14, groups))
    priors = "p[j] ~ Beta(alpha=a, beta=b)", "(a, b) ~ Density((a + b)^(-5/2), (a, 0, oo), (b, 0, oo))"
    model = sb.Model("y[j] ~ Binomial(trials=n[j], p=p[j])", *priors).observe(y=tumours, n=rats)
    # The trapezium rule, in the log odds of the mean and the log of a + b.
    mean, size = special.expit(np.arange(-30, 30, 0.05))[:, None], np.exp(np.arange(-20, 60, 0.1))
    log = np.log(mean * (1 - mean) / np.sqrt(size))
    for k in range(rats.max()):
        log += np.sum(tumours > k) * np.log(mean * size + k) - np.sum(rats > k) * np.log(size + k)
        log += np.sum(rats - tumours > k) * np.log((1 - mean) * size + k)
    weight = np.exp(log - log.max())
    expected = (weight * mean).sum() / weight.sum()
    assert float(model.posterior().expect(a / (a + b))) == pytest.approx(expected, rel=1e-9)
