"""A compiled expression: a graph of operations in which each distinct step appears once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sympy as sp

from symbayes.numeric.operations import OPERATIONS, Operation
from symbayes.numeric.tables import DataTable

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One step. `needs` holds the inputs and bound indices that its value depends on."""

    operands: tuple[Node, ...]
    needs: frozenset[int]

    def walk(self) -> Iterator[Node]:
        """The distinct nodes that this one is built from, operands first, and then itself."""
        seen, stack = {self}, [(self, iter(self.operands))]
        while stack:
            operand = next((node for node in stack[-1][1] if node not in seen), None)
            if operand is None:
                yield stack.pop()[0]
            else:
                seen.add(operand)
                stack.append((operand, iter(operand.operands)))


@dataclass(frozen=True, eq=False, repr=False)
class Variable(Node):
    """An argument, or the index of a reduction."""

    slot: int


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Node):
    number: sp.Expr


@dataclass(frozen=True, eq=False, repr=False)
class Call(Node):
    operation: Operation


@dataclass(frozen=True, eq=False, repr=False)
class Entry(Node):
    """An entry of the data array in `slot`; the operands are its indices, from 0."""

    slot: int


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Node):
    """A fold over the index in `slot`; the operands are its first and last values, and the body."""

    slot: int
    operation: Operation
    neutral: float


class Graph:
    """Builds nodes, sharing those that are equal."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Any, ...], Node] = {}

    def _shared(
        self, kind: Callable[..., Node], operands: tuple[Node, ...], needs: Any, *fields: Any
    ) -> Node:
        key = (kind, operands, *fields)
        if key not in self._nodes:
            self._nodes[key] = kind(operands, frozenset(needs), *fields)
        return self._nodes[key]

    def variable(self, slot: int) -> Node:
        return self._shared(Variable, (), {slot}, slot)

    def constant(self, number: Any) -> Node:
        return self._shared(Constant, (), (), sp.S(number))

    def call(self, operation: str | Operation, *operands: Node) -> Node:
        operation = OPERATIONS[operation] if isinstance(operation, str) else operation
        return self._shared(Call, operands, _needs(operands), operation)

    def entry(self, slot: int, *indices: Node) -> Node:
        return self._shared(Entry, indices, _needs(indices), slot)

    def reduce(self, name: str, neutral: float, slot: int, first: Node, last: Node, body: Node) -> Node:
        operands = (first, last, body)
        return self._shared(Reduce, operands, _needs(operands) - {slot}, slot, OPERATIONS[name], neutral)

    def fold(self, name: str, nodes: Sequence[Node]) -> Node:
        """The nodes combined pairwise, which keeps both the depth and the rounding low."""
        if len(nodes) == 1:
            return nodes[0]
        middle = len(nodes) // 2
        return self.call(name, self.fold(name, nodes[:middle]), self.fold(name, nodes[middle:]))


class Memo(Generic[Value]):
    """The values of nodes, given those of the variables. Each is kept in the outermost scope it can be."""

    def __init__(self, variables: Mapping[int, Any], outer: Memo[Value] | None) -> None:
        self._variables, self._outer = variables, outer
        self._values: dict[Node, Value] = {}

    def __call__(self, node: Node) -> Value:
        if self._outer and node.needs.isdisjoint(self._variables):
            return self._outer(node)
        if node not in self._values:
            self._values[node] = self._compute(node)
        return self._values[node]

    def _table(self, slot: int) -> DataTable:
        return self._outer._table(slot) if self._outer else self._variables[slot]

    def _compute(self, node: Node) -> Value:
        raise NotImplementedError


def _needs(nodes: Sequence[Node]) -> frozenset[int]:
    return frozenset().union(*(node.needs for node in nodes))
