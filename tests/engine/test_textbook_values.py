"""Published and hand-worked values, each of which a common misprint would miss."""

import pytest
import sympy as sp
from sympy import Rational as R

import symbayes as sb

x, y, p, t, mu, v, a, b = sp.symbols("x y p t mu v a b")
SAMPLE, COUNTS = [1, 2, 4, 5], [2, 0, 3, 1]


def close(value, digits=9):
    return pytest.approx(value, rel=10.0**-digits, abs=0)


def binomial(trials, successes, prior=None):
    return sb.Model(sb.Binomial(x, trials=trials, p=p), prior or sb.Flat(p)).observe(successes)


def test_beta_binomial():
    model = binomial(10, 7, sb.Beta(p, alpha=2, beta=3))
    posterior = model.posterior()
    assert posterior == sb.Beta(p, alpha=9, beta=6)
    assert (posterior.mean(), posterior.variance(), model.evidence()) == (R(3, 5), R(3, 200), R(80, 1001))
    assert model.predictive(sb.Bernoulli(y, p=p)).parameters == {"p": R(3, 5)}
    half = binomial(11, 3, sb.Beta(p, alpha=2.5, beta=4))
    assert half.posterior() == sb.Beta(p, alpha=R(11, 2), beta=12)
    assert float(half.evidence()) == close(0.145303897, 8)
    assert half.predictive(sb.Binomial(y, trials=5, p=p)).pdf(2) == close(0.2806027809)


def test_paris_births():
    model = binomial(493472, 251527)
    assert model.posterior() == sb.Beta(p, alpha=251528, beta=241946)
    assert model.log_evidence() == -sp.log(493473)
    assert float(model.posterior().probability(p < 0.5)) == close(1.146058490155e-42, 11)


def test_gamma_rate_and_poisson():
    rate = sb.Model(sb.Gamma(x, shape=3, rate=t), sb.Gamma(t, shape=2, rate=1)).observe(2)
    assert (rate.posterior(), rate.evidence()) == (sb.Gamma(t, shape=5, rate=3), R(16, 81))
    counts = sb.Model(sb.Poisson(x, rate=t), sb.Gamma(t, shape=2, rate=1)).observe(COUNTS)
    assert (counts.posterior(), counts.evidence()) == (sb.Gamma(t, shape=8, rate=5), R(420, 5**8))
    assert counts.predictive().pdf(sp.S(0)) == R(5, 6) ** 8


def test_exposures_scale_the_rate_and_not_the_size():
    model = sb.Model("y[i] ~ Poisson(rate=r*t[i])", "r ~ Gamma(shape=3, rate=2)")
    model = model.observe(y=[2, 0, 7], t=[R(1, 2), 1, R(5, 2)])
    assert model.posterior().parameters == {"shape": 12, "rate": 6}
    assert model.predictive("z ~ Poisson(rate=4*r)").parameters == {"successes": 12, "p": R(6, 10)}


def test_normal_mean_and_precision():
    mean = sb.Model(sb.Normal(x, mean=mu, variance=4), sb.Normal(mu, mean=1, variance=9)).observe(SAMPLE)
    assert mean.posterior().parameters == {"mean": R(14, 5), "variance": R(9, 10)}
    assert mean.predictive().parameters == {"mean": R(14, 5), "variance": R(49, 10)}
    floats = sb.Model(sb.Normal(x, mean=mu, variance=3), sb.Normal(mu, mean=1, variance=4)).observe(
        [0.7, 2.1, 4.4, 1.3]
    )
    assert isinstance(floats.posterior().mean(), sp.Float)
    assert floats.predictive().pdf(0) == close(0.1241961865)
    precision = sb.Model(sb.Normal(x, mean=2, precision=t), sb.Gamma(t, shape=2, rate=1)).observe(SAMPLE)
    assert precision.posterior() == sb.Gamma(t, shape=4, rate=8)
    flat = sb.Model(sb.Normal(x, mean=mu, variance=4), sb.Flat(mu)).observe(SAMPLE)
    assert flat.posterior() == sb.Normal(mu, mean=3, variance=1)


def normal_inverse_gamma(mean, ratio, shape, scale):
    priors = sb.Normal(mu, mean=mean, variance=ratio * v), sb.InverseGamma(v, shape=shape, scale=scale)
    return sb.Model(sb.Normal(x, mean=mu, variance=v), *priors)


def test_normal_with_both_unknown():
    model = normal_inverse_gamma(0, 0.5, 2, 1).observe(SAMPLE)
    assert model.posterior(v) == sb.InverseGamma(v, shape=4, scale=12)
    assert (model.posterior(v).mean(), model.posterior(mu).variance()) == (4, R(2, 3))
    assert float(model.log_evidence()) == close(-12.37292740708, 11)
    reported = normal_inverse_gamma(1, 2, 3, 2).observe(sb.Summary(n=4, sum=8.5, sums={x**2: 25.95}))
    assert float(reported.posterior(v).mean()) == close(1.55625)
    assert float(reported.predictive().parameters["scale"] ** 2) == close(913 / 600)
    shifted = normal_inverse_gamma(1e9 + 1, 2, 3, 2).observe([1e9 + value for value in (0.7, 2.1, 4.4, 1.3)])
    assert float(shifted.posterior(v).parameters["scale"]) == close(6.225, 6)


def test_the_natural_conjugate_prior_of_a_poisson():
    likelihood = sb.Poisson(x, rate=sp.exp(t))
    form = sb.exponential_family(likelihood, t)
    assert (form.statistics, form.natural_parameters, form.log_partition) == ((x,), (t,), sp.exp(t))
    assert form.base_measure.subs(x, 4) == R(1, 24)
    model = sb.Model(likelihood, sb.Density(sp.exp(2 * t - sp.exp(t)), (t, -sp.oo, sp.oo))).observe(COUNTS)
    assert model.conjugacy().updates == {"shape": 8, "rate": 5}
    assert model.posterior().pdf(0) * sp.exp(5.0) == close(77.50496031746, 11)


def test_data_reduce_variance_only_on_average():
    model = sb.Model(sb.Bernoulli(x, p=p), sb.Beta(p, alpha=1, beta=9), n=1)
    predictive = model.observe([]).predictive(sb.Bernoulli(x, p=p))
    assert predictive.expect(model.posterior().variance()) == R(9, 1210)
    assert predictive.expect((model.posterior().mean() - R(1, 10)) ** 2) == R(9, 12100)
    assert model.observe(1).posterior().variance() == R(3, 242)


def test_the_predictive_tends_to_the_plug_in():
    model = sb.Model(sb.Poisson(x, rate=t), sb.Gamma(t, shape=2, rate=1))
    assert model.observe(sb.Summary(n=10**9, sum=2 * 10**9)).predictive().pdf(1) == close(2 * sp.exp(-2.0), 8)


def test_a_family_that_is_in_no_table():
    model = sb.Model(sb.Density(t * x ** (t - 1), (x, 0, 1)), sb.Gamma(t, shape=2, rate=1))
    assert model.observe([R(1, 2), R(1, 4), R(4, 5)]).posterior().parameters == {
        "shape": 5,
        "rate": 1 + sp.log(10),
    }


def test_haldanes_prior():
    haldane = sb.Density(1 / (p * (1 - p)), (p, 0, 1))
    general = sb.Model(sb.Binomial(x, trials=5, p=p), haldane, n=1).posterior()
    assert set(general.conditions) == {x > 0, x < 5}
    assert (general.is_proper, general.subs(x=2).mean()) == (None, R(2, 5))
    with pytest.raises(sb.ModelError):
        general.subs(x=0)
    with pytest.raises(sb.ImproperError, match="infinite mass"):
        binomial(5, 0, haldane).posterior()
    with pytest.raises(sb.ImproperError, match="arbitrary factor"):
        binomial(5, 2, haldane).evidence()


def test_bayes_rule_on_finite_sets():
    def chance(prior, likelihood, data):
        return (
            sb.Model(sb.Bernoulli(x, p=likelihood), sb.Finite(t, {0: 1 - prior, 1: prior}))
            .observe(data)
            .posterior()
            .mean()
        )

    assert chance(R(1, 2), (1 + t) / 2, 1) == R(2, 3)
    assert chance(R(1, 10000), t + (1 - t) / 20, 1) == R(20, 10019)
    assert chance(R(1, 2), t / 2, [0, 0]) == R(1, 5)


def test_flat_depends_on_the_coordinates():
    assert binomial(10, 7, sb.Flat((p**2, 0, 1))).posterior(p) == sb.Beta(p, alpha=9, beta=4)


def test_mixture_priors():
    halves = sb.Mixture([(0.5, sb.Beta(p, alpha=2, beta=8)), (0.5, sb.Beta(p, alpha=8, beta=2))])
    posterior = binomial(10, 7, halves).posterior()
    assert posterior.weights == (R(10, 153), R(143, 153))
    assert posterior.components == (sb.Beta(p, alpha=9, beta=11), sb.Beta(p, alpha=15, beta=5))
    robust = binomial(
        20, 9, sb.Mixture([(a, sb.Beta(p, alpha=8, beta=32)), (1 - a, sb.Beta(p, alpha=1, beta=1))])
    )
    assert float(robust.subs(a=0.8).posterior().weights[0]) == close(0.5954605606)
    assert float(robust.subs(a=0.8).posterior().probability(p > 0.3)) == close(0.5994138354)
    assert [robust.subs(a=weight).posterior().mean() for weight in (0, 1)] == [R(10, 22), R(17, 60)]


def test_logistic_slope_has_a_conjugate_family_with_no_name():
    ys, xs, i, n = sp.IndexedBase("y"), sp.IndexedBase("x"), sp.Symbol("i"), sp.Symbol("n")
    likelihood = sb.Bernoulli(ys[i], p=1 / (1 + sp.exp(-t * xs[i]))).over((i, 1, n))
    assert sb.Model(likelihood, sb.conjugate_prior(likelihood, t)).conjugacy()
    prior = sb.Density(sp.exp(t) / sp.prod(1 + sp.exp(t * value) for value in (-1, 1, 2)), (t, -sp.oo, sp.oo))
    posterior = sb.Model(likelihood, prior).observe(y=[0, 0, 1], x=[-1, 1, 2]).posterior()
    assert float(posterior.mean()) == close(0.4354161674429)


def test_censored_lifetimes():
    model = sb.Model(sb.Exponential(x, rate=t), sb.Gamma(t, shape=2, rate=3))
    model = model.observe([R(3, 2), R(1, 2), 4]).observe(x > 5).observe(x > 6)
    assert model.posterior() == sb.Gamma(t, shape=5, rate=20)
    assert (model.predictive().family, model.predictive().parameters) == ("Lomax", {"shape": 5, "scale": 20})


def test_only_a_bound_is_reported():
    model = binomial(6, x <= 1, sb.Beta(p, alpha=2, beta=2))
    assert (model.posterior().weights, model.evidence()) == ((R(7, 19), R(12, 19)), R(19, 84))


def test_supports_that_move():
    limit = sb.Model(sb.Uniform(x, lower=0, upper=t), sb.Density(24 / t**4, (t, 2, sp.oo))).observe(
        [1.2, 3.5, 0.4]
    )
    assert (limit.posterior().family, float(limit.posterior().mean())) == ("Pareto", close(4.2))
    assert float(limit.evidence()) == close(4 / 3.5**6)
    threshold = sb.Model(sb.Density(sp.exp(t - x), (x, t, sp.oo)), sb.Uniform(t, lower=0, upper=5)).observe(
        [2.5, 1.5, 4]
    )
    assert float(threshold.posterior().support.sup) == 1.5
    assert float(threshold.posterior().mean()) == close(1.183517356)


def test_a_restricted_range():
    posterior = binomial(10, 2, sb.Uniform(p, lower=0, upper=0.5)).posterior()
    assert (posterior.family, posterior.base) == (None, sb.Beta(p, alpha=3, beta=9))
    assert float(posterior.mean()) == close(0.2395885916)


def test_an_integer_parameter():
    model = sb.Model(sb.Binomial(y, trials=t, p=0.25), sb.Poisson(t, rate=6), n=1)
    assert model.observe(4).posterior().base.parameters == {"rate": R(9, 2)}
    assert (model.observe(4).posterior().mean(), float(model.observe(4).evidence())) == (
        R(17, 2),
        close(0.04706651816),
    )
    assert model.observe([]).predictive().parameters == {"rate": R(3, 2)}


def test_no_named_family():
    model = sb.Model(sb.Gamma(x, shape=a, rate=1), sb.Exponential(a, rate=1)).observe([1, 2, 4])
    assert model.posterior().family is None and model.posterior().expr.has(sp.Integral)
    assert "loggamma(a)" in model.conjugacy().reason
    assert float(model.posterior().mean()) == close(2.068085319)


def test_an_ab_test():
    arms = [sb.Binomial(x, trials=50, p=a), sb.Binomial(y, trials=50, p=b)]
    posterior = sb.Model(arms, sb.Flat(a), sb.Flat(b)).observe(x=6, y=11).posterior()
    assert float(posterior.probability(b > a)) == close(0.9033956131)
    assert float(posterior.expect(sp.Max(a - b, 0))) == close(0.0034346191, 7)


def test_an_interim_look():
    needed = next(k for k in range(5, 24) if binomial(30, k).posterior().probability(p > 0.3) > 0.9)
    future = binomial(12, 5).predictive(sb.Binomial(y, trials=18, p=p))
    assert (needed, float(future.probability(y >= needed - 5))) == (13, close(0.515516222))


def test_a_shrinkage_variance():
    model = sb.Model(sb.Normal(b, mean=0, variance=v), sb.Exponential(v, rate=t**2 / 2), n=1).subs(t=2)
    conditional = model.observe(R(3, 2)).conditional(v)
    assert conditional.family == "GeneralizedInverseGaussian"
    assert (conditional.expect(1 / v), conditional.mean()) == (R(4, 3), 1)
    assert conditional.transform(y, 1 / v).parameters == {"mean": R(4, 3), "shape": 4}
    assert model.observe([]).predictive().parameters == {"location": 0, "scale": R(1, 2)}
