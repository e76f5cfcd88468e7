"""Bars and curves on Matplotlib axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.symbols import free, listing
from symbayes.errors import ModelError, SymbayesError
from symbayes.numeric.functions import formula_function
from symbayes.printing.dialects import Latex, Text
from symbayes.printing.formats import portable

POINTS = 401


def axes_or_new(ax: Any) -> Any:
    if ax is None:
        try:
            import matplotlib.pyplot as plt
        except ImportError:
            raise SymbayesError("A plot needs Matplotlib. Install it with: pip install matplotlib") from None
        ax = plt.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object) -> str:
    """Text that Matplotlib will not read as mathematics, nor leave out of a legend."""
    text = str(text).replace("$", r"\$")
    return " " * text.startswith("_") + text


def axis_label(expr: sp.Expr) -> str:
    """Matplotlib reads only a part of LaTeX, which holds letters and their scripts."""
    latex = portable(Latex().doprint(expr))
    return plain(Text().doprint(expr)) if r"\text" in latex or r"\mathrm" in latex else f"${latex}$"


def legend_above(ax: Any) -> None:
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1)


def require_numbers(symbols: frozenset[sp.Basic]) -> None:
    if symbols:
        raise ModelError(f"A plot needs values for {listing(symbols)}. Give them with subs() or observe().")


def bars(names: Sequence[str], values: Sequence[float], label: str, ax: Any = None) -> Any:
    """One horizontal bar for each name, the first at the top."""
    ax = axes_or_new(ax)
    drawn = ax.barh(range(len(names)), values, height=0.6, tick_label=list(map(plain, names)))
    ax.bar_label(drawn, fmt="{:.3g}", padding=3)
    ax.set_xlabel(plain(label))
    ax.margins(x=0.12)
    ax.yaxis.set_inverted(True)
    return ax


def curves(
    formulas: Mapping[str, sp.Expr], symbol: sp.Symbol, lower: float, upper: float, label: str, ax: Any = None
) -> Any:
    """Each formula against the symbol, between the ends."""
    require_numbers(free(sp.Tuple(*formulas.values())) - {symbol})
    grid = np.linspace(float(lower), float(upper), POINTS + 2)[1:-1]
    heights = {name: formula_function([symbol], formula)(grid) for name, formula in formulas.items()}
    ax = axes_or_new(ax)
    for name, values in heights.items():
        ax.plot(grid, values, label=plain(name))
    ax.set(xlabel=axis_label(symbol), ylabel=plain(label), xlim=(float(lower), float(upper)))
    legend_above(ax)
    return ax
