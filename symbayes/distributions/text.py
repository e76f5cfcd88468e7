"""Laws as one line of plain text."""

import sympy as sp

from symbayes.algebra.forms import tidy
from symbayes.algebra.results import exponentiate, present
from symbayes.integration.laws import Atom, Chain, Cut, Law, Mapped, Member, Mix, Plate
from symbayes.integration.matrix.laws import MatrixMember

_SHOWN_COMPONENTS = 8


def describe(law: Law) -> str:
    if isinstance(law, Chain):
        return "\n".join(map(describe, law.factors))
    if isinstance(law, Plate):
        ranges = ", ".join(
            f"{index} = {first}..{present(last)}" for index, first, last in reversed(law.limits)
        )
        return f"{describe(law.base)} for {ranges}"
    if isinstance(law, Mapped):
        return f"{law.target.variable}, where {present(law.forward)} ~ {_right_side(law.base)}"
    if isinstance(law, MatrixMember):
        labels = f" = ({', '.join(law.labels)})" * bool(law.labels)
        return f"{law.variable}{labels} ~ {one_line(_right_side(law))}"
    if law.axes[0].variable.is_Matrix and law.log_density == 0:
        return f"{law.axis.variable} ~ Flat()"
    return f"{', '.join(str(axis.variable) for axis in law.axes)} ~ {_right_side(law)}"


def one_line(text: str) -> str:
    """SymPy lays a matrix out over several lines."""
    return " ".join(text.split()).replace("[ ", "[")


def _right_side(law: Law) -> str:
    if isinstance(law, Member):
        values = ", ".join(f"{keyword}={present(value)}" for keyword, value in law.parameters.items())
        return f"{law.rule.__name__}({values})"
    if isinstance(law, Atom):
        return f"PointMass({present(law.value)})"
    if isinstance(law, Cut):
        return f"{_right_side(law.base)}.truncate({present(law.support.lower)}, {present(law.support.upper)})"
    if isinstance(law, Mix):
        return _mixture(law)
    if isinstance(law, Chain | Mapped | Plate):
        return "[" + describe(law).replace("\n", "; ") + "]"
    supports = [axis.support.map(present) for axis in law.axes]
    ranges = [str(support) if support.points else f"{support.lower}, {support.upper}" for support in supports]
    if len(ranges) > 1:
        ranges = [f"({axis.variable}, {text})" for axis, text in zip(law.axes, ranges, strict=True)]
    flags = ["discrete=True"] * (supports[0].discrete and not supports[0].points)
    return f"Density({', '.join([str(present(exponentiate(law.log_density))), *ranges, *flags])})"


def _mixture(law: Mix) -> str:
    shown = list(zip(law.log_weights, law.components, strict=True))[:_SHOWN_COMPONENTS]
    weights = [_short(present(tidy(exponentiate(log_weight)))) for log_weight, _ in shown]
    more = [f"... {len(law.components)} in all"] * (len(law.components) > _SHOWN_COMPONENTS)
    if law.finite:
        pairs = [
            f"{present(atom.axis.support.lower)}: {w}" for w, (_, atom) in zip(weights, shown, strict=True)
        ]
        return "Finite({" + ", ".join(pairs + more) + "})"
    pairs = [f"({weight}, {_right_side(part)})" for weight, (_, part) in zip(weights, shown, strict=True)]
    return "Mixture([" + ", ".join(pairs + more) + "])"


def _short(weight: sp.Expr) -> str:
    text = str(weight)
    return f"{float(weight):.6g}" if weight.is_number and len(text) > 24 else text
