"""Giving values to a model's known symbols, as `subs` does."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.facts import NO_FACTS, Facts
from symbayes.algebra.substitution import Sequence, substitute
from symbayes.algebra.sums import runs_outside
from symbayes.algebra.symbols import free, free_in, listing
from symbayes.data.reduce import reduce_table
from symbayes.data.table import read_table
from symbayes.distributions.values import check_values, read_values
from symbayes.errors import DataError, ModelError
from symbayes.inference.accumulation import reread
from symbayes.inference.joint import model_facts, normalised_priors
from symbayes.inference.matrix.samples import is_summarised
from symbayes.inference.state import State
from symbayes.inference.statistics import (
    column_name,
    columns_of,
    labels_in,
    row_checks,
)
from symbayes.inference.structure import Sample, Structure
from symbayes.integration.laws import Plate


def substituted(state: State, given: dict[Any, Any]) -> State:
    """The state with values for known symbols. Data that were already observed are checked against them."""
    structure = state.structure
    entries = sp.Tuple(*(expr for law in structure.laws for expr in law.expressions)).atoms(sp.Indexed)
    values = read_values(given, structure.symbols, entries, structure.limits)
    if fixed := [key for key in values if structure.unknown(key)]:
        raise ModelError(f"{listing(fixed)} is a parameter. To fix it, give it a PointMass prior.")
    for key, value in values.items():
        if state.values.get(key, value) != value:
            if isinstance(key, sp.Dummy) or key in free_in(limit[2] for limit in structure.limits):
                raise DataError(f"The model is for {state.values[key]} values, but there are {value}.")
            raise ModelError(f"{key} already has a value.")
    renamed = {key: value for key, value in values.items() if not isinstance(value, Sequence) and free(value)}
    if any(map(structure.unknown, renamed.values())):
        raise ModelError("The value of a known symbol cannot involve a parameter. Write it into the model.")
    new = replace(state, values=state.values | values)
    check_sizes(new)
    _ = new.known_values  # checks the shapes of the matrices
    check_values(values, NO_FACTS, (each for law in structure.laws for each in law.stated_anywhere))
    _ = new.valued  # checks each density's domain, with the family's own words
    check_values(
        {k: v for k, v in new.values.items() if k not in observed_keys(structure)}, _domains(structure)
    )
    for sample in structure.samples:
        if sample.row.axes[0].key in new.values and not is_summarised(sample.row):
            _check_known_rows(new, sample)
    if state.observed is None:
        return new
    return replace(new, observed=tuple(reread(new, k, data) for k, data in enumerate(state.observed)))


def observed_keys(structure: Structure) -> set[sp.Basic]:
    return {axis.key for sample in structure.samples for axis in sample.row.axes}


def _domains(structure: Structure) -> Facts:
    """What known symbols must satisfy. A typed prior may turn improper, so its conditions are left out."""
    typed = [each.gap for each in normalised_priors(structure)[2]]
    return model_facts(structure).without(lambda gap: gap in typed or structure.unknown(gap))


def _check_entries(state: State) -> None:
    """An entry that a density names, such as t[i] or t[g[j]], must be one that has a prior."""
    structure = state.structure
    plates = [(prior.base, prior.limits) for prior in structure.priors if isinstance(prior, Plate)]
    rows = [(sample.row, sample.limits) for sample in structure.samples] if plates else []
    for law, limits in (*plates, *rows):
        for entry, label, ends in labels_in(structure, law):
            known = state.values.get(label.base) if label.is_Indexed else None
            at_ends = ({limit[0]: limit[side] for limit in limits} for side in (1, 2))
            places = (
                _flattened(known.values)
                if isinstance(known, Sequence)
                else [substitute(label, at) for at in at_ends]
            )
            first, last, *places = (
                substitute(state.sized(sp.S(each)), state.scalars) for each in (*ends, *dict.fromkeys(places))
            )
            ran = all(substitute(state.sized(limit[2] - limit[1]), state.scalars) != -1 for limit in limits)
            for place in places if ran else ():
                if runs_outside(place, place, first, last):
                    raise DataError(
                        f"{entry} needs entry {place}, but {entry.base} runs from {first} to {last}."
                    )


def check_sizes(state: State) -> None:
    """A sample size that the user fixed must be the number of observations, and every entry must exist."""
    _check_entries(state)
    counts: dict[sp.Expr, sp.Expr] = {}
    for sample, data in zip(state.structure.samples, state.observed or (), strict=False):
        if (
            data.count != 0
            and sample.limits
            and counts.setdefault(sample.limits[-1][2], data.count) != data.count
        ):
            raise DataError(f"The samples share the size {sample.limits[-1][2]}, but differ in length.")
        if len(sample.limits) > 1 or (data.summary is None and not state.events):
            continue
        _, first, last = sample.limits[0] if sample.limits else (None, sp.S.One, sp.S.One)
        wanted = substitute(last - first + 1, state.values)
        own = [event.weight for event in state.events if event.law.axes[0].key.name in sample.names]
        rows = data.count if data.reported else sum(table.size for table in data.tables)
        if wanted.is_Integer and rows + sum(own) not in (0, wanted):
            raise DataError(
                f"The model is for n = {wanted} values of {sample.names[0]}, but there are {rows + sum(own)}."
            )


def _check_known_rows(state: State, sample: Sample) -> None:
    """Values given for the observed variable itself are data, and are checked as such."""
    place = state.structure.samples.index(sample)
    columns = {}
    for entry in columns_of(state.structure, sample):
        value = state.values.get(entry.base if entry.is_Indexed else entry)
        if value is not None:
            columns[column_name(entry)] = _flattened(value.values) if isinstance(value, Sequence) else value
    reduce_table(read_table(columns), (), row_checks(state.valued, state.valued.samples[place]))


def _flattened(values: Any) -> list[Any]:
    return [leaf for value in values for leaf in (_flattened(value) if isinstance(value, tuple) else [value])]
