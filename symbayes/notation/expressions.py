"""From a syntax tree to SymPy, allowing only the nodes and the functions listed here."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import sympy as sp

from symbayes.algebra.entry import MAX_DEPTH, check_size
from symbayes.errors import ModelError, suggestion
from symbayes.notation.arithmetic import (
    FUNCTIONS,
    combine,
    is_condition,
    is_unreal,
    is_value,
    number,
    power,
    require_tractable,
)
from symbayes.notation.spelling import plain, quoted, syntax_tree, too_deep

_CONSTANTS = {"pi": sp.pi, "π": sp.pi, "oo": sp.oo, "True": sp.true, "False": sp.false}
_NOT_NAMES = {"inf", "infinity", "infty", "nan"}
_RELATIONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.Eq: sp.Eq, ast.NotEq: sp.Ne}
_CONNECTIVES = {ast.And: "And", ast.BitAnd: "And", ast.Or: "Or", ast.BitOr: "Or"}
_ALSO_SYMBOLS = {"beta", "gamma", "zeta", "Gamma", "Beta", "Γ"}


def parse_expression(text: str, symbols: Mapping[str, sp.Basic] | None = None) -> sp.Basic:
    """A formula or an event. `symbols` gives the objects that names stand for; others become new symbols.

    >>> parse_expression("lambda^x exp(-lambda) / x!")
    lambda**x*exp(-lambda)/factorial(x)
    >>> parse_expression("0 < p <= 0.1")
    (p <= 1/10) & (0 < p)
    """
    tree = tree_of(plain(text))
    result = Reader(text, [tree], symbols).read(tree)
    if not (is_value(result) or is_condition(result)):
        raise ModelError(f"Expected one formula or event, but {quoted(text)} is a list.")
    check_size(result)
    return result


def tree_of(text: str) -> ast.expr:
    return syntax_tree(text, FUNCTIONS.keys() - _ALSO_SYMBOLS)


def chain(node: ast.expr, direct: type, inverse: type) -> list[tuple[ast.expr, bool]]:
    """The operands of a - b + c or a / b * c, each with whether it is inverted. A long one is not deep."""
    operands = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, direct | inverse):
        operands.append((node.right, isinstance(node.op, inverse)))
        node = node.left
    return [(node, False), *reversed(operands)]


class Reader:
    """Reads the trees of one text, in which a name means the same throughout."""

    def __init__(self, text: str, trees: Iterable[ast.expr], symbols: Mapping[str, sp.Basic] | None) -> None:
        self.text = text
        self.symbols = symbols or {}
        subscripts = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
        self.bases = {node.value.id for node in subscripts if isinstance(node.value, ast.Name)}
        self.indices = {n.id for node in subscripts for n in ast.walk(node.slice) if isinstance(n, ast.Name)}

    def error(self, problem: str) -> ModelError:
        return ModelError(f"Cannot read {quoted(self.text)}: {problem}")

    def value(self, node: ast.expr, depth: int = 0) -> sp.Expr:
        result = self.read(node, depth)
        if is_condition(result):
            raise self.error("a condition is not a number. Write Piecewise((value, condition), (0, True)).")
        if not is_value(result):
            raise self.error("there is a list where one value is needed. Use ( ) to group.")
        return result

    def read(self, node: ast.expr, depth: int = 0) -> Any:
        """An expression or a condition, or a tuple or list of such."""
        if depth > MAX_DEPTH:
            raise too_deep()
        result = self._build(node, depth + 1)
        if is_value(result):
            self._apply(require_tractable, [result])
            if self._apply(is_unreal, [result]):
                raise self.error("part of it is not a real number, as 1/0, log(0) and sqrt(-1) are not.")
        return result

    def _build(self, node: ast.expr, depth: int) -> Any:
        match node:
            case ast.Constant(value=str(digits)):
                return number(digits)
            case ast.Name(id=name):
                return self._name(name)
            case ast.Subscript(value=ast.Name(id=name), slice=index):
                indices = index.elts if isinstance(index, ast.Tuple) else [index]
                return self._entry(name, [self.value(item, depth) for item in indices])
            case ast.Tuple(elts=items):
                return tuple(self.read(item, depth) for item in items)
            case ast.List(elts=items):
                return [self.read(item, depth) for item in items]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return (
                    -self.value(operand, depth) if isinstance(sign, ast.USub) else self.value(operand, depth)
                )
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._combined(sp.Add, chain(node, ast.Add, ast.Sub), lambda term: -term, depth)
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                return self._combined(sp.Mul, chain(node, ast.Mult, ast.Div), lambda f: f**-1, depth)
            case ast.BinOp(op=ast.Pow(), left=base, right=exponent):
                return self._apply(power, [self.value(base, depth), self.value(exponent, depth)])
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, arguments, depth)
            case ast.Call(func=ast.Name(id=name)):
                raise self.error(f"{name} takes no keywords here. A distribution goes directly after the ~.")
        return self._condition(node, depth)

    def _condition(self, node: ast.expr, depth: int) -> Any:
        match node:
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(o) in _RELATIONS for o in ops):
                sides = pairwise(self.value(side, depth) for side in (left, *rest))
                return sp.And(*map(self._apply, (_RELATIONS[type(op)] for op in ops), sides))
            case ast.BoolOp(op=op, values=parts):
                return self._call(_CONNECTIVES[type(op)], parts, depth)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() as op, left=left, right=right):
                return self._call(_CONNECTIVES[type(op)], [left, right], depth)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return sp.Not(self._call("And", [operand], depth))
        raise self.error("only numbers, names, + - * / ^, comparisons and known functions are allowed here.")

    def _combined(
        self, operation: Any, operands: list[tuple[ast.expr, bool]], invert: Callable[..., Any], depth: int
    ) -> sp.Expr:
        values = [(self.value(node, depth), inverted) for node, inverted in operands]
        return self._apply(combine, [operation, [invert(v) if inverted else v for v, inverted in values]])

    def _name(self, name: str) -> sp.Basic:
        if name in self.bases or isinstance(self.symbols.get(name), sp.IndexedBase):
            raise self.error(f"{name} is used both with and without an index. Write {name}[i] throughout.")
        if name in self.symbols:
            return self.symbols[name]
        if name.lower() in _NOT_NAMES:
            raise self.error(f"{name} is not a number here. Write oo for infinity.")
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        return sp.Symbol(name, integer=True) if name in self.indices else sp.Symbol(name)

    def _entry(self, name: str, indices: list[sp.Expr]) -> sp.Expr:
        if not indices or any(index.is_integer is False for index in indices):
            raise self.error(f"the indices of {name} must be integers.")
        base = self.symbols.get(name, sp.Symbol(name))
        return self._apply(lambda: (sp.IndexedBase(base) if type(base) is sp.Symbol else base)[*indices], [])

    def _call(self, name: str, nodes: list[ast.expr], depth: int) -> Any:
        if name not in FUNCTIONS:
            guess = suggestion(name, FUNCTIONS) if len(name) > 1 else ""
            raise self.error(f"{name} is not a known function.{guess} For a product, write {name}*(...).")
        function = FUNCTIONS[name]
        if not function.least <= len(nodes) <= function.most:
            count = " to ".join(dict.fromkeys(map(str, (function.least, function.most))))
            product = f" For a product, write {name}*(...)." * (name in _ALSO_SYMBOLS)
            raise self.error(f"{name} takes {count} argument(s), not {len(nodes)}.{product}")
        read = self.value if function.accepts is is_value else self.read
        arguments = [read(node, depth) for node in nodes]
        if not all(map(function.accepts, arguments)):
            raise self.error("and, or and not join comparisons, as in x < 1 or x > 2.")
        return self._apply(function.build, arguments)

    def _apply(self, function: Callable[..., Any], arguments: Iterable[Any]) -> Any:
        try:
            return function(*arguments)
        except (TypeError, ValueError, IndexError, ArithmeticError, NotImplementedError) as error:
            raise self.error(f"part of it has no value ({' '.join(str(error).split())[:100]}).") from None
        except RecursionError:
            raise too_deep() from None
