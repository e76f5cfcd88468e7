"""Which symbols an expression depends on, and what they are called."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import count

import sympy as sp

from symbayes.errors import ModelError, suggestion

_BINDS_NOTHING = (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.Tuple, sp.Rel)


@lru_cache(maxsize=16_384)
def free(expr: sp.Basic) -> frozenset[sp.Basic]:
    """The free symbols, with `x[i]` counted as its `IndexedBase` and its indices.

    SymPy's own `free_symbols` leaks `x[i]` out of a sum over `i`, and gives the label `x` for the base.
    """
    if isinstance(expr, sp.Symbol | sp.IndexedBase | sp.MatrixSymbol):
        return frozenset([expr])
    inner = frozenset().union(*map(free, expr.args))
    if not inner or isinstance(expr, (*_BINDS_NOTHING, sp.Indexed)):
        return inner
    visible = expr.free_symbols
    return frozenset(symbol for symbol in inner if isinstance(symbol, sp.IndexedBase) or symbol in visible)


def unbound_nodes(expr: sp.Basic) -> Iterator[sp.Basic]:
    """The sub-expressions, innermost first, without going into sums, integrals and the like."""
    if not getattr(expr, "bound_symbols", None):
        for arg in expr.args:
            yield from unbound_nodes(arg)
    yield expr


def free_in(exprs: Iterable[sp.Basic]) -> frozenset[sp.Basic]:
    return frozenset().union(*map(free, exprs))


def involves(symbols: Iterable[sp.Basic]) -> Callable[[sp.Basic], bool]:
    """A test of whether an expression depends on any of `symbols`."""
    return partial(_holds_any, frozenset(symbols))


def _holds_any(symbols: frozenset[sp.Basic], expr: sp.Basic) -> bool:
    return not symbols.isdisjoint(free(expr))


def stand_in_for(expr: sp.Basic) -> sp.Symbol:
    """The variable of a density of a formula in several unknowns. It prints as that formula."""
    return sp.Symbol(f"({expr})")


def by_name(symbols: Iterable[sp.Basic]) -> dict[str, sp.Basic]:
    """The symbols by name; two of one name are an error, since SymPy would silently keep them apart."""
    table: dict[str, sp.Basic] = {}
    for symbol in sorted(symbols, key=lambda symbol: (symbol.name, isinstance(symbol, sp.IndexedBase))):
        if isinstance(symbol, sp.Dummy):
            continue
        if table.setdefault(symbol.name, symbol) != symbol:
            raise ModelError(
                f"Two different symbols are named {symbol.name}: {sp.srepr(table[symbol.name])} and "
                f"{sp.srepr(symbol)}. Create it once, and use that one throughout."
            )
    return table


def look_up(name: str, symbols: Iterable[sp.Basic]) -> sp.Basic:
    table = {symbol.name: symbol for symbol in symbols if not isinstance(symbol, sp.Dummy)}
    if name not in table:
        raise ModelError(
            f"There is no symbol named {name} here; there are: {', '.join(sorted(table)) or 'none'}."
            + suggestion(name, table)
        )
    return table[name]


def fresh_name(wishes: Iterable[str], taken: Iterable[sp.Basic]) -> str:
    """The first wish that is not the name of a symbol in `taken`, else the first wish with a number."""
    names = {symbol.name for symbol in taken}
    wishes = list(wishes)
    numbered = (f"{wishes[0]}_{number}" for number in count(1))
    return next((name for name in wishes if name not in names), None) or next(
        name for name in numbered if name not in names
    )


def fresh_index(taken: Iterable[sp.Basic]) -> sp.Symbol:
    return sp.Symbol(fresh_name("ijkl", taken), integer=True)


@lru_cache(maxsize=1_024)
def stand_in(name: str, **assumptions: bool) -> sp.Dummy:
    """A private symbol that is the same at each call, so that work on it can be cached."""
    return sp.Dummy(name, **assumptions)


def unused_stand_in(name: str, taken: frozenset[sp.Basic]) -> sp.Dummy:
    return next(symbol for k in count() if (symbol := stand_in(name + "'" * k)) not in taken)


def listing(exprs: Iterable[object]) -> str:
    return ", ".join(sorted(map(str, exprs)))
