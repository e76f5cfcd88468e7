"""`observe` and `summarize`, for the samples that are summarised by matrices."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symbayes.algebra.matrix.reading import as_matrix, fitted
from symbayes.algebra.symbols import listing, look_up
from symbayes.data.summary import Summary
from symbayes.errors import DataError, ModelError
from symbayes.inference import observations
from symbayes.inference.known_values import substituted
from symbayes.inference.matrix.observations import require_agreement, take_sample
from symbayes.inference.matrix.samples import is_summarised
from symbayes.inference.matrix.summary import MatrixSummary, Regressed
from symbayes.inference.state import Observed, State


def _places(state: State) -> list[int]:
    return [place for place, sample in enumerate(state.structure.samples) if is_summarised(sample.row)]


def _with_known(state: State, columns: dict[str, Any]) -> State:
    """Known matrices that come with the data are data too: their floats keep their binary value."""
    given = {}
    for name, value in columns.items():
        try:
            key = look_up(name, state.structure.known)
            given[key] = fitted(key, as_matrix(value, name, data=True)) if key.is_Matrix else value
        except ModelError as error:
            raise DataError(str(error)) from None
    return substituted(state, given) if given else state


def observed(state: State, values: tuple[Any, ...], keywords: dict[str, Any], weights: Any) -> State:
    """The state with more data, of any kind."""
    if not (places := _places(state)):
        return observations.observed(state, values, keywords, weights)
    samples = state.structure.samples
    if values and len(samples) > 1:
        raise DataError(
            f"Say which sample the data belong to, by one of {listing(s.names[0] for s in samples)}."
        )
    if not values and not keywords:
        raise DataError(f"Give the data as one table, or by name: observe({samples[0].names[0]}=...).")
    data = list(state.observed or (Observed(),) * len(samples))
    for place in places:
        summary, keywords = take_sample(samples[place], state.known_values, values, keywords, weights)
        if summary is not None:
            earlier = data[place].matrices
            data[place] = Observed(matrices=summary if earlier is None else earlier + summary)
            require_agreement(state.values, summary)
    scalar = {name for place, sample in enumerate(samples) if place not in places for name in sample.names}
    state = replace(state, observed=tuple(data))
    if not scalar.isdisjoint(keywords):
        return observations.observed(state, (), keywords, weights)
    if keywords and not any(each.count for each in data):
        raise DataError(f"Give the observed {listing(samples[0].names)} together with {listing(keywords)}.")
    state = _with_known(state, keywords)
    state.require_sizes()
    return state


def summarized(
    state: State, values: tuple[Any, ...], keywords: dict[str, Any], weights: Any
) -> Summary | MatrixSummary:
    """What the model needs of some rows, without the rows."""
    if not _places(state):
        return observations.summarized(state, values, keywords, weights)
    (sample, *others) = state.structure.samples
    summary, rest = take_sample(sample, state.known_values, values, keywords, weights)
    if others or rest or summary is None:
        raise DataError("A summary is of one or more rows of one sample. Give known values with subs().")
    return replace(summary, batches=None) if isinstance(summary, Regressed) else summary
