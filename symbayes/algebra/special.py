"""Inert special functions: cheap to build, exact only where that is small, and accurate when evaluated."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra import special_forms as forms
from symbayes.algebra.special_base import EXACT_LIMIT, Clamped, Exp, LogOf, Special
from symbayes.algebra.special_gamma import (
    BetaFunction,
    Choose,
    Factorial,
    GammaFunction,
    LogBeta,
    LogGamma,
    Polygamma,
)
from symbayes.algebra.special_integrals import (
    LogBesselI,
    LogBesselK,
    LogBetaCdf,
    LogBetaSf,
    LogGammaCdf,
    LogGammaSf,
    LogGauss,
    LogKummer,
    LogPhi,
    LogTricomi,
)

__all__ = [
    "EXACT_LIMIT",
    "BetaFunction",
    "Choose",
    "Exp",
    "Factorial",
    "GammaFunction",
    "LogBesselI",
    "LogBesselK",
    "LogBeta",
    "LogBetaCdf",
    "LogBetaSf",
    "LogBetween",
    "LogGamma",
    "LogGammaCdf",
    "LogGammaSf",
    "LogGauss",
    "LogIndicator",
    "LogKummer",
    "LogPhi",
    "LogSumExp",
    "LogTricomi",
    "Polygamma",
]


class LogSumExp(Special):
    """log(exp(t1) + exp(t2) + ...)."""

    form = staticmethod(forms.log_sum_exp)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        kept = [term for term in args if term is not sp.S.NegativeInfinity]
        if len(kept) <= 1:
            return kept[0] if kept else -sp.oo
        if any(term is sp.oo for term in kept):
            return sp.oo
        return cls(*kept) if len(kept) < len(args) else None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        return sp.log(sp.Add(*map(Exp, args)), evaluate=False)

    def _plain(self) -> sp.Expr:
        return sp.log(sp.Add(*(Exp(term).rewrite(sp.exp) for term in self.args)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Exp(self.args[argindex - 1] - self)

    def _sympystr(self, printer: Any) -> str:
        return f"log({printer.stringify([Exp(term, evaluate=False) for term in self.args], ' + ')})"

    def latex(self, printer: Any) -> str:
        terms = " + ".join(printer._print(Exp(term, evaluate=False)) for term in self.args)
        return rf"\log\left({terms}\right)"


class LogBetween(LogOf):
    """log(F(b) - F(a)), from the log tails F(b), F(a), 1 - F(a) and 1 - F(b).

    The difference keeps its digits only if it is taken of the two small tails, and which those are
    is not known until the numbers are.
    """

    nargs = 4

    @staticmethod
    def form(ctx: Any, *tails: Any) -> Any:
        larger, smaller = tails[:2] if tails[1] < tails[2] else tails[2:]
        return larger + forms.log_one_minus_exp(ctx, smaller - larger)

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        if not all(arg.is_number for arg in args):
            return None
        larger, smaller = args[:2] if args[1].evalf(5) < args[2].evalf(5) else args[2:]
        return sp.log(Exp(larger) - Exp(smaller), evaluate=False) if larger != smaller else -sp.oo

    def by_cases(self) -> sp.Expr:
        below, above = (
            larger + sp.log(1 - Exp(smaller - larger)) for larger, smaller in (self.args[:2], self.args[2:])
        )
        return sp.Piecewise((below, sp.Lt(self.args[1], self.args[2], evaluate=False)), (above, True))

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        return sp.log(Exp(args[0]) - Exp(args[1]), evaluate=False)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        # The last two arguments only say the first two again.
        return (1, -1, 0, 0)[argindex - 1] * Exp(self.args[argindex - 1] - self)

    def inner_text(self, printer: Any) -> str:
        return f"({printer._print(Exp(self.args[0]))} - {printer._print(Exp(self.args[1]))})"

    def inner_latex(self, printer: Any) -> str:
        return rf"\left[{printer._print(Exp(self.args[0]))} - {printer._print(Exp(self.args[1]))}\right]"


class LogIndicator(Clamped):
    """0 where gap >= 0 (gap > 0 if `strict` is 1), and -oo elsewhere."""

    nargs = 2

    @staticmethod
    def form(ctx: Any, gap: Any, strict: Any) -> Any:
        return ctx.zero if gap > 0 or (gap == 0 and not strict) else ctx.ninf

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        gap, strict = args
        if not gap.is_number:
            return None
        holds = gap.is_extended_positive if strict else gap.is_extended_nonnegative
        return None if holds is None else sp.S.Zero if holds else -sp.oo

    @staticmethod
    def _relation(gap: sp.Expr, strict: sp.Expr) -> sp.Basic:
        below, above = sp.sift(
            sp.Add.make_args(gap), lambda term: term.could_extract_minus_sign(), binary=True
        )
        return (sp.Gt if strict else sp.Ge)(sp.Add(*above), -sp.Add(*below), evaluate=False)

    @classmethod
    def equivalent(cls, *args: sp.Expr) -> sp.Expr:
        return sp.Piecewise((0, cls._relation(*args)), (-sp.oo, True))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero

    def inner_text(self, printer: Any) -> str:
        return f"Indicator({printer._print(self._relation(*self.args))})"

    def inner_latex(self, printer: Any) -> str:
        return rf"\mathbf{{1}}\left[{printer._print(self._relation(*self.args))}\right]"
