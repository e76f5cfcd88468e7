"""Full conditionals against ratios of a joint density that is written with SciPy."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import symbayes as sb

y, t, z, g, s, size = (sp.IndexedBase(name) for name in "ytzgsn")
i, j, k, J, N, m, v, w, a, b, p = sp.symbols("i j k J N m v w a b p")
GROUPS = [[5.0, 7.5], [1.25], [2.0, 3.5, 4.0]]


def assert_is_conditional(density, log_joint, points):
    """Two densities are equal if both have mass 1 and their ratio is constant."""
    found = np.array([density.logpdf(point) for point in points])
    expected = np.array([log_joint(point) for point in points])
    assert found - found[0] == pytest.approx(expected - expected[0], rel=1e-9, abs=1e-10)
    assert density.is_proper


def two_level(*top):
    rows = sb.Normal(y[j, i], mean=t[j], variance=v).over((i, 1, size[j]), (j, 1, J))
    return sb.Model(rows, sb.Normal(t[j], mean=m, variance=w).over((j, 1, J)), *top)


def two_level_log_joint(t=(1, 3, 6), m=2, v=3, w=4):
    rows = sum(stats.norm.logpdf(group, mean, v**0.5).sum() for group, mean in zip(GROUPS, t, strict=True))
    tops = stats.invgamma.logpdf(w, 2) + stats.invgamma.logpdf(v, 3, scale=2) + stats.norm.logpdf(m, 0, 10)
    return rows + stats.norm.logpdf(t, m, w**0.5).sum() + tops


def test_a_two_level_normal_with_unequal_groups():
    tops = (
        sb.InverseGamma(w, shape=2, scale=1),
        sb.InverseGamma(v, shape=3, scale=2),
        sb.Normal(m, mean=0, sd=10),
    )
    model, state = two_level(*tops), {"t": [1, 3, 6], "m": 2, "v": 3, "w": 4}
    assert [density.family for density in model.conditionals().values()] == [
        "Normal",
        "InverseGamma",
        "InverseGamma",
        "Normal",
    ]
    assert model.conditional(t[j]).subs({y[j]: [5, 7], v: 3, m: 2, w: 4}).mean() == sp.Rational(54, 11)
    assert model.conditional(w).subs(t=[1, 3, 6], m=2).mean() == 4
    for name in "mvw":
        others = {key: value for key, value in state.items() if key != name}
        for density in (
            model.conditional(name).subs(y=GROUPS, **others),
            model.observe(y=GROUPS).conditional(name).subs(others),
        ):
            assert_is_conditional(
                density, lambda value, name=name: two_level_log_joint(**{name: value}), [1.0, 2.5, 4.0]
            )
    third = model.observe(y=GROUPS).conditional(t[j]).subs(j=3, m=2, v=3, w=4)
    assert_is_conditional(third, lambda value: two_level_log_joint(t=(1, 3, value)), [1.0, 2.5, 4.0])


def test_the_groups_integrate_out():
    def marginal(mean, between):
        return sum(
            stats.multivariate_normal.logpdf(group, [mean] * len(group), 3 * np.eye(len(group)) + between)
            for group in GROUPS
        )

    model = two_level(sb.Normal(m, mean=0, sd=10)).subs(v=3, w=4).observe(y=GROUPS)
    assert model.posterior(m).family == model.posterior(t[2]).family == "Normal"
    assert_is_conditional(
        model.posterior(m),
        lambda value: marginal(value, 4) + stats.norm.logpdf(value, 0, 10),
        [0.0, 1.0, 5.0],
    )
    spread = two_level(sb.InverseGamma(w, shape=2, scale=1)).subs(v=3, m=2).observe(y=GROUPS)
    evidence = integrate.quad(
        lambda value: np.exp(marginal(2, value)) * stats.invgamma.pdf(value, 2), 0, np.inf, epsabs=0
    )[0]
    assert float(spread.evidence()) == pytest.approx(evidence, rel=1e-7)


def test_gamma_poisson_rates():
    model = sb.Model(
        sb.Poisson(y[j], rate=z[j] * s[j]), sb.Gamma(z[j], shape=2, rate=b), sb.Gamma(b, shape=1, rate=1)
    )
    assert model.conditional(z[k]).parameters == {"shape": y[k] + 2, "rate": b + s[k]}
    observed = model.observe(y=[1, 5, 3], s=[1, 2, 4])
    assert observed.conditional(b).subs(z=[1, 2, 3]) == sb.Gamma(b, shape=7, rate=7)

    def weight(value):
        return stats.nbinom.pmf([1, 5, 3], 2, value / (value + np.array([1, 2, 4]))).prod() * np.exp(-value)

    evidence = integrate.quad(weight, 0, np.inf, epsabs=0)[0]
    second = integrate.quad(lambda value: 7 / (value + 2) * weight(value), 0, np.inf, epsabs=0)[0] / evidence
    assert (float(observed.evidence()), float(observed.posterior(z[2]).mean())) == pytest.approx(
        (evidence, second), rel=1e-8
    )


DATA, LABELS = np.array([0.5, 2.25, 3.0, -1.5]), np.array([0, 1, 1, 0])


@pytest.mark.parametrize(
    "mean", [z[i] * a + (1 - z[i]) * b, b + (a - b) * z[i], sp.Piecewise((a, sp.Eq(z[i], 1)), (b, True))]
)
def test_latent_indicators(mean):
    priors = (
        sb.Bernoulli(z[i], p=p),
        sb.Beta(p, alpha=2, beta=2),
        sb.Normal(a, mean=0, sd=3),
        sb.Normal(b, mean=0, sd=3),
    )
    model = sb.Model(sb.Normal(y[i], mean=mean, sd=2), *priors).observe(DATA)

    def log_joint(labels=LABELS, a=2, p=0.25):
        rows = stats.norm.logpdf(DATA, np.where(labels, a, -1), 2) + stats.bernoulli.logpmf(labels, p)
        return rows.sum() + stats.norm.logpdf(a, 0, 3) + stats.beta.logpdf(p, 2, 2)

    label = model.conditional(z[2]).subs(a=2, b=-1, p=0.25)
    assert (label.family, model.conditional(a).family) == ("Bernoulli", "Normal")
    assert_is_conditional(label, lambda value: log_joint([0, value, 1, 0]), [0, 1])
    assert_is_conditional(
        model.conditional(a).subs(z=LABELS, b=-1), lambda value: log_joint(a=value), [0.0, 1.0, 3.0]
    )
    assert_is_conditional(
        model.conditional(p).subs(z=LABELS), lambda value: log_joint(p=value), [0.1, 0.5, 0.7]
    )


def test_a_change_point():
    counts = np.array([4, 5, 4, 1, 0, 1])
    likelihood = sb.Poisson(y[i], rate=sp.Piecewise((a, i <= k), (b, True))).over((i, 1, N))
    priors = (
        sb.Gamma(a, shape=2, rate=1),
        sb.Gamma(b, shape=2, rate=1),
        sb.Density(1 / N, (k, 1, N), discrete=True),
    )
    model = sb.Model(likelihood, *priors)
    assert model.conditional(a).parameters == {"shape": 2 + sp.Sum(y[i], (i, 1, k)), "rate": 1 + k}
    observed = model.observe(counts)
    assert observed.conditional(b).subs(k=3) == sb.Gamma(b, shape=4, rate=4)
    assert_is_conditional(
        observed.conditional(k).subs(a=4, b=1),
        lambda point: stats.poisson.logpmf(counts, np.where(np.arange(6) < point, 4, 1)).sum(),
        range(1, 7),
    )

    def part(rows):
        return np.log(
            integrate.quad(
                lambda rate: stats.gamma.pdf(rate, 2) * stats.poisson.pmf(rows, rate).prod(), 0, 40, epsabs=0
            )[0]
        )

    assert_is_conditional(
        observed.posterior(k), lambda point: part(counts[:point]) + part(counts[point:]), range(1, 7)
    )


# Each is the mean of y[i] in terms of t, for i = 1..4 and t[1..4].
UNUSUAL = {
    "by group": (t[g[i]], lambda t: t[[0, 1, 1, 3]]),
    "reversed": (t[5 - i], lambda t: t[::-1]),
    "one entry": (t[2], lambda t: t[[1, 1, 1, 1]]),
    "scaled by the index": (i * t[i], lambda t: np.arange(1, 5) * t),
    "two entries": (t[i] + t[2], lambda t: t + t[1]),
    "a total": (sp.Sum(t[k], (k, 1, 4)), lambda t: np.full(4, t.sum())),
}


@pytest.mark.parametrize("name", UNUSUAL)
@pytest.mark.parametrize("index", [i, j])
def test_unusual_indexing_is_right_or_refused(name, index):
    mean, oracle = UNUSUAL[name]
    model = sb.Model(
        sb.Normal(y[i], mean=mean, sd=1).over((i, 1, 4)), sb.Normal(t[j], mean=0, sd=2).over((j, 1, 4))
    )
    model = model.observe(y=DATA, **({"g": [1, 2, 2, 4]} if mean.has(g) else {}))
    if name in ("two entries", "a total"):
        with pytest.raises(sb.NoClosedFormError, match="several entries"):
            model.conditional(t[index])
        return

    def log_joint(value):
        means = np.array([1, value, 3, 4])
        return stats.norm.logpdf(DATA, oracle(means)).sum() + stats.norm.logpdf(means, 0, 2).sum()

    assert_is_conditional(model.conditional(t[index]).subs({index: 2}), log_joint, [0.0, 1.0, 2.5])


@pytest.mark.parametrize("ask", ["posterior", "evidence", "conditionals"])
def test_entries_that_depend_on_each_other_are_not_taken_as_independent(ask):
    walk = sb.Model("y[j] ~ Normal(mean=t[j], sd=1)", "t[j] ~ Normal(mean=t[j - 1], sd=1)")
    with pytest.raises(sb.NoClosedFormError, match=r"t\[j - 1\]"):
        getattr(walk, ask)()


def test_a_shifted_index_cannot_run_past_the_prior():
    with pytest.raises(sb.ModelError, match="runs from entry 2 to n"):
        sb.Model("y[j] ~ Normal(mean=t[j + 1], sd=1)", "t[j] ~ Normal(mean=0, sd=1)").evidence()


@pytest.fixture
def labelled():
    group = sp.Symbol("j", integer=True)
    prior = sb.Normal(sp.IndexedBase("t")[group], mean="m", sd=1).over((group, 1, 3))
    return sb.Model("y[i] ~ Normal(mean=t[g[i]], sd=1)", prior, "m ~ Normal(mean=0, sd=1)")


def test_a_group_may_have_no_rows(labelled):
    expected = stats.multivariate_normal(cov=[[3, 1, 1], [1, 3, 2], [1, 2, 3]]).logpdf([1, 2, 3])
    assert float(labelled.observe(y=[1, 2, 3], g=[1, 3, 3]).log_evidence()) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[0, 2, 2], [1, 4, 4], [1, 1.5, 2]])
def test_a_label_must_name_a_group(labelled, labels):
    with pytest.raises(sb.DataError, match="has g = "):
        labelled.observe(y=[1, 2, 3], g=labels)


@pytest.mark.parametrize("shared", [0, 1])
def test_many_groups_of_which_some_are_empty(shared):
    generator, group = np.random.default_rng(0), sp.Symbol("j", integer=True)
    labels, values = generator.integers(1, 46, 90), generator.normal(size=90)
    prior = sb.Normal(sp.IndexedBase("t")[group], mean="m" if shared else 0, sd=1).over((group, 1, 45))
    model = sb.Model("y[i] ~ Normal(mean=t[g[i]], sd=1)", prior, "m ~ Normal(mean=0, sd=1)")
    expected = stats.multivariate_normal(cov=shared + np.eye(90) + (labels[:, None] == labels)).logpdf(values)
    assert float(model.observe(y=values, g=labels).log_evidence()) == pytest.approx(expected)


def test_labelled_rates_with_exposures():
    group = sp.Symbol("j", integer=True)
    prior = sb.Gamma(sp.IndexedBase("t")[group], shape=2, rate=3).over((group, 1, 3))
    model = sb.Model("y[i] ~ Poisson(rate=t[g[i]]*z[i])", prior).observe(y=[4, 1], g=[3, 1], z=[2, 5])
    expected = stats.nbinom.logpmf([4, 1], 2, [3 / 5, 3 / 8]).sum()
    assert float(model.log_evidence()) == pytest.approx(expected)


@pytest.mark.parametrize("entry", ["t[0]", "t[4]"])
def test_an_entry_outside_the_range_is_refused(labelled, entry):
    with pytest.raises(sb.ModelError, match="runs from 1 to 3"):
        labelled.observe(y=[1, 2, 3], g=[1, 3, 3]).posterior(entry)


@pytest.mark.parametrize("mean", ["t[0]", "t[i]", "t[2*i]"])
def test_every_entry_in_use_has_a_prior(mean):
    group = sp.Symbol("j", integer=True)
    prior = sb.Normal(sp.IndexedBase("t")[group], mean=0, sd=1).over((group, 1, 2))
    with pytest.raises(sb.DataError, match="runs from 1 to 2"):
        sb.Model(f"y[i] ~ Normal(mean={mean}, sd=1)", prior).observe(y=[1, 2, 4])
