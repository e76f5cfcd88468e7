"""The gamma function and its relatives, in forms that never build a huge number."""

from __future__ import annotations

from typing import Any, ClassVar

import sympy as sp

from symbayes.algebra import special_forms as forms
from symbayes.algebra.special_base import Exp, LogOf, Special, call_latex, call_text, is_large


def _is_pole(a: sp.Expr) -> bool:
    return bool(a.is_Integer and a.p <= 0)


def _is_half_integer(a: sp.Expr) -> bool:
    return bool(a.is_Rational and a.q <= 2)


class LogGamma(LogOf):
    """log|Gamma(a)|."""

    nargs = 1
    form = staticmethod(forms.log_gamma)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        (a,) = args
        if _is_pole(a) or a is sp.oo:
            return sp.oo
        return sp.S.Zero if a.is_Integer and a.p <= 2 else None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        return sp.loggamma(*args, evaluate=False)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Polygamma(0, self.args[0])

    def inner_text(self, printer: Any) -> str:
        return call_text(printer, "gamma", *self.args)

    def _sympystr(self, printer: Any) -> str:
        return call_text(printer, "loggamma", *self.args)

    def inner_latex(self, printer: Any) -> str:
        return call_latex(printer, r"\Gamma", *self.args)


class LogBeta(LogOf):
    """log|B(a, b)|."""

    nargs = 2
    form = staticmethod(forms.log_beta)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        if sp.S.Zero in args:
            return sp.oo
        return sp.S.Zero if args == (sp.S.One, sp.S.One) else None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        a, b = args
        return LogGamma.equivalent(a) + LogGamma.equivalent(b) - LogGamma.equivalent(a + b)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Polygamma(0, self.args[argindex - 1]) - Polygamma(0, sp.Add(*self.args))

    def inner_text(self, printer: Any) -> str:
        return call_text(printer, "beta", *self.args)

    def inner_latex(self, printer: Any) -> str:
        return call_latex(printer, r"\operatorname{B}", *self.args)


class Polygamma(Special):
    """The derivative of order k + 1 of log Gamma(a)."""

    nargs = 2
    form = staticmethod(forms.polygamma)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        order, a = args
        if order.is_Integer and 0 <= order.p <= 20 and (a is sp.oo or (_is_half_integer(a) and 0 < a <= 2)):
            value = sp.expand_func(sp.polygamma(order, a))
            return None if value.has(sp.polygamma) else value
        return None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        return sp.polygamma(*args, evaluate=False)

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        order, a = self.args
        return Polygamma(order + 1, a) if argindex == 2 else super().fdiff(argindex)

    def _sympystr(self, printer: Any) -> str:
        return call_text(printer, "polygamma", *self.args)

    def latex(self, printer: Any) -> str:
        order, a = self.args
        primes = "'" * int(order) if order in (0, 1, 2) else f"^{{({printer._print(order)})}}"
        return call_latex(printer, rf"\psi{primes}", a)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return self.latex(printer) + ("" if exp is None else f"^{{{exp}}}")


class GammaProduct:
    """A stand-in for one of SymPy's functions, which takes its log form at large arguments."""

    plain: ClassVar[Any]
    args: tuple[sp.Expr, ...]
    func: Any

    @staticmethod
    def log_form(*args: sp.Expr) -> sp.Expr:
        raise NotImplementedError

    @classmethod
    def small_value(cls, *args: sp.Expr) -> sp.Expr | None:
        return cls.plain.eval(*args)

    @classmethod
    def is_positive_at(cls, *args: sp.Expr) -> bool:
        return all(arg > 0 for arg in args)

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        if not all(arg.is_Number for arg in args):
            return None
        if not all(arg.is_finite for arg in args):
            return cls.plain.eval(*args)
        if bits := max((arg._prec for arg in args if arg.is_Float), default=0):
            return cls._value_at(args, bits)
        if any(map(is_large, args)):
            return Exp(cls.log_form(*args)) if cls.is_positive_at(*args) else None
        return cls.small_value(*args)

    @classmethod
    def _value_at(cls, args: tuple[sp.Expr, ...], bits: int) -> sp.Expr:
        size = max(int(abs(arg.evalf(5))).bit_length() for arg in args)
        digits = (bits + 2 * size) // 3 + 10
        value = cls.plain(*(arg.evalf(digits) for arg in args), evaluate=False).evalf(digits)
        return sp.Float(value, precision=bits) if value.is_Float else value

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self._value_at(self.args, prec) if all(arg.is_number for arg in self.args) else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        slots = [sp.Dummy() for _ in self.args]
        slope = self.log_form(*slots).diff(slots[argindex - 1])
        return self * slope.xreplace(dict(zip(slots, self.args, strict=True)))

    def doit(self, **hints: Any) -> sp.Expr:
        return self.func(*(arg.doit(**hints) if hints.get("deep", True) else arg for arg in self.args))

    def _print_plain(self, printer: Any, **options: Any) -> Any:
        return printer._print(self.plain(*self.args, evaluate=False), **options)

    _sympystr = _latex = _pretty = _pythoncode = _numpycode = _mpmathcode = _lambdacode = _print_plain


class GammaFunction(GammaProduct, sp.gamma):
    """Gamma(a)."""

    plain = sp.gamma
    log_form = staticmethod(LogGamma)

    def _eval_rewrite_as_gamma(self, a: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.gamma(a)


class Factorial(GammaProduct, sp.factorial):
    """n! = Gamma(n + 1)."""

    plain = sp.factorial

    @staticmethod
    def log_form(*args: sp.Expr) -> sp.Expr:
        return LogGamma(args[0] + 1)

    @classmethod
    def small_value(cls, *args: sp.Expr) -> sp.Expr | None:
        return sp.gamma.eval(args[0] + 1)


def _gamma_ratio(top: sp.Expr, step: sp.Expr) -> sp.Expr:
    """Gamma(top + step)/Gamma(top), for a small whole step."""
    return sp.Mul(*(top + k for k in range(step)))


class BetaFunction(GammaProduct, sp.beta):
    """B(a, b) = Gamma(a) Gamma(b)/Gamma(a + b)."""

    plain = sp.beta
    log_form = staticmethod(LogBeta)

    @classmethod
    def small_value(cls, *args: sp.Expr) -> sp.Expr | None:
        for a, b in (args, args[::-1]):
            if b.is_Integer and b > 0:
                return sp.gamma(b) / _gamma_ratio(a, b)
        if all(map(_is_half_integer, args)):
            return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
        return None


class Choose(GammaProduct, sp.binomial):
    """The binomial coefficient n!/(k! (n - k)!)."""

    plain = sp.binomial

    @staticmethod
    def log_form(*args: sp.Expr) -> sp.Expr:
        n, k = args
        return LogGamma(n + 1) - LogGamma(k + 1) - LogGamma(n - k + 1)

    @classmethod
    def is_positive_at(cls, *args: sp.Expr) -> bool:
        n, k = args
        return bool(n > -1 and all(part > -1 or part.is_Integer for part in (k, n - k)))

    @classmethod
    def small_value(cls, *args: sp.Expr) -> sp.Expr | None:
        n, k = args
        for part in (k, n - k):
            if part.is_Integer:
                return sp.binomial(n, part)
        if all(map(_is_half_integer, args)):
            return sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1))
        return None
