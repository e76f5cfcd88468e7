"""Estimates of how well a model would predict new data: lppd, DIC, WAIC and leave-one-out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.forms import tidy
from symbayes.algebra.results import merge_logs, present
from symbayes.algebra.special import LogIndicator
from symbayes.algebra.symbols import free
from symbayes.decision.actions import brief
from symbayes.derivation.recorder import record
from symbayes.derivation.steps import Equation, Label
from symbayes.errors import ImproperError, ModelError, NoClosedFormError
from symbayes.inference.state import State
from symbayes.printing.objects import Typeset
from symbayes.selection.exact import singular_at_atoms
from symbayes.selection.plug_in import averaged_functions
from symbayes.selection.simulation import Simulated
from symbayes.selection.sources import Source, source_for


@dataclass(frozen=True)
class Criterion(Typeset):
    """A `value` on the deviance scale (lower is better), and the effective number of parameters, `penalty`.

    `method` is "closed form", "quadrature", "importance sampling" or "posterior draws". For the last two,
    `monte_carlo_error` is the value's standard error.
    """

    value: sp.Expr
    penalty: sp.Expr
    method: str
    monte_carlo_error: float | None = None

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        error = "" if self.monte_carlo_error is None else f" ± {self.monte_carlo_error:.2g}"
        value, penalty = brief(self.value), brief(self.penalty)
        return f"Criterion(value={value}{error}, penalty={penalty}, method={self.method!r})"


def estimate(name: str, total: Any, reason: str) -> sp.Expr:
    """A sum from a `Source` as the user gets it, and as a step."""
    value = sp.Float(total[0]) if isinstance(total, np.ndarray) else merge_logs(total)
    record(Equation(Label(name), None, value, reason))
    return present(tidy(value))


def _criterion(name: str, source: Source, kind: str, fit: Any, penalty: Any, reason: str) -> Criterion:
    shown = estimate("penalty", penalty, reason)
    value = estimate(name, -2 * (fit - penalty), "minus twice the fit, plus twice the penalty")
    if not free(value) and not np.isfinite(float(value)):
        raise ImproperError(
            f"{name} is not finite: the likelihood is 0, infinite or undefined where it is taken."
        )
    return Criterion(value, shown, source.method_for(kind), source.error_of(2 * (fit - penalty)))


def _density(source: Source) -> Any:
    total = source.total("density")
    estimate("lppd", total, "add up over the rows")
    return total


def lppd(state: State, draws: Any, rng: Any) -> sp.Expr:
    source = source_for(state, "lppd", draws, rng)
    total = source.total("density")
    source.error_of(total)
    return estimate("lppd", total, "add up over the rows")


def dic(state: State, plug_in: Any, draws: Any, rng: Any) -> Criterion:
    chosen = averaged_functions(plug_in, state.valued.axes)
    source = source_for(state, "DIC", draws, rng, pooled=True)
    mean, fit = source.total("mean"), source.at_means(chosen)
    estimate("fit", fit, "the log likelihood at the plug-in")
    return _criterion(
        "DIC", source, "mean", fit, 2 * (fit - mean), "twice the fit's excess over the mean log likelihood"
    )


def waic(state: State, penalty: str, draws: Any, rng: Any) -> Criterion:
    if penalty not in ("variance", "mean"):
        raise ModelError(f'WAIC\'s penalty is "variance" or "mean", not {penalty!r}.')
    source = source_for(state, "WAIC", draws, rng)
    fit = _density(source)
    if penalty == "variance":
        return _criterion("WAIC", source, "variance", fit, source.total("variance"), "add up the variances")
    excess = 2 * (fit - source.total("mean"))
    return _criterion("WAIC", source, "mean", fit, excess, "twice lppd's excess over the mean log likelihood")


def loo(state: State, draws: Any, rng: Any) -> Criterion:
    source = source_for(state, "LOO", draws, rng)
    bounding = (b for b in source.blocks if b.log.has(LogIndicator) or singular_at_atoms(b, state))
    if isinstance(source, Simulated) and any((block.counts == 1).any() for block in bounding):
        raise NoClosedFormError("A row rules some values out, so the draws lack them without it. Use waic().")
    fit = _density(source)
    return _criterion(
        "LOO",
        source,
        "density",
        fit,
        fit - source.total("left out"),
        "lppd less the sum with each row left out",
    )
