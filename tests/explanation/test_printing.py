"""What is on the page."""

import random
import re

import pytest
import sympy as sp

import symbayes as sb
from symbayes.algebra.special import Exp
from symbayes.explanation.pdf import compile_pdf
from symbayes.printing.dialects import Text
from symbayes.printing.formats import latex_document

a, b, c, x = sp.symbols("a b c x")
POISSON = sb.Model("x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=alpha, rate=beta)")
AWKWARD = ["rate%", "R&D", "a$b$", r"\input{x}", "#1^~", "<b>`x`|*", "{", "größe", "速度", "a\nb", "_", "x_%"]


def overfull(log):
    return [
        float(points) for points in re.findall(r"Overfull \\hbox \(([\d.]+)pt", log) if float(points) > 10
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sigma2", r"\sigma^{2}"),
        ("sigma2_0", r"\sigma_{0}^{2}"),
        ("lam", r"\lambda"),
        ("θ", r"\theta"),
        ("beta2", r"\beta_{2}"),
        ("theta_0", r"\theta_{0}"),
        ("xbar", r"\bar{x}"),
        ("conversion_rate", r"\text{conversion rate}"),
        ("rate_A", r"\text{rate}_{A}"),
        ("what", r"\text{what}"),
        ("local", r"\text{local}"),
        ("rate%", r"\mathrm{rate\%}"),
    ],
)
def test_names(name, expected):
    assert sb.latex(sp.Symbol(name)) == expected


def random_formula(generator, depth):
    if depth == 0:
        return generator.choice(
            [a, b, c, a, b, sp.pi, sp.S(2), sp.S(1), sp.Rational(3, 2), sp.Rational(1, 2)]
        )
    u, v = (random_formula(generator, generator.randrange(depth)) for _ in range(2))
    half = sp.Rational(1, 2)
    forms = [
        u + v,
        u - v,
        -u - v,
        u * v,
        u / v,
        u**-half,
        u**half,
        u**2,
        u**-a,
        sp.exp(-u),
        sp.log(u),
        -u / 2,
    ]
    return generator.choice([*forms, Exp(a * sp.log(u) - sp.log(v) / 2 - sp.log(2 * sp.pi) / 2 - b)])


def test_a_printed_formula_means_the_same():
    """The order and the brackets are shared with LaTeX; only text can be read back."""
    generator, point = random.Random(0), {a: sp.Rational(7, 5), b: sp.Rational(2, 7), c: sp.Rational(9, 4)}
    checked = 0
    for _ in range(200):
        formula = random_formula(generator, 4)
        parts = [node.subs(point).evalf() for node in sp.preorder_traversal(formula)]
        if not all(part.is_real for part in parts):
            continue
        printer = Text()
        printer.unknowns = frozenset([a])
        printed = sp.sympify(printer.doprint(formula))
        assert float(printed.subs(point)) == pytest.approx(float(parts[0]), rel=1e-9), formula
        checked += 1
    assert checked > 100


def test_textbook_notation():
    page = sb.explain(POISSON.subs(alpha=2, beta=1).observe([2, 0, 3, 1]).posterior).latex()
    for expected in (
        r"\propto \theta^{\alpha + T_{x} - 1} \, e^{-(\beta + n) \theta}",
        r"\alpha_{n} &= \alpha + T_{x} = 2 + 6 = 8",
        r"The prior is worth $\beta$ observations.",
        "weighted average",
    ):
        assert expected in page
    assert page.count(r"T_{x} = \sum") == 1


def test_matrix_notation():
    model = sb.linear_regression([[1, 0], [1, 1], [1, 2]], [1, 3, 2], unscaled_covariance=2, shape=2, scale=1)
    page = sb.explain(model.evidence).latex()
    assert r"V_{n} &= (V^{-1} + X^{\top} X)^{-1}" in page
    assert r"m_{n} &= V_{n} (V^{-1} m + X^{\top} y)" in page
    assert r"X^{\top} y &= (6, 7)^{\top}" in page


def test_a_sum_over_counts_is_printed_as_one():
    assert r"\sum_{x=0}^{\infty}" in sb.explain(sb.Poisson(x, rate=a).mean).latex()


def test_a_name_never_hides_an_unknown():
    model = sb.Model("x ~ Normal(mean=m, variance=v)", "m ~ Flat()", "v ~ InverseGamma(shape=a, scale=b)")
    line = next(line for line in str(sb.explain(model.posterior, "m")).splitlines() if " p(m | x)" in line)
    assert "m" in line.split("=")[1]


def test_a_new_name_avoids_the_users_own():
    model = sb.Model("x ~ Poisson(rate=T_x*r)", "r ~ Gamma(shape=a, rate=a_n)")
    page = str(sb.explain(model.posterior))
    assert "a_n' = a + T_1" in page


def test_shared_parts_are_shown_once():
    page = str(sb.explain(POISSON.posterior) + sb.explain(POISSON.evidence))
    assert [page.count(f"{title}\n---") for title in ("Model", "Posterior", "Evidence")] == [1, 1, 1]


def test_own_latex_for_a_symbol():
    symbols = {"theta": r"\mathcal{R}", sp.Symbol("x"): "k"}
    page = sb.explain(POISSON.posterior).latex(symbols)
    assert r"\theta" not in page
    assert r"\mathcal{R} \mid k" in page


def test_markdown_keeps_names_as_text():
    name = "<b>$x$_*"
    model = sb.Model(sb.Poisson(x, rate=sp.Symbol(name)), sb.Gamma(sp.Symbol(name), shape=a, rate=b))
    page = sb.explain(model.conditionals).markdown()
    assert "<b>" not in page
    assert r"\$x\$\_" in page


def test_awkward_names_and_long_lines_compile(tex, tmp_path):
    pages = []
    for name in AWKWARD:
        rate = sp.Symbol(name)
        model = sb.Model(sb.Poisson(x, rate=rate), sb.Gamma(rate, shape=sp.Symbol(name + "2"), rate=b))
        pages.append(sb.explain(model.conditionals).latex())
    many = sp.Add(*sp.symbols("weight_1:30"))
    pages.append(
        sb.explain(sb.Model(sb.Normal(x, mean=a, sd=many), sb.Normal(a, mean=0, sd=1)).evidence).latex()
    )
    robust = sb.Model("x ~ Cauchy(location=t, scale=1)", "t ~ Normal(mean=0, sd=1)").observe(list(range(11)))
    pages.append(sb.explain(robust.posterior).latex())
    assert overfull(compile_pdf(latex_document("".join(pages)), tmp_path / "names.pdf")) == []


def test_saving(tex, tmp_path):
    derivation = sb.explain(POISSON.posterior)
    for name in ("a b.tex", "a.md", "a.PDF"):
        derivation.save(tmp_path / name)
    assert derivation.latex() in (tmp_path / "a b.tex").read_text()
    assert (tmp_path / "a.md").read_text() == derivation.markdown()
    assert (tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(sb.SymbayesError, match="Undefined control sequence"):
        derivation.save(tmp_path / "b.pdf", {"theta": r"\nosuchcommand"})
    assert len(list(tmp_path.iterdir())) == 3


def test_a_pdf_without_tex_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(sb.SymbayesError, match="needs pdflatex"):
        sb.explain(POISSON.posterior).save(tmp_path / "a.pdf")
