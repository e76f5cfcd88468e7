"""The base class of the families of vectors and matrices, which reads and checks their keywords."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.entry import as_scalar
from symbayes.algebra.matrix.products import Matrix, inverse
from symbayes.algebra.matrix.reading import as_matrix
from symbayes.algebra.results import present
from symbayes.algebra.symbols import by_name, free, free_in
from symbayes.distributions.density import Density, names_among
from symbayes.distributions.family import name_constructor, usage
from symbayes.errors import LimitError, ModelError, suggestion
from symbayes.integration.binding import broken, check_parameters
from symbayes.integration.matrix.laws import COVARIANCE, MatrixMember, MatrixRule, Shaped, register

MAX_TUPLE = 100


class MatrixFamily(Density, MatrixRule):
    """A named density of a vector or a matrix. `MatrixRule` lists what a subclass declares.

    A vector variable is a `MatrixSymbol` column, a tuple of symbols, or a name. A parameter is a matrix
    expression, an array, a list or a name. `inverted` maps a keyword to the one that it is the inverse of.
    """

    inverted: Any = None

    def __init_subclass__(cls) -> None:
        name_constructor(cls)
        register(cls)

    def __init__(self, variable: Any, *positional: Any, **keywords: Any) -> None:
        cls = type(self)
        spelled = _spelled(cls, positional, keywords)
        own = _read_variable(cls, variable)
        given = {
            keyword: as_matrix(raw, f"The {keyword} of {cls.__name__}")
            for keyword, raw in keywords.items()
            if isinstance(cls.keywords[spelled[keyword]], Shaped) and not isinstance(raw, str)
        }
        sizes = [len(own)] if isinstance(own, sp.Tuple) else [own.rows] if own.is_Matrix else []
        size = next(iter([*sizes, *(value.rows for value in given.values())]), None)
        if size is None:
            raise ModelError(
                f"Nothing gives the length of {own}. Make it a MatrixSymbol or a tuple of symbols."
            )
        square = (size, size if cls.kind == "definite" else 1)
        if own.is_Symbol and not cls.labelled:
            own = sp.MatrixSymbol(own.name, *square)
        if own.is_Matrix and own.shape != square:
            raise ModelError(f"The variable of {cls.__name__} is {size} by {square[1]}, but {own} is not.")
        values = {
            spelled[keyword]: _checked(cls, keyword, spelled[keyword], given.get(keyword, raw), size)
            for keyword, raw in keywords.items()
        }
        by_name(free_in([own, *values.values()]))
        if not free(own).isdisjoint(free_in(values.values())) and not own.has(sp.Indexed):
            raise ModelError(f"The parameters of {cls.__name__} cannot depend on its own variable {own}.")
        law = MatrixMember(own, cls, tuple(values[keyword] for keyword in cls.keywords))
        check_parameters(law)
        raw = [part for each in (variable, *keywords.values()) for part in _parts(each)]
        self._hold(law, names=names_among(raw) - {s.name for s in free_in(law.expressions) if s.is_Matrix})


def _parts(value: Any) -> list[Any]:
    return [part for each in value for part in _parts(each)] if isinstance(value, tuple | list) else [value]


def _spelled(cls: Any, positional: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, str]:
    """The first spelling of each keyword given."""
    name, known = cls.__name__, {keyword: keyword for keyword in cls.keywords} | (cls.inverted or {})
    if positional:
        raise ModelError(f"{name} takes its parameters by keyword, since conventions differ: {usage(cls)}.")
    for keyword in keywords.keys() - known.keys():
        raise ModelError(
            f"{name} has no parameter {keyword}; it has {', '.join(known)}.{suggestion(keyword, known)}"
        )
    spelled = {keyword: known[keyword] for keyword in keywords}
    if sorted(spelled.values()) != sorted(cls.keywords):
        raise ModelError(f"{name} needs each of its parameters once, as in {usage(cls)}.")
    return spelled


def _read_variable(cls: Any, variable: Any) -> sp.Basic:
    if cls.labelled or isinstance(variable, str):
        return as_scalar(variable)
    if isinstance(variable, sp.MatrixSymbol):
        return variable
    if isinstance(variable, tuple | list | sp.Tuple | sp.MatrixBase) and cls.kind != "definite":
        symbols = sp.Tuple(*map(as_scalar, variable))
        if len(symbols) > MAX_TUPLE:
            raise LimitError(f"A tuple may have {MAX_TUPLE} symbols. Use a MatrixSymbol for a longer vector.")
        if symbols and len(set(symbols)) == len(symbols) and all(map(free, symbols)):
            return symbols
    kinds = (
        "a square MatrixSymbol" if cls.kind == "definite" else "a MatrixSymbol column or different symbols"
    )
    raise ModelError(f"The variable of {cls.__name__} is {kinds}, not {variable}.")


def _checked(cls: Any, keyword: str, meant: str, value: Any, size: sp.Expr) -> Matrix:
    domain = cls.keywords[meant]
    if not isinstance(domain, Shaped):
        return as_scalar(value)
    shape = (size, size if domain == COVARIANCE else 1)
    if isinstance(value, str):
        value = sp.MatrixSymbol(as_scalar(value).name, *shape)
    if value.shape != shape:
        raise ModelError(f"The {keyword} of {cls.__name__} must be {size} by {shape[1]}, not {value.shape}.")
    lopsided = isinstance(value, sp.MatrixBase) and domain == COVARIANCE and value != value.T
    if lopsided or broken(domain.needs(value)):
        shown = f", not {present(value)}" if sp.S(size).is_Integer and size <= 6 else ""
        raise ModelError(f"{cls.__name__} needs {domain.holds} for its {keyword}{shown}.")
    return value if keyword == meant else inverse(value)
