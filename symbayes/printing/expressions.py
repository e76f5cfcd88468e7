"""The order and the grouping of a formula, which are the same in plain text and in LaTeX."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sympy as sp

from symbayes.algebra.forms import size
from symbayes.algebra.matrix.nodes import MatrixScalar
from symbayes.algebra.special import Exp
from symbayes.algebra.special_base import LogOf
from symbayes.algebra.statistics import Extreme, Mean, Reduction, Spread
from symbayes.algebra.symbols import free
from symbayes.derivation.written import WrittenProduct, WrittenSum
from symbayes.numeric.rows import RowSum
from symbayes.printing.factors import MultiGamma, Power, RowProduct, factors_of, is_logarithm

DIGITS = 6
_MOST_EXACT_BITS = 64
_LONG_BASE = 12
_LOG_TWO, _LOG_PI = sp.log(2), sp.log(sp.pi)
# These run on to the right, so nothing may follow them without brackets.
_OPEN_ENDED = (RowSum, sp.Sum, sp.Product, sp.Integral, RowProduct, Extreme, sp.log, LogOf, sp.Derivative)
_CONSTANT_FACTORS = (sp.gamma, sp.beta, sp.factorial, sp.binomial, RowProduct)


def is_long(number: sp.Basic) -> bool:
    """Whether an exact number is better shown by its leading digits."""
    return bool(number.is_Rational) and max(abs(number.p), number.q).bit_length() > _MOST_EXACT_BITS


def signed(term: sp.Expr) -> tuple[bool, list[sp.Expr]]:
    """Whether a term is written with a minus, and its factors without that."""
    negative, factors = False, []
    for factor in sp.Mul.make_args(term):
        if factor.is_Number and factor.is_extended_negative:
            negative, factor = not negative, -factor
        elif factor.is_Add and not factor.is_Matrix and all(signed(each)[0] for each in factor.args):
            negative, factor = not negative, sp.Add(*(sp.Mul(*signed(each)[1]) for each in factor.args))
        factors += [factor] * (factor is not sp.S.One)
    return negative, factors


def _is_one_fraction(latex: str) -> bool:
    return bool(re.fullmatch(r"\\frac\{[^{}]*(\{[^{}]*\}[^{}]*)*\}\{\d+\}", latex))


def _as_power(factor: sp.Expr) -> Power:
    return factor.args if factor.is_Pow and not factor.is_Matrix else (factor, sp.S.One)


def _with_one_root(powers: list[Power]) -> list[Power]:
    """SymPy writes 1/sqrt(2*pi*v) with three roots, one of them above the line."""
    roots = [(base, 2 * power) for base, power in powers if power in (sp.S.Half, -sp.S.Half)]
    others = [(base, power) for base, power in powers if power not in (sp.S.Half, -sp.S.Half)]
    if len(roots) < 2:
        return powers
    (number, power), (whole, side) = (others or roots)[0], roots[0]
    if others and number.is_Rational and whole.is_Integer and power == side == 1 and number.q % whole == 0:
        others[0], roots[0] = (number * whole, power), (whole, -side)
    sign = -1 if all(power < 0 for _, power in roots) else 1
    inside = _Quotient(*(sp.Tuple(base, sign * power) for base, power in roots))
    return [*others, (inside, sign * sp.S.Half)]


class _Quotient(sp.Expr):
    """Pairs of a base and a power, which are not to be multiplied together."""


class Arrangement:
    """Mixed into a SymPy printer, whose subclass supplies the marks: brackets, fractions and so on.

    `names` holds what is printed for a symbol or a statistic, and `used` notes which of them were.
    The `unknowns` go last in a product, and `values` are printed in place of their keys.
    """

    times: str
    names: dict[sp.Basic, str]
    used: dict[sp.Basic, None]
    unknowns: frozenset[sp.Basic] = frozenset()
    squared: frozenset[sp.Basic] = frozenset()
    values: Mapping[sp.Basic, sp.Basic] = {}
    small = False  # within a superscript
    stated = False  # within the statement of the model
    density_letter = "p"
    typeset = False  # whether a fraction bar groups, and a sum or a log runs on without brackets

    def brackets(self, text: str) -> str:
        raise NotImplementedError

    def words(self, text: str) -> str:
        raise NotImplementedError

    def product(self, factors: Sequence[str], *, spaced: bool = False) -> str:
        raise NotImplementedError

    def fraction(self, above: Sequence[str], below: Sequence[str]) -> str:
        raise NotImplementedError

    def raised(self, base: str, power: sp.Expr) -> str:
        raise NotImplementedError

    def root(self, text: str) -> str:
        raise NotImplementedError

    def exponential(self, exponent: sp.Expr) -> str:
        raise NotImplementedError

    def over_range(self, operator: str, body: str, limits: Iterable[sp.Tuple]) -> str:
        raise NotImplementedError

    def scientific(self, digits: str, power: int) -> str:
        raise NotImplementedError

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, sp.Basic):
            if expr in self.values:
                value = self.values[expr]
                with self.setting(values={}):
                    return self._print(value)
            if expr in self.names:
                self.used[expr] = None
                return self.names[expr]
            if isinstance(expr, Exp | sp.exp):
                return self._exp(expr.args[0])
            if expr.is_Float or is_long(expr):
                return self.decimal(expr)
        return super()._print(expr, **settings)  # type: ignore[misc]

    @contextmanager
    def setting(self, **attributes: Any) -> Iterator[None]:
        old = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(old)

    def decimal(self, number: sp.Expr) -> str:
        whole = len(str(int(abs(number)))) if abs(number) < 1e12 else 0
        value = sp.Float(number, max(DIGITS, whole + 2))
        text = sp.sstr(value, full_prec=False, min=-5, max=12)
        digits, _, power = text.partition("e")
        digits = digits.removesuffix(".0")
        return self.scientific(digits, int(power)) if power else digits

    def _varies(self, expr: sp.Basic) -> bool:
        return not self.unknowns.isdisjoint(free(expr))

    def _term_order(self, term: sp.Expr) -> tuple[Any, ...]:
        simple = {node: sp.Symbol("~") for node in term.atoms(sp.Sum, Reduction) if node in self.names}
        negative, factors = signed(term)
        plain = sp.Mul(*factors).as_coeff_Mul()[1]
        plain = plain if plain.has(MatrixScalar) else plain.xreplace(simple)
        return negative, term.is_Number, sum(1 for _ in sp.preorder_traversal(plain)), str(plain)

    def _factor_order(self, power: Power) -> tuple[Any, ...]:
        base = power[0]
        simple = base.is_Atom or isinstance(base, sp.Indexed) or base in self.names
        return (
            isinstance(base, _OPEN_ENDED) and not simple,
            not base.is_Number,
            self._varies(base),
            not base.is_number or base.is_Function,
            not simple,
            base.is_Function or isinstance(base, MatrixScalar),
            not base.is_Atom,
            sp.default_sort_key(base),
        )

    def _sum(self, terms: Iterable[sp.Expr]) -> str:
        text = ""
        for term in terms:
            part = self._print(term)
            if text and part.startswith("-") and term not in self.values and not term.is_Add:
                text += " - " + part[1:].lstrip()
            else:
                text += " + " * bool(text) + (self.brackets(part) if text and part.startswith("-") else part)
        return text

    def _print_Add(self, expr: sp.Expr, order: Any = None) -> str:
        denominators = [getattr(term.as_coeff_Mul()[0], "q", 1) for term in expr.args]
        bases = [_as_power(factor) for term in expr.args for factor in sp.Mul.make_args(term)]
        polynomial = all((b.is_Atom or b in self.names) and k.is_Integer and k > 0 for b, k in bases)
        if polynomial and min(denominators) > 1:
            common, (negative, (whole,)) = sp.Integer(math.lcm(*denominators)), signed(expr)
            return "-" * negative + self._quotient([(whole * common, sp.S.One), (common, sp.S.NegativeOne)])
        amount = next((term / _LOG_PI for term in expr.args if _LOG_PI in sp.Mul.make_args(term)), None)
        if amount is not None and amount * _LOG_TWO in expr.args:
            return self._print(expr - amount * _LOG_PI - amount * _LOG_TWO + amount * sp.log(2 * sp.pi))
        if len(expr.args) == 2 and expr.args[0] == 1 and isinstance(expr.args[1], sp.exp | Exp):
            return self._sum(expr.args)
        first, *rest = sorted(expr.args, key=self._term_order)
        return self._sum([first, *sorted(rest, key=lambda term: bool(term.is_Number))])

    def _print_WrittenSum(self, expr: WrittenSum) -> str:
        return self._sum(expr.args) or "0"

    def _print_WrittenProduct(self, expr: WrittenProduct) -> str:
        return self.times.join(self.operand(arg) if arg.is_Add else self._print(arg) for arg in expr.args)

    def _print_Mul(self, expr: sp.Expr) -> str:
        if not expr.is_commutative:
            return super()._print_Mul(expr)  # type: ignore[misc]
        negative, factors = signed(expr)
        powers = [(each, sp.S.One) if each in self.values else _as_power(each) for each in factors]
        return "-" * negative + self._quotient(sorted(powers, key=self._factor_order))

    def _print_Pow(self, expr: sp.Expr, rational: bool = False) -> str:
        return self._quotient([expr.args])

    def _quotient(self, powers: list[Power]) -> str:
        """A fraction, and after it the factors that would make it too tall."""
        above: list[Power] = []
        below: list[Power] = []
        powers = _with_one_root(powers)
        for base, power in powers:
            if base.is_Rational and not is_long(base) and power == 1:
                above += [(sp.Integer(base.p), power)] * (base.p != 1)
                below += [(sp.Integer(base.q), power)] * (base.q != 1)
            elif signed(power)[0] and not (len(powers) == 1 and not power.is_Number):
                below.append((base, sp.Mul(*signed(power)[1])))
            else:
                above.append((base, power))
        if not below:
            return self.product(self._factors(above)) or "1"
        beside = [pair for pair in above if self.stands_beside(*pair)]
        above = [pair for pair in above if pair not in beside]
        fraction = self.fraction(self._factors(above, alone=True) or ["1"], self._factors(below, alone=True))
        return self.product([fraction, *self._factors(beside)])

    def _print__Quotient(self, expr: _Quotient) -> str:
        return self._quotient([tuple(pair) for pair in expr.args])

    def stands_beside(self, base: sp.Expr, power: sp.Expr) -> bool:
        return False

    def _factors(self, powers: list[Power], *, alone: bool = False) -> list[str]:
        if alone and len(powers) == 1 and powers[0][1] == 1 and self.typeset:
            return [self._print(powers[0][0])]
        return [self._power(*pair, last=place == len(powers)) for place, pair in enumerate(powers, 1)]

    def _power(self, base: sp.Expr, power: sp.Expr, *, last: bool) -> str:
        if power == 1:
            return self.operand(base, closed=not last)
        if power == sp.S.Half and not isinstance(base, sp.Determinant):
            return self.root(self._print(base))
        if base.is_Add and power == 2 and len(base.args) == 2 and 1 not in base.args:
            base = self._leading_first(base)
        return self.raised(self.operand(base, closed=True, tight=True), power)

    def _leading_first(self, difference: sp.Expr) -> sp.Expr:
        """Under a square, an observation comes before a parameter, and that before a constant."""
        first, second = sorted(
            difference.args,
            key=lambda term: (not isinstance(term.as_coeff_Mul()[1], sp.Indexed), not self._varies(term)),
        )
        tied = self._varies(first) == self._varies(second) and not first.has(sp.Indexed)
        return -difference if signed(first)[0] and not signed(second)[0] and not tied else difference

    def operand(self, expr: sp.Expr, *, closed: bool = False, tight: bool = False) -> str:
        """A factor, `closed` if something follows it; or, if `tight`, the base of a power."""
        text = self._print(expr)
        if expr in self.names and expr not in self.values:
            return self.brackets(text) if tight and "^" in text else text
        expr = self.values.get(expr, expr)
        compound = isinstance(expr, sp.Add | sp.Mul | sp.Pow | WrittenProduct | Exp | sp.exp | MatrixScalar)
        compound |= bool(expr.is_Number and not text.replace(".", "").isdigit())
        loose = (
            (expr.is_Add and not _is_one_fraction(text))
            or isinstance(expr, WrittenSum | sp.Rel)
            or text.startswith("-")
        )
        loose |= bool(self.values and expr.is_Rational and "/" in text)
        open_ended = isinstance(expr, _OPEN_ENDED) and closed and self.typeset
        squared = expr.is_Symbol and ("^" in text or " " in text)
        return self.brackets(text) if loose or open_ended or (tight and (compound or squared)) else text

    def _exp(self, exponent: sp.Expr) -> str:
        if isinstance(exponent, LogOf):
            return exponent.inner_latex(self) if self.typeset else exponent.inner_text(self)
        return (
            self.exponentiated(exponent) if is_logarithm(exponent, self.names) else self.exponential(exponent)
        )

    def exponentiated(self, log_expr: sp.Expr) -> str:
        """exp(log_expr) as a constant, then the powers of the unknowns, then one exponential."""
        if isinstance(log_expr, WrittenSum):
            # A flat prior shows as 1, but once is enough.
            terms = [term for term in log_expr.args if term != 0]
            terms = log_expr.args if len(log_expr.args) == 2 else terms
            texts = [self.exponentiated(term) for term in terms]
            closed = [self.brackets(text) if r"\prod" in text else text for text in texts[:-1]]
            return self.times.join(closed + texts[-1:]) or "1"
        if log_expr.is_Number and (log_expr.is_Float or not log_expr.is_finite or log_expr == 0):
            return self._print(sp.exp(log_expr))
        if isinstance(log_expr, sp.Piecewise):
            return self._print(sp.Piecewise(*((Exp(value), event) for value, event in log_expr.args)))
        found = factors_of(log_expr, self.names, self.squared)
        powers = sorted(found.powers, key=self._factor_order)
        # A power of an unknown is what is to be recognised, so it stands in line, whatever its sign.
        inline = [
            (base, power)
            for base, power in powers
            if (self._varies(base) or self._varies(power) or (base.is_Add and size(base) > _LONG_BASE))
            and not (power.is_Number and power < 0)
            and not isinstance(base, _CONSTANT_FACTORS)
        ]
        rows = [base for base, _ in powers if isinstance(base, RowProduct)]
        constant = [pair for pair in powers if pair not in inline and pair[0] not in rows]
        if len(inline) == 1 and inline[0][1] != 1 and [power for _, power in constant] == [-1]:
            constant, inline = [*inline, *constant], []
        parts = [self._quotient(constant)] * bool(constant)
        if len(constant) == 1 and constant[0][1] == 1 and (inline or found.exponent or rows):
            parts = [self.operand(constant[0][0], closed=True)]
        parts += [
            self._power(*pair, last=pair == inline[-1] and not (found.exponent or rows)) for pair in inline
        ]
        if found.exponent:
            parts.append(self.exponential(WrittenSum(*sorted(found.exponent, key=self._term_order))))
        parts += [self.operand(row, closed=row != rows[-1]) for row in rows]
        return self.product(parts, spaced=True) or "1"

    def _cases(self, expr: sp.Piecewise) -> list[tuple[str, str]]:
        return [
            (
                self.words("undefined") if value is sp.nan else self._print(value),
                self.words("otherwise") if event is sp.true else self.words("if ") + self._print(event),
            )
            for value, event in expr.args
        ]

    def _print_MultiGamma(self, expr: MultiGamma) -> str:
        value, order = map(self._print, expr.args)
        return (rf"\Gamma_{{{order}}}" if self.typeset else f"gamma_{order}") + self.brackets(value)

    def _print_RowProduct(self, expr: RowProduct) -> str:
        return self.over_range("prod", self.exponentiated(expr.args[0]), expr.args[1:])

    def _print_Product(self, expr: sp.Product) -> str:
        return self.over_range("prod", self.operand(expr.function), expr.limits)

    def _print_Sum(self, expr: sp.Sum) -> str:
        function = expr.function
        body = self.operand(function) if function.is_Add else self._print(function)
        return self.over_range("sum", self.brackets(body) if body.startswith("-") else body, expr.limits)

    _print_Series = _print_Sum

    def _print_Mean(self, node: Mean) -> str:
        total = sp.Sum(node.weight * node.value, *node.limits)
        length = sp.Mul(*(last - first + 1 for _, first, last in node.limits))
        if node.weight == 1:
            return self.product([self._print(1 / length), self._print_Sum(total)])
        return self.fraction([self._print_Sum(total)], [self._print_Sum(sp.Sum(node.weight, *node.limits))])

    def _print_Spread(self, node: Spread) -> str:
        centred = WrittenSum(node.value, -Mean(*node.args))
        weight = self.operand(node.weight, closed=True)
        square = self.raised(self.operand(centred), sp.Integer(2))
        return self.over_range("sum", self.product([weight] * (node.weight != 1) + [square]), node.limits)
