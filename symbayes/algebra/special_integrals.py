"""Logs of functions defined by an integral: tail probabilities, Bessel and hypergeometric functions."""

from __future__ import annotations

from typing import Any, ClassVar

import sympy as sp
from sympy.functions.special.beta_functions import betainc_regularized

from symbayes.algebra import special_forms as forms
from symbayes.algebra.precision import guard_bits
from symbayes.algebra.special_base import Clamped, Exp, LogOf, Special, call_latex, call_text
from symbayes.algebra.special_gamma import LogBeta, LogGamma


class LogIntegral(LogOf):
    """A function of parameters and then a variable, whose derivative is closed only in the variable."""

    text_name: ClassVar[str]
    latex_name: ClassVar[str]

    def slope(self) -> sp.Expr:
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        if argindex == len(self.args):
            return self.slope()
        orders = [int(k == argindex - 1) for k in range(len(self.args))]
        return Partial(KINDS.index(type(self)), *orders, *self.args)

    def inner_text(self, printer: Any) -> str:
        return call_text(printer, self.text_name, *self.args)

    def inner_latex(self, printer: Any) -> str:
        return call_latex(printer, self.latex_name, *self.args)


class LogTail(LogIntegral, Clamped):
    """The log of P(X <= x), or of P(X > x) if `upper`."""

    upper: ClassVar[bool] = False

    @staticmethod
    def is_past(*args: sp.Expr) -> bool | None:
        """True if all the mass is at or below x, False if all is above, and otherwise None."""
        raise NotImplementedError

    def log_density(self) -> sp.Expr:
        raise NotImplementedError

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        past = cls.is_past(*args) if args[-1].is_Number else None
        return None if past is None else -sp.oo if past == cls.upper else sp.S.Zero

    def slope(self) -> sp.Expr:
        return (-1 if self.upper else 1) * Exp(self.log_density() - self)


def _is_zero(value: sp.Expr) -> bool:
    return bool(value.is_Number and value.is_zero)


class LogBetaCdf(LogTail):
    """log I_x(a, b): the log of P(X <= x) for X ~ Beta(a, b)."""

    nargs = 3
    form = staticmethod(forms.log_beta_cdf)

    @staticmethod
    def is_past(*args: sp.Expr) -> bool | None:
        a, b, x = args
        if x >= 1 or (_is_zero(a) and x >= 0):
            return True
        return False if x <= 0 or _is_zero(b) else None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        a, b, x = args
        return sp.log(betainc_regularized(a, b, 0, x), evaluate=False)

    def log_density(self) -> sp.Expr:
        a, b, x = self.args
        return (a - 1) * sp.log(x) + (b - 1) * sp.log(1 - x) - LogBeta(a, b)

    def _shown(self) -> tuple[sp.Expr, ...]:
        return self.args

    def inner_text(self, printer: Any) -> str:
        a, b, x = self._shown()
        return call_text(printer, f"I_{printer.parenthesize(x, 999)}", a, b)

    def inner_latex(self, printer: Any) -> str:
        a, b, x = self._shown()
        return call_latex(printer, f"I_{{{printer._print(x)}}}", a, b)


class LogBetaSf(LogTail):
    """log I_(1-x)(b, a): the log of P(X > x) for X ~ Beta(a, b)."""

    nargs = 3
    upper = True
    form = staticmethod(forms.log_beta_sf)
    is_past = staticmethod(LogBetaCdf.is_past)
    log_density = LogBetaCdf.log_density
    inner_text = LogBetaCdf.inner_text
    inner_latex = LogBetaCdf.inner_latex

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        a, b, x = args
        return LogBetaCdf.equivalent(b, a, 1 - x)

    def _shown(self) -> tuple[sp.Expr, ...]:
        a, b, x = self.args
        return b, a, 1 - x


class _LogGammaTail(LogTail):
    nargs = 2

    @staticmethod
    def is_past(*args: sp.Expr) -> bool | None:
        a, x = args
        if x is sp.oo or (_is_zero(a) and x >= 0):
            return True
        return False if x < 0 or (x.is_zero and not _is_zero(a)) else None

    @classmethod
    def equivalent(cls, *args: sp.Expr) -> sp.Expr:
        part = (sp.uppergamma if cls.upper else sp.lowergamma)(*args, evaluate=False)
        return sp.log(part, evaluate=False) - LogGamma.equivalent(args[0])

    def log_density(self) -> sp.Expr:
        a, x = self.args
        return (a - 1) * sp.log(x) - x - LogGamma(a)


class LogGammaCdf(_LogGammaTail):
    """log P(a, x): the log of P(X <= x) for X ~ Gamma(a) with unit rate."""

    text_name = latex_name = "P"
    form = staticmethod(forms.log_gamma_cdf)


class LogGammaSf(_LogGammaTail):
    """log Q(a, x): the log of P(X > x) for X ~ Gamma(a) with unit rate."""

    upper = True
    text_name = latex_name = "Q"
    form = staticmethod(forms.log_gamma_sf)


class LogPhi(LogTail):
    """log Phi(z): the log of P(Z <= z) for a standard normal Z."""

    nargs = 1
    text_name, latex_name = "Phi", r"\Phi"
    form = staticmethod(forms.log_phi)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        return {sp.oo: sp.S.Zero, -sp.oo: -sp.oo, sp.S.Zero: -sp.log(2)}.get(args[0])

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        return sp.log(sp.erfc(-args[0] / sp.sqrt(2)) / 2)

    def log_density(self) -> sp.Expr:
        return -(self.args[0] ** 2) / 2 - sp.log(2 * sp.pi) / 2


class _LogBessel(LogIntegral):
    nargs = 2
    plain: ClassVar[Any]
    growth: ClassVar[int]

    @classmethod
    def equivalent(cls, *args: sp.Expr) -> sp.Expr:
        return sp.log(cls.plain(*args, evaluate=False), evaluate=False)

    def slope(self) -> sp.Expr:
        p, x = self.args
        return p / x + self.growth * Exp(self.func(p + 1, x) - self)

    def inner_latex(self, printer: Any) -> str:
        return call_latex(printer, f"{self.latex_name}_{{{printer._print(self.args[0])}}}", self.args[1])


class LogBesselK(_LogBessel):
    """log K_p(x), the modified Bessel function of the second kind."""

    text_name, latex_name, plain, growth = "besselk", "K", sp.besselk, -1
    form = staticmethod(forms.log_bessel_k)


class LogBesselI(_LogBessel):
    """log I_p(x), the modified Bessel function of the first kind."""

    text_name, latex_name, plain, growth = "besseli", "I", sp.besseli, 1
    form = staticmethod(forms.log_bessel_i)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        p, x = args
        if _is_zero(x) and p.is_Number and p >= 0:
            return sp.S.Zero if p.is_zero else -sp.oo
        return None


class _LogHypergeometric(LogIntegral):
    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if any(map(_is_zero, (*args[:-2], args[-1]))) else None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        *upper, lower, z = args
        return sp.log(sp.hyper(upper, [lower], z), evaluate=False)

    def slope(self) -> sp.Expr:
        *upper, lower, z = self.args
        return sp.Mul(*upper) / lower * Exp(self.func(*(a + 1 for a in upper), lower + 1, z) - self)

    def inner_latex(self, printer: Any) -> str:
        *upper, lower, z = map(printer._print, self.args)
        return rf"{{}}_{len(upper)}F_1\left({', '.join(upper)}; {lower}; {z}\right)"


class LogKummer(_LogHypergeometric):
    """log 1F1(a; b; z)."""

    nargs = 3
    text_name = "hyp1f1"
    form = staticmethod(forms.log_kummer)


class LogGauss(_LogHypergeometric):
    """log 2F1(a, b; c; z)."""

    nargs = 4
    text_name = "hyp2f1"
    form = staticmethod(forms.log_gauss)


class LogTricomi(LogIntegral):
    """log U(a, b, z), the confluent hypergeometric function of the second kind."""

    nargs = 3
    text_name, latex_name = "hyperu", "U"
    form = staticmethod(forms.log_tricomi)

    def slope(self) -> sp.Expr:
        a, b, z = self.args
        return -a * Exp(LogTricomi(a + 1, b + 1, z) - self)


KINDS = (
    LogBetaCdf,
    LogBetaSf,
    LogGammaCdf,
    LogGammaSf,
    LogBesselK,
    LogBesselI,
    LogKummer,
    LogGauss,
    LogTricomi,
)


def _split(args: tuple[Any, ...]) -> tuple[Any, tuple[int, ...], tuple[Any, ...]]:
    size = len(args) // 2
    return KINDS[int(args[0])], tuple(map(int, args[1 : size + 1])), args[size + 1 :]


class Partial(Special):
    """A derivative with no closed form. Its arguments are a place in `KINDS`, the orders, and the point.

    SymPy's own `Derivative` loses its variable when a number is put in, and does not evaluate.
    """

    @staticmethod
    def form(ctx: Any, *args: Any) -> Any:
        kind, orders, point = _split(args)
        with ctx.extraprec(guard_bits(ctx, *point)):
            return ctx.diff(lambda *at: kind.form(ctx, *at), point, orders)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        place = argindex - 1 - len(self.args) // 2
        return Partial(*(arg + 1 if k == place else arg for k, arg in enumerate(self.args)))

    def _parts(self) -> tuple[list[int], sp.Expr]:
        kind, orders, point = _split(self.args)
        return [k + 1 for k, order in enumerate(orders) for _ in range(order)], kind(*point, evaluate=False)

    def _sympystr(self, printer: Any) -> str:
        places, node = self._parts()
        return f"D{places}({printer._print(node)})"

    def latex(self, printer: Any) -> str:
        places, node = self._parts()
        return "".join(rf"\partial_{{{place}}}" for place in places) + printer._print(node)
