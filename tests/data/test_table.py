import itertools
import pickle
from decimal import Decimal
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy as sp

from symbayes.data.table import concatenate, frame_columns, read_table
from symbayes.errors import DataError, LimitError

FORMS = {
    "list": list,
    "tuple": tuple,
    "generator": lambda values: (value for value in values),
    "array": np.array,
    "int8": lambda values: np.array(values, dtype=np.int8),
    "masked": np.ma.array,
    "objects": lambda values: np.array(values, dtype=object),
    "numpy scalars": lambda values: list(np.array(values)),
    "sympy": lambda values: [sp.Integer(value) for value in values],
    "decimal": lambda values: [Decimal(value) for value in values],
    "pandas": lambda values: pd.Series(values, index=[9, 4, 7]),
    "nullable": lambda values: pd.Series(values, dtype="Int64"),
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "dask": lambda values: da.from_array(np.array(values), chunks=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_exact_column(form):
    table = pickle.loads(pickle.dumps(read_table({"x": FORMS[form]([3, 0, 7])})))
    assert table.column("x").tolist() == [3, 0, 7]
    assert table.exact


@pytest.mark.parametrize(
    "values",
    [
        [1, float("nan")],
        [1.0, float("inf")],
        [1, None],
        [1, pd.NA],
        [1, "2"],
        [1, 2j],
        [1, sp.oo],
        [1, sp.I],
        [1, Decimal("nan")],
        [1, [2, 3]],
        [Fraction(1, 2), float("nan")],
        np.ma.array([1, 2], mask=[False, True]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
        pl.Series([1, None]),
    ],
    ids=repr,
)
def test_a_value_that_is_no_number_is_refused_with_its_row(values):
    with pytest.raises(DataError, match="Row 1 of x"):
        read_table({"x": values})


@pytest.mark.parametrize(
    ("columns", "weights", "message"),
    [
        ({"x": [1, 2], "t": [1, 2, 3]}, None, "2 for x, 3 for t"),
        ({"x": [1, 2]}, [1], "1 for the weights"),
        ({"x": [1, 2]}, [1, -1], "Row 1 has weight -1"),
        ({"x": [1, 2]}, [1, Fraction(-1, 2)], "Row 1 has weight -1/2"),
        ({"x": np.ones((2, 2))}, None, "shape"),
        ({"x": {1, 2}}, None, "set"),
        ({"x": "123"}, None, "not a finite real number"),
        ({"x": None}, None, "not a finite real number"),
        ({"x": np.array([1, 2], dtype="m8[ns]")}, None, "durations"),
    ],
)
def test_bad_tables_are_refused(columns, weights, message):
    with pytest.raises(DataError, match=message):
        read_table(columns, weights)


@pytest.mark.parametrize("endless", [itertools.repeat(1), range(10**15)], ids=["generator", "range"])
def test_an_endless_column_is_refused(endless):
    with pytest.raises(LimitError):
        read_table({"x": endless})


def test_scalars_repeat_and_large_integers_stay_exact():
    assert read_table({"x": 3}).size == 1
    assert read_table({"x": [], "t": 2}).size == 0
    table = read_table({"x": [2**63 + 1, -1, True], "t": Fraction(1, 3)})
    assert table.column("x").tolist() == [2**63 + 1, -1, 1]
    assert table.column("t").tolist() == [Fraction(1, 3)] * 3


def test_frames_of_every_kind_give_their_columns():
    columns = {"y": [1, 2], "t": [3, 4]}
    records = np.array([(1, 3), (2, 4)], dtype=[("y", int), ("t", int)])
    for frame in (columns, pd.DataFrame(columns), pl.DataFrame(columns), records):
        assert read_table(frame_columns(frame)).same_data(read_table(columns))
    assert frame_columns(pd.Series([1], index=["columns"])) is None


def test_a_frozen_table_ignores_later_changes_but_does_not_copy_a_read_only_map(tmp_path):
    values = np.arange(3.0)
    frozen = read_table({"x": values}).frozen()
    values[0] = 9
    assert frozen.column("x")[0] == 0
    np.save(tmp_path / "x.npy", values)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert np.shares_memory(read_table({"x": mapped}).frozen().column("x"), mapped)


def test_concatenation_keeps_values_exact_and_fills_in_weights():
    big = read_table({"x": np.array([2**64 - 1], dtype=np.uint64)})
    joined = concatenate([big, read_table({"x": []}), read_table({"x": [-1]}, weights=[2])])
    assert joined.column("x").tolist() == [2**64 - 1, -1]
    assert joined.weights.tolist() == [1, 2]
    assert not joined.same_data(read_table({"x": [2**64 - 1, -1]}))
