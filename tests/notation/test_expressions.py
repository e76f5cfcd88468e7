import random

import pytest
import sympy as sp

from symbayes.errors import LimitError, ModelError, SymbayesError
from symbayes.notation.expressions import parse_expression

x, p, n, a, b = sp.symbols("x p n a b")
i, j = sp.symbols("i j", integer=True)
y = sp.IndexedBase("y")
BINOMIAL_KERNEL = p**x * (1 - p) ** (n - x)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p^x * (1-p)^(n-x)", BINOMIAL_KERNEL),
        ("p**x (1 \N{MINUS SIGN} p)^(n-x)", BINOMIAL_KERNEL),
        ("-x^2 + 2^3^2 + a*x^-b", -(x**2) + 512 + a * x**-b),
        ("0.1 + 1e-3 + .5 + 2.", sp.Rational(2601, 1000)),
        ("2x + 3(a + b) + (a)(b) + 2 a b", 2 * x + 3 * (a + b) + 3 * a * b),
        ("a^x exp(-a)/x!", a**x * sp.exp(-a) / sp.factorial(x)),
        ("n!/(x! (n-x)!)", sp.factorial(n) / sp.factorial(x) / sp.factorial(n - x)),
        ("2^x! + y[i]!", 2 ** sp.factorial(x) + sp.factorial(y[i])),
        ("exp(-|x - a|/b) + 2|x| + ||a| - 1|", sp.exp(-abs(x - a) / b) + 2 * abs(x) + abs(abs(a) - 1)),
        ("x² + a⁻¹", x**2 + 1 / a),
        ("lambda*beta*gamma*N*S*E*I*e", sp.Mul(*sp.symbols("lambda beta gamma N S E I e"))),
        ("gamma(gamma) * beta(a, beta)", sp.gamma(sp.Symbol("gamma")) * sp.beta(a, sp.Symbol("beta"))),
        ("ln(θ) + Γ(a) + 2π", sp.log(sp.Symbol("θ")) + sp.gamma(a) + 2 * sp.pi),
        ("y[j, i]*i", y[j, i] * i),
        ("Product(y[i], (i, 1, n))", sp.Product(y[i], (i, 1, n))),
        ("Piecewise((p, x == 1), (1 - p, True))", sp.Piecewise((p, sp.Eq(x, 1)), (1 - p, True))),
        ("x = 0", sp.Eq(x, 0)),
        ("x != 0", sp.Ne(x, 0)),
        ("0 < x ≤ 1", (x > 0).reversed & (x <= 1)),
        ("(x < 0) | (x > 1)", (x < 0) | (x > 1)),
        ("not x < 0 and a > b", (x >= 0) & (a > b)),
        ("  x +\n a ", x + a),
        ("binomial(10^6, 2)", 499999500000),
    ],
)
def test_text_is_read_as_people_mean_it(text, expected):
    assert parse_expression(text) == expected


def test_names_in_use_keep_their_objects():
    positive = sp.Symbol("x", positive=True)
    assert parse_expression("x + y[i]", {"x": positive, "y": y, "i": j}) == positive + y[j]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(factorial(10^5))", 1051299.2218991218),
        ("binomial(20000, 10000) * 0.5^20000", 0.005641825312220420),
        ("12^0.123456789", 12**0.123456789),
    ],
)
def test_large_constants_stay_unevaluated_but_keep_their_values(text, expected):
    assert float(parse_expression(text)) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1/2x", r"2\*x"),
        ("a^2x", r"2\*x"),
        ("x(1 - x)", r"x\*\(\.\.\.\)"),
        ("log x", r"log\(x\)"),
        ("factorail(x)", "Did you mean factorial"),
        ("|x", r"Abs\(x\)"),
        ("x!!", "factorial"),
        ("x^{a}", "round brackets"),
        ("x < inf", "oo"),
        ("a if x > 0 else b", "Piecewise"),
        ("(x > 0) * a", "Piecewise"),
        ("y + y[i]", "with and without an index"),
        ("1/0", "not a real number"),
        ("exp(a, b)", "1 argument"),
        ("", "missing"),
        ("1,000", "list"),
        ("__import__('os')", "out of place"),
        ("x.real", "only numbers"),
        ("(lambda: 1)()", "Cannot read"),
        ("print(x)", "not a known function"),
    ],
)
def test_other_text_is_refused_with_a_remedy(text, message):
    with pytest.raises(ModelError, match=message):
        parse_expression(text)


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9^9",
        "pi^pi^pi^pi^pi",
        "factorial(10^9)",
        "9!^9!^9!",
        "1e999999999",
        "9" * 5000,
        "(2x)^(10^9)",
        "2^(10^9 + x)",
        "exp(10^9 * log(9))",
        "exp(exp(exp(exp(9))))",
        "binomial(10^12, 10^11)",
        "digamma(10^6)",
        "0.5^" * 50 + "2",
        "tanh(1 + " * 30 + "x" + ")" * 30,
        "Piecewise((9, x > 0), (1, True))^1e300",
        "1e300*" * 1000 + "1",
        "x" * 10_001,
        "(" * 101 + "x" + ")" * 101,
        "-" * 9000 + "x",
        "x^" * 200 + "x",
    ],
    ids=lambda text: text[:24],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(LimitError):
        parse_expression(text)


def test_random_text_gives_a_formula_or_one_of_our_errors():
    words = "x y i 0 1 2.5 9 oo pi + - * / ^ ( ( ) ) [ ] { } , | ! = < > . : ² not and exp( log( Max( gamma("
    rng, pieces, read = random.Random(0), [*words.split(), " "], 0
    for _ in range(5000):
        try:
            read += isinstance(parse_expression("".join(rng.choices(pieces, k=rng.randint(1, 7)))), sp.Basic)
        except SymbayesError:
            continue
    assert read > 100
