"""Moments, draws and SciPy's counterparts, for densities with a vector or a matrix among their variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import sympy as sp
from sympy.matrices.expressions.sets import MatrixSet

from symbayes.algebra.entry import as_expression
from symbayes.algebra.facts import Condition
from symbayes.algebra.matrix.affine import in_scalar_form
from symbayes.algebra.matrix.entries import sized_entries
from symbayes.algebra.matrix.products import canonical
from symbayes.algebra.results import merge_logs, present
from symbayes.algebra.symbols import free, listing
from symbayes.distributions import sampling
from symbayes.errors import ImproperError, ModelError, NoClosedFormError
from symbayes.integration.elimination import factors_in, marginal
from symbayes.integration.expectation import Expected
from symbayes.integration.laws import Law, Mix, chain
from symbayes.integration.matrix.laws import MatrixMember, Moment, is_of_vectors
from symbayes.integration.matrix.parts import in_entries
from symbayes.integration.moments import entropy as scalar_entropy
from symbayes.integration.moments import existing, expected
from symbayes.numeric.matrices import Stacked

Method = TypeVar("Method", bound=Callable[..., Any])


def for_vectors(answer: Callable[..., Any]) -> Callable[[Method], Method]:
    """Sends a density's method to `answer(density, method, ...)` if its variables are not all scalars."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def dispatch(density: Any, /, *args: Any, **keywords: Any) -> Any:
            if is_of_vectors(density.law):
                return answer(density, method, *args, **keywords)
            return method(density, *args, **keywords)

        return cast(Method, dispatch)

    return decorate


def _by_entries(density: Any, method: Callable[..., Any], *exprs: sp.Basic) -> Any:
    """The scalar method's answer, with a symbol for each entry of a vector."""
    law, exprs = in_entries(density._proper[0], *exprs)  # type: ignore[assignment]
    asked = free(sp.Tuple(*exprs)) if exprs else {axis.key for axis in law.axes}
    if whole := [axis.key for axis in law.axes if axis.variable.is_Matrix and axis.key in asked]:
        raise NoClosedFormError(
            f"This has no formula for {listing(whole)}. Take the marginal of one variable."
        )
    return method(density._like(law), *exprs)


def _moment(density: Any, moment: Moment, name: str) -> Any:
    found = Expected(moment.value, tuple(moment.conditions)).given(density._proper[1])
    if not found.value.is_Matrix:
        error = ModelError if name == "mode" else ImproperError
        raise error(f"The {name} of {density._proper[0].variable} does not exist for these parameters.")
    if not found.conditions:
        return present(found.value)
    event = sp.And(*(Condition(present(each.gap), each.strict).relation() for each in found.conditions))
    value = present(found.value)
    if isinstance(value, sp.MatrixBase):
        return value.applyfunc(lambda each: sp.Piecewise((each, event), (sp.nan, True)))
    return sp.MatMul(sp.Piecewise((1, event), (sp.nan, True)), value)


def _declared(name: str, formula: str) -> Callable[..., Any]:
    def answer(density: Any, method: Callable[..., Any]) -> Any:
        law = density._proper[0]
        if not isinstance(law, MatrixMember):
            return _by_entries(density, method)
        return _moment(density, getattr(law.rule, formula)(**law.parameters), name)

    return answer


mean, variance = _declared("mean", "first_moment"), _declared("variance", "spread")


def mode(density: Any, method: Callable[..., Any]) -> Any:
    law = density._proper[0]
    if not isinstance(law, MatrixMember) and any(getattr(a.support, "total", None) for a in law.axes):
        raise NoClosedFormError("This joint density has no formula for its mode. Take a marginal.")
    return _declared("mode", "peak")(density, method)


def entropy(density: Any, method: Callable[..., Any]) -> sp.Expr:
    """Each factor's entropy, averaged over the factors that it depends on."""
    law, facts = density._proper
    factors, total = factors_in(law), sp.S.Zero
    for place, factor in enumerate(factors):
        if not isinstance(factor, MatrixMember):
            own = existing(scalar_entropy(factor, facts), "The entropy")
        elif factor.rule.mean_log is not None:
            own = -factor.rule.mean_log(**factor.parameters)
        else:
            own = existing(expected(factor, -factor.log_density, facts), "The entropy")
        later = factors[place + 1 :]
        total += existing(expected(chain(list(later)), own, facts), "The entropy") if later else own
    return present(merge_logs(total))


def expect(density: Any, method: Callable[..., Any], quantity: Any) -> Any:
    law, facts = density._proper
    quantity = as_expression(quantity)
    named = [axis.variable for axis in law.axes if axis.variable.is_Matrix and str(axis.key) == str(quantity)]
    if named:
        return density._like(marginal(law, tuple(named), facts).law).mean()
    if quantity.is_Matrix and quantity.shape != (1, 1):
        return sized_entries(canonical(quantity)).applyfunc(density.expect)
    return probability(density, method, quantity)


def probability(density: Any, method: Callable[..., Any], event: Any) -> Any:
    if not isinstance(event, sp.Basic) or not event.has(sp.MatrixSymbol):
        return method(density, event)
    return _by_entries(density, method, in_scalar_form(event))


def sample(density: Any, method: Callable[..., Any], size: Any = None, rng: Any = None) -> Any:
    law = density._proper[0]
    draws = sampling.sample(law, () if size is None else size, rng)
    one_vector = isinstance(law, MatrixMember) and isinstance(law.variable, sp.Tuple)
    if not one_vector:
        return draws
    return np.stack([draws[each] for each in law.variable] if isinstance(draws, dict) else [draws], axis=-1)


def to_scipy(density: Any, method: Callable[..., Any]) -> Any:
    from scipy import stats

    law: Law = density._proper[0]
    if not isinstance(law, MatrixMember) or law.rule.scipy is None:
        raise ModelError("SciPy has no counterpart of this joint density. Take a marginal.")
    if law.symbols:
        raise ModelError(f"A SciPy distribution needs numbers. Give values to {listing(law.symbols)}.")
    name, keywords = law.rule.scipy(**law.parameters)

    def number(keyword: str, value: sp.Expr) -> Any:
        if not value.is_Matrix:
            return int(value) if value.is_Integer else float(value)
        array = Stacked({}).matrix(value).copy()
        return array[:, 0] if keyword in ("mean", "loc", "alpha", "p") else array

    return getattr(stats, name)(**{keyword: number(keyword, value) for keyword, value in keywords.items()})


def support(density: Any, method: Callable[..., Any]) -> sp.Set:
    sets = []
    for factor in factors_in(density.law):
        if not is_of_vectors(factor):
            sets += [axis.support.map(present).as_set() for axis in factor.axes]
            continue
        factor = factor.components[0] if isinstance(factor, Mix) else factor
        axis = factor.axes[0]
        variable = getattr(factor, "variable", axis.variable)
        conditions = [each for own in factor.axes for each in own.support.conditions(own.variable)]
        event = sp.And(
            *(Condition(present(each.gap), each.strict).relation() for each in conditions),
            *(sp.Eq(present(tie.gap), 0, evaluate=False) for tie in getattr(factor, "ties", ())[:1]),
        )
        numbers = sp.S.Integers if axis.support.discrete else sp.S.Reals
        space = MatrixSet(*variable.shape, numbers) if variable.is_Matrix else numbers ** len(variable)
        sets.append(space if event is sp.true else sp.ConditionSet(variable, event, space))
    return sets[0] if len(sets) == 1 else sp.ProductSet(*sets)
