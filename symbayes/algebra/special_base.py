"""What the inert special functions share: numeric evaluation, printing, and their SymPy equivalents."""

from __future__ import annotations

from typing import Any, ClassVar

import sympy as sp

from symbayes.algebra import special_forms
from symbayes.algebra.precision import context, guard_bits, to_float, to_mpf

EXACT_LIMIT = 300  # larger arguments stay in log form, since their exact values are huge


def is_large(number: sp.Expr) -> bool:
    """Whether SymPy's own functions might build a huge exact value from this argument."""
    return bool(number.is_Rational and abs(number.p) > EXACT_LIMIT * number.q)


def call_text(printer: Any, name: str, *args: sp.Expr) -> str:
    return f"{name}({printer.stringify(args, ', ')})"


def call_latex(printer: Any, name: str, *args: sp.Expr) -> str:
    return rf"{name}\left({', '.join(printer._print(arg) for arg in args)}\right)"


class Special(sp.Function):
    """A real function that stays unevaluated at exact numbers and is accurate at inexact ones."""

    is_commutative = True
    form: ClassVar[Any]  # the value, from an mpmath context and the arguments

    @classmethod
    def exact(cls, *args: sp.Expr) -> sp.Expr | None:
        """The value, where it is simple enough to replace the node."""
        return None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr | None:
        """The same in SymPy's own functions, unevaluated."""
        return None

    def latex(self, printer: Any) -> str:
        raise NotImplementedError

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        if sp.nan in args:
            return sp.nan
        value = cls.exact(*args)
        bits = max((arg._prec for arg in args if arg.is_Float), default=0)
        if value is None and bits and all(arg.is_number for arg in args):
            return cls._value_at(args, bits)
        return value

    @classmethod
    def _value_at(cls, args: tuple[sp.Expr, ...], bits: int) -> sp.Expr:
        ctx = context()
        with ctx.workprec(bits + 64):
            values = [to_mpf(ctx, arg) for arg in args]
            extra = guard_bits(ctx, *values) - 24
            for arg, value in zip(args, values, strict=True):
                # An argument such as 1 - 10**-80 must not round to the edge.
                if abs(value - 1) < 1e-9 and (gap := to_mpf(ctx, arg - 1)):
                    extra += guard_bits(ctx, 1 / gap)
        if extra > 40:
            with ctx.workprec(bits + 24 + extra):
                values = [to_mpf(ctx, arg) for arg in args]
        with ctx.workprec(bits + 10):
            return to_float(cls.form(ctx, *values), bits)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self._value_at(self.args, prec) if self.is_number else None

    def _eval_is_real(self) -> bool:
        return True

    def _plain(self) -> sp.Expr | None:
        plain = None if any(map(is_large, self.args)) else self.equivalent(*self.args)
        return None if plain is None else plain.doit(deep=False)

    def _eval_rewrite(self, rule: Any, args: tuple[sp.Expr, ...], **hints: Any) -> sp.Expr | None:
        plain = self.func(*args, evaluate=False)._plain()
        if plain is None:
            return None
        if rule == "tractable" or (rule is sp.gamma and plain.has(sp.loggamma)):
            return plain.rewrite(rule, **hints)
        return plain if isinstance(rule, type) and plain.has(rule) else None

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: int = 0) -> sp.Expr:
        plain = self._plain()
        if plain is None:
            return super()._eval_nseries(x, n, logx, cdir)
        return plain._eval_nseries(x, n, logx, cdir)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any, cdir: int) -> sp.Expr:
        plain = self._plain()
        if plain is None:
            return super()._eval_as_leading_term(x, logx, cdir)
        return plain.as_leading_term(x, logx=logx, cdir=cdir)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = self.latex(printer)
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _pythoncode(self, printer: Any) -> str:
        plain = self.equivalent(*self.args)
        return printer._print_not_supported(self) if plain is None else f"({printer._print(plain)})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


class LogOf(Special):
    """The log of a named function: it prints as `log(f(...))`, and its `Exp` prints as `f(...)`."""

    def inner_text(self, printer: Any) -> str:
        raise NotImplementedError

    def inner_latex(self, printer: Any) -> str:
        raise NotImplementedError

    def _sympystr(self, printer: Any) -> str:
        return f"log({self.inner_text(printer)})"

    def latex(self, printer: Any) -> str:
        return rf"\log {self.inner_latex(printer)}"


class Exp(Special):
    """exp(a), which never turns `Exp(c*log(q))` into a giant power."""

    nargs = 1
    form = staticmethod(special_forms.exp)

    @classmethod
    def exact(cls, a: sp.Expr) -> sp.Expr | None:
        return sp.exp(a) if a in (sp.S.Zero, sp.oo, -sp.oo) else None

    @staticmethod
    def equivalent(*args: sp.Expr) -> sp.Expr:
        return sp.exp(*args, evaluate=False)

    def _plain(self) -> sp.Expr | None:
        terms = sp.Add.make_args(self.args[0])
        if any(term.has(sp.log) and is_large(term.as_coeff_Mul()[0]) for term in terms):
            return None
        return sp.exp(self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self

    def _eval_is_nonnegative(self) -> bool:
        return True

    def _eval_is_positive(self) -> bool | None:
        may_vanish = any(node.free_symbols for node in self.args[0].atoms(Clamped))
        return None if may_vanish else True

    def _sympystr(self, printer: Any) -> str:
        (a,) = self.args
        return a.inner_text(printer) if isinstance(a, LogOf) else call_text(printer, "exp", a)

    def latex(self, printer: Any) -> str:
        (a,) = self.args
        if isinstance(a, LogOf):
            return a.inner_latex(printer)
        text = printer._print(a)
        return rf"\exp\left({text}\right)" if len(text) > 60 else f"e^{{{text}}}"


class Clamped(LogOf):
    """A log that is -oo on part of its domain."""
