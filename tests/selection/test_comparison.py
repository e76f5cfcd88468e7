import pickle
import subprocess

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb

COUNTS = [2, 0, 3, 1]
MODELS = {
    "Poisson": sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=2, rate=1)").observe(COUNTS),
    "geometric": sb.Model("y ~ Geometric(p=p, start=0)", "p ~ Flat()").observe(COUNTS),
}
ODDS = sp.Rational(420 * 2310, 5**8)


def test_probabilities():
    table = sb.compare(MODELS)
    assert table.best == "Poisson" and table.probabilities["Poisson"] == ODDS / (ODDS + 1)
    doubting = sb.compare(MODELS, prior={"Poisson": 0.1, "geometric": 0.9})
    assert doubting.best == "geometric" and doubting.probabilities["Poisson"] == ODDS / (ODDS + 9)
    assert sb.compare(MODELS, prior={"Poisson": 0, "geometric": 1}).probabilities == {
        "Poisson": 0,
        "geometric": 1,
    }
    assert repr(pickle.loads(pickle.dumps(doubting))) == repr(doubting)
    assert sb.explain(sb.compare, MODELS).verify()


def test_other_measures():
    difference = 2 * (stats.poisson.logpmf(COUNTS, 1.5) - stats.nbinom.logpmf(COUNTS, 1, 0.4)).sum()
    assert float(sb.compare(MODELS, by="bic").probabilities["Poisson"]) == pytest.approx(
        1 / (1 + np.exp(-difference / 2))
    )
    for by in ("aic", "dic", "waic", "loo"):
        table = sb.compare(MODELS, by=by)
        assert (
            table.probabilities is None and table.best == min(table.values, key=table.values.get) == "Poisson"
        )
        with pytest.raises(sb.ModelError, match="probabilities"):
            table.predictive()


def test_the_averaged_predictive():
    weight, outcomes = float(ODDS / (ODDS + 1)), np.arange(5)
    expected = weight * stats.nbinom.pmf(outcomes, 8, 5 / 6) + (1 - weight) * stats.betanbinom.pmf(
        outcomes, 1, 5, 7
    )
    assert sb.compare(MODELS).predictive().pdf(outcomes) == pytest.approx(expected)


def test_free_symbols():
    general = sb.Model("x ~ Poisson(rate=r)", "r ~ Gamma(shape=a, rate=1)").observe(COUNTS)
    table = sb.compare(MODELS | {"Poisson": general})
    assert float(table.probabilities["Poisson"].subs("a", 2)) == pytest.approx(0.7129498649716)
    assert "loggamma" in repr(table) or "log(a" in repr(table)
    with pytest.raises(sb.ModelError, match="depends on a"):
        _ = table.best


def test_names_stay_text(tex, tmp_path):
    table = sb.compare(dict(zip(["50% & <b>$x_1$", r"[a] \input{b}"], MODELS.values(), strict=True)))
    assert "&lt;b&gt;" in table._repr_html_() and "<b>" not in table._repr_html_()
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{sb.latex(table)}\end{{document}}"
    )
    assert not subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True
    ).returncode


def test_plot():
    axes = sb.compare(MODELS).plot(pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([0.71294986, 0.28705014])


@pytest.mark.parametrize(
    ("models", "options", "error"),
    [
        ({}, {}, sb.ModelError),
        (list(MODELS.values()), {}, sb.ModelError),
        ({"a": 1}, {}, sb.ModelError),
        (MODELS, {"by": "wiac"}, sb.ModelError),
        (MODELS, {"prior": {"Poisson": 1}}, sb.ModelError),
        (MODELS, {"prior": {"Poisson": 2, "geometric": -1}}, sb.ModelError),
        (MODELS | {"more": MODELS["Poisson"].observe([1])}, {"by": "aic"}, sb.DataError),
        (
            MODELS | {"flat": sb.Model("x ~ Poisson(rate=r)", "r ~ Flat()").observe(COUNTS)},
            {},
            sb.ImproperError,
        ),
    ],
)
def test_refusals(models, options, error):
    with pytest.raises(error):
        sb.compare(models, **options)
