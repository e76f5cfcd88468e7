"""A user's function and a formula, side by side at one input after another."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from symbayes.algebra.symbols import free
from symbayes.distributions.evaluation import guarded_log_density, lambdify
from symbayes.errors import SymbayesError
from symbayes.numeric.functions import as_formula, scalars_of
from symbayes.numeric.lowering import is_log_like
from symbayes.numeric.signature import is_group, signature
from symbayes.testing import domains
from symbayes.testing.domains import Domain, Point, Size
from symbayes.testing.layout import Layout

_UNDERFLOW = 1e-290
_NUDGE = 2.0**-50  # a few roundings of an input


@dataclass(frozen=True)
class Trial:
    """`error` is infinite where the function has a `fault`: it raised, or gave nan or something else."""

    point: Point
    got: np.ndarray
    expected: np.ndarray
    error: float
    fault: str = ""


def _flattened(result: Any, like: Any = None) -> np.ndarray:
    if isinstance(result, Mapping):
        named = {str(key): value for key, value in result.items()}
        result = [named[str(key)] for key in (like if isinstance(like, Mapping) else named)]
    if isinstance(result, tuple | list):
        return np.concatenate([_flattened(part) for part in result])
    if result is None or isinstance(result, str) or np.iscomplexobj(result):
        raise TypeError(f"the result {result!r} is not a real number")
    return np.asarray(result, float).ravel()


class Comparison:
    """Draws inputs, and runs the function and the formula on them."""

    def __init__(
        self, function: Callable[..., Any], args: Any, expr: Any, domain: Any, tolerance: float
    ) -> None:
        law = getattr(expr, "law", None)
        self._formula = None if law else as_formula(expr)
        exprs = [guarded_log_density(law)] if law else scalars_of(self._formula)
        args = list(args) if isinstance(args, Iterator) else args
        self._function, self._oracle, self.tolerance = function, lambdify(args, expr), tolerance
        self._signature = signature(args, exprs)
        self._exprs, self._layout = exprs, Layout(self._signature, exprs)
        self.names = [str(arg) for arg in self._signature.named]
        self._floors = np.array([1.0] if law else [1.0 if is_log_like(e) else _UNDERFLOW for e in exprs])
        self.domain = self._domain(expr if law else None, domain)
        self._arrays = False

    def _domain(self, density: Any, given: Any) -> Domain:
        named = self._signature.named
        domain = domains.of_assumptions(named)
        if density is not None:
            domain |= domains.of_subject(density)
        if isinstance(given, Mapping):
            domain |= domains.of_mapping(given, self.names)
        elif given is not None:
            domain |= domains.of_subject(given)
            for name in domain.last:  # a new observation lies where the old ones do
                if f"{name}_new" in self.names:
                    domain |= domain.renamed(name, f"{name}_new")
        if density is not None:
            return domain
        natural = domains.of_formulas(self._exprs)
        # What the user says of a name overrides what the formula suggests, but counts stay whole.
        said = domain.names if given is not None else frozenset()
        kept = [
            each
            for each in natural.conditions
            if not {s.name for s in free(each.gap)} <= said or not each.strict
        ]
        modelled = frozenset() if isinstance(given, Mapping) else said
        return domain | Domain(tuple(kept), natural.integers - modelled)

    def draw(self, random: Random, size: Size, longest: int = 6) -> Point | None:
        """A point with some of its inputs of the given size, and the rest ordinary."""
        shapes, known = self._layout.draw(random, longest)
        names = list(shapes)
        chosen = random.sample(names, min(len(names), random.choice((1, 2, 2, 3, len(names)))))
        return self.domain.draw(shapes, dict.fromkeys(chosen, size), random, known)

    def inputs(self, point: Point) -> Point:
        """The arguments at a point. It may hold further names, or sigma for an argument sigma**2."""
        named = zip(self.names, self._signature.named, strict=True)
        return {name: point[name] if name in point else domains.value_at(arg, point) for name, arg in named}

    def _grouped(self, inputs: Point) -> list[Any]:
        values = (value.copy() if isinstance(value, np.ndarray) else value for value in inputs.values())

        def build(arg: Any) -> Any:
            return np.array([build(part) for part in arg]) if is_group(arg) else next(values)

        return [build(arg) for arg in self._signature.shape]

    def expected(self, inputs: Point) -> np.ndarray | None:
        """The formula's value; None where it has none, or none that fits a float."""
        try:
            value = _flattened(self._oracle(*self._grouped(inputs)))
        except SymbayesError:
            return None
        return value if np.all(np.abs(value) < 1e300) else None

    def _called(self, inputs: Point) -> np.ndarray:
        values = self._grouped(inputs)
        if not self._arrays:
            return _flattened(self._function(*values), self._formula)
        result = self._function(*(np.array([value]) if np.ndim(value) == 0 else value for value in values))
        return _flattened(result, self._formula)

    def choose_calling(self, points: list[Point]) -> None:
        """A function that fails on every scalar, but not on arrays, is given arrays."""
        if all(trial.fault.startswith("raises") for trial in map(self.run, points) if trial):
            self._arrays = True
            self._arrays = any(
                not trial.fault.startswith("raises") for trial in map(self.run, points) if trial
            )

    def errors(self, got: np.ndarray, expected: np.ndarray) -> np.ndarray:
        floors = np.where(
            expected == 0, 1, self._floors if self._floors.size == expected.size else _UNDERFLOW
        )
        with np.errstate(all="ignore"):
            return np.abs(got - expected) / np.maximum(np.abs(expected), floors)

    def run(self, point: Point) -> Trial | None:
        inputs = self.inputs(point)
        if (expected := self.expected(inputs)) is None:
            return None
        got, fault = np.full(expected.shape, np.nan), ""
        try:
            with np.errstate(all="ignore"):
                found = self._called(inputs)
        except Exception as error:  # whatever the user's code raises is a finding
            fault = f"raises {type(error).__name__}: {error}"
        else:
            if found.size != expected.size:
                fault = f"returns {found.size} numbers where the formula has {expected.size}"
            else:
                got, fault = found, "returns nan" * bool(np.isnan(found).any())
        if fault:
            return Trial(point, got, expected, math.inf, fault)
        errors = self.errors(got, expected)
        if errors.max() > self.tolerance:
            errors = self.errors(
                got, expected + np.clip(got - expected, *np.outer([-1, 1], self._slack(inputs, expected)))
            )
        return Trial(point, got, expected, float(errors.max()))

    def _slack(self, inputs: Point, expected: np.ndarray) -> np.ndarray:
        """How far the formula moves when the inputs are rounded, which no float64 code can be blamed for."""
        total = np.zeros(expected.shape)
        for name, value in inputs.items():
            if name not in self.domain.integers and name not in dict(self.domain.choices):
                moved = self.expected(inputs | {name: value * (1 - _NUDGE)})
                total += 0 if moved is None else np.abs(moved - expected)
        return np.where(total < 1e-3 * np.maximum(1, np.abs(expected)), total, 0)  # more than that is a jump

    def fails(self, trial: Trial) -> bool:
        return trial.error > self.tolerance


def _simpler(value: Any) -> Iterator[Any]:
    """Values of the same type, the simplest first."""
    rounded = (float(f"{value:.{digits}e}") for digits in (0, 1, 3))
    power = math.copysign(10.0 ** round(math.log10(abs(value))), value) if value else 0
    near_one = [1 - 10.0 ** round(math.log10(1 - value))] if 0.99 < value < 1 else []
    for candidate in (
        1,
        2,
        3,
        -1,
        *[0] * isinstance(value, int),
        0.5,
        0.25,
        5,
        10,
        power,
        *near_one,
        *rounded,
    ):
        if candidate == value:
            return
        if not isinstance(value, int) or candidate % 1 == 0:
            yield type(value)(candidate)


def simplest(comparison: Comparison, trial: Trial) -> Trial:
    """A trial that fails in the same way and about as badly, at rounder inputs."""
    least, kind = max(comparison.tolerance, min(trial.error, 0.01) / 10), trial.fault.split(":")[0]

    def attempt(point: Point) -> Trial | None:
        found = comparison.run(point) if comparison.domain.holds(point) else None
        return found if found and found.error > least and found.fault.split(":")[0] == kind else None

    for _ in range(2):  # a bound that one input sets may loosen once that input is simpler
        for name in trial.point:
            for place in np.ndindex(np.shape(trial.point[name])):
                for candidate in _simpler(np.asarray(trial.point[name])[place].item()):
                    changed = np.array(trial.point[name])
                    changed[place] = candidate
                    if found := attempt(trial.point | {name: changed if place else candidate}):
                        trial = found
                        break
    return trial
