"""Refuse summaries that no sample has, or none that the model allows."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations

import sympy as sp

from symbayes.algebra.substitution import substitute
from symbayes.data.ledger import Ledger
from symbayes.data.reported import UNNAMED, differ, is_below
from symbayes.data.statistic import COUNT, Check, Statistic
from symbayes.data.totals import Totals, is_rational
from symbayes.errors import DataError

_ZERO = Totals((0,))

_MOST_LOST = 1e-6
"""The share of a spread (or of 1, if more) that the rounding of a raw sum of squares may put in doubt."""


def require_possible(ledger: Ledger) -> None:
    for summand, total in ledger.sums().items():
        _require_consistent(ledger, summand, total)
    low, high = (ledger.find(Statistic(kind, ledger.variable)) for kind in ("min", "max"))
    if ledger.held[COUNT].values == (0,):
        return
    if low and high and is_below(high, low):
        raise _impossible("its minimum is above its maximum")
    gaps = [sign * (ledger.variable - end.values[0]) for sign, end in ((1, low), (-1, high)) if end]
    inexact = any(end.rounded for end in (low, high) if end)
    if any(_has_negative_sum(ledger, gap, inexact) for gap in gaps):
        raise _impossible("its mean is not between its minimum and its maximum")
    if len(gaps) == 2 and _has_negative_sum(ledger, gaps[0] * gaps[1], inexact):
        raise _impossible("its spread is too wide for its minimum and maximum")


def require_allowed(ledger: Ledger, checks: list[Check]) -> Ledger:
    """Returns the ledger with the totals of integers made exact."""
    if ledger.held[COUNT].values == (0,):
        return ledger
    for check in checks:
        if check.implies_integer:
            ledger = _with_whole_total(ledger, check)
        for kind in ("min", "max"):
            end = ledger.find(Statistic(kind, ledger.variable))
            if end and _fails_at(check, ledger.variable, end):
                raise _ruled_out(f"its {kind} is {_shown(end)}", check.text)
    gaps = [(gap, check) for check in checks for gap in _gaps(check)]
    for gap, check in gaps:
        total = ledger.find(Statistic("sum", gap))
        if _has_negative_sum(ledger, gap) or (check.kind == "positive" and total and total.values == (0,)):
            raise _ruled_out("its totals put a value out of range", check.text)
        if total and _has_negative_sum(ledger, gap * (total.values[0] - gap), total.rounded):
            raise _ruled_out("its spread is too wide for its mean", check.text)
    for (gap, check), (other_gap, other) in combinations(gaps, 2):
        if _has_negative_sum(ledger, gap * other_gap):
            rules = " and ".join(dict.fromkeys((check.text, other.text)))
            raise _ruled_out("its spread is too wide for its mean", rules)
    return ledger


def _require_consistent(ledger: Ledger, summand: sp.Expr, total: Totals) -> None:
    count = ledger.held[COUNT]
    if count.values == (0,) and differ(total, _ZERO):
        raise _impossible("it has no observations, yet a total that is not 0")
    stated = ledger.held.get(Statistic("sum", summand))
    if stated and differ(stated, total):
        raise _impossible(f"its sum of {summand} disagrees with its other fields")
    if isinstance(summand, sp.log) and count.values != (0,):
        _require_geometric_mean_below_mean(ledger, summand.args[0], total)
    base, power = summand.as_base_exp()
    if power.is_even and is_below(total, _ZERO):
        raise _impossible(f"its sum of {summand} is negative")
    if not power.is_even or count.values == (0,):
        return
    root = base ** (power / 2)
    if Statistic("spread", root) in ledger.held:
        return
    # With no name for the variable yet, the sums of a single symbol can only be of that variable.
    guessed = ledger.named(root) if root.is_Symbol and ledger.columns <= {root, UNNAMED} else ledger
    spread = guessed.find(Statistic("spread", root))
    if spread and len(spread.values) == 3 and Statistic("spread", root) not in guessed.held:
        _require_known_spread(spread, root)


def _require_geometric_mean_below_mean(ledger: Ledger, value: sp.Expr, logs: Totals) -> None:
    plain = ledger.find(Statistic("sum", value))
    if plain is None or not all(map(is_rational, (*plain.values, *ledger.held[COUNT].values))):
        return
    count, total = (sp.Rational(totals.values[0]) for totals in (ledger.held[COUNT], plain))
    slack = count / 2**40 if plain.rounded or logs.rounded else 0
    if total <= 0 or is_below(Totals((count * sp.log(total / count) + slack,)), logs):
        raise _impossible(f"its sum of log({value}) is above n times the log of its mean")


def _require_known_spread(spread: Totals, root: sp.Expr) -> None:
    count, total, squares = spread.values
    if is_below(Totals((squares * count,), spread.rounded), Totals((total**2,))):
        raise _impossible(f"its sum of {root**2} is below (sum of {root})**2 / n")
    centred = spread.unrounded("spread")
    if spread.rounded and is_rational(centred) and squares / 2**53 > _MOST_LOST * max(1, centred):
        raise DataError(
            f"The sum of {root**2} is so large that, as a float, it does not fix the spread about the mean. "
            "Give sample_sd instead, or exact numbers."
        )


def _with_whole_total(ledger: Ledger, check: Check) -> Ledger:
    statistic = Statistic("sum", check.expr)
    total, count = ledger.find(statistic), ledger.held[COUNT].values[0]
    if total is None or not is_rational(total.values[0]) or not is_rational(count) or count % 1:
        return ledger
    nearest = Totals((round(Fraction(total.values[0])),))
    if differ(total, nearest):
        raise _ruled_out(
            f"the sum of {check.expr} is {_shown(total)}", f"{check.text} (give sum= if the mean is rounded)"
        )
    if not total.rounded:
        return ledger
    held = {**ledger.held, statistic: nearest}
    held.pop(Statistic("mean", check.expr), None)
    return Ledger(held, ledger.variable)


def _gaps(check: Check) -> Iterator[sp.Expr]:
    """Expressions that the check makes nonnegative."""
    if check.kind in ("nonnegative", "positive"):
        yield check.expr
    elif check.kind == "member" and check.values and all(value.is_number for value in check.values):
        yield check.expr - min(check.values)
        yield max(check.values) - check.expr


def _has_negative_sum(ledger: Ledger, expr: sp.Expr, inexact: bool = False) -> bool:
    """Whether the sum of `expr` is known, and below 0 by more than the rounding of its terms."""
    total = ledger.find(Statistic("sum", expr))
    if total is None:
        return False
    terms = [ledger.find(Statistic("sum", term)) for term in sp.Add.make_args(sp.expand(expr))]
    size = sum(abs(term.values[0]) for term in terms if term)
    return is_below(Totals((total.values[0] + size,), inexact or total.rounded), Totals((size,)))


def _fails_at(check: Check, variable: sp.Symbol, end: Totals) -> bool:
    value = sp.sympify(end.values[0], strict=True)
    gap = substitute(check.expr, {variable: value})
    on_bound = end.rounded and gap.is_number and check.kind != "positive"
    if on_bound and any(abs(gap - v) <= abs(value) / 2**52 for v in check.values or (0,)):
        return False
    return check.fails_at(gap)


def _shown(totals: Totals) -> str:
    return f"{float(totals.values[0]):.15g}" if totals.rounded else str(totals.values[0])


def _impossible(reason: str) -> DataError:
    return DataError(f"No sample has this summary: {reason}. Check its numbers.")


def _ruled_out(finding: str, rule: str) -> DataError:
    return DataError(f"The summary does not fit the model: {finding}, which breaks the rule that {rule}.")
