"""Laying recorded steps out as a page: chains of equations, with each name defined where it first appears."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise

import sympy as sp

from symbayes.algebra.logs import log_of
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, involves
from symbayes.derivation.steps import (
    Binding,
    Conclusion,
    Definition,
    Equation,
    Given,
    Heading,
    Label,
    Recognition,
    Remark,
    Step,
)
from symbayes.derivation.written import WrittenIntegral
from symbayes.integration.binding import is_named
from symbayes.integration.laws import Chain, Cut, Law, Mapped, Member, Plate
from symbayes.numeric.integrals import Numeric
from symbayes.printing.abbreviations import abbreviated, nodes_in
from symbayes.printing.blocks import Block, Row, Sentence
from symbayes.printing.dialects import Printer
from symbayes.printing.endings import show_binding, show_conclusion
from symbayes.printing.factors import without_constants
from symbayes.printing.laws import conditioned, formula_text, label_text, statements
from symbayes.printing.objects import value_rows
from symbayes.printing.page import Page

_MODEL = Heading("Model")
# A density given for one of these reasons is also written out, which fixes its parameterisation.
_WRITTEN_OUT = ("likelihood", "prior", "new observation", "")


def _with_repeats_marked(steps: Sequence[Step]) -> Iterator[tuple[Step, bool]]:
    """Each step, and whether its section has been shown already for this model."""
    starts = {place for place, step in enumerate(steps) if isinstance(step, Heading | Binding | Conclusion)}
    shown: list[Sequence[Step]] = []
    for start, stop in pairwise(sorted({0, len(steps), *starts})):
        section = steps[start:stop]
        if isinstance(section[0], Binding | Conclusion):
            # Numbers that were put in on the way need not go in again, unless they are now the result.
            again = isinstance(section[0], Binding) and section in shown
            ends_call = stop < len(steps) and isinstance(steps[stop], Conclusion)
            shown += [section] * isinstance(section[0], Binding)
            yield from ((step, again and not ends_call) for step in section)
            continue
        is_model = any(isinstance(step, Given) and step.reason == "likelihood" for step in section)
        # A section may go on from where it ended before; it then keeps its heading.
        starts_with = [
            old for old in shown if section[: len(old)] == old and (section == old or not is_model)
        ]
        length = max(map(len, starts_with), default=0)
        if is_model and not length:
            shown.clear()
        shown.append(section)
        yield section[0], length == len(section)
        yield from ((step, place < length) for place, step in enumerate(section) if place)


def lay_out(steps: Sequence[Step], printer: Printer) -> list[Block]:
    marked = list(_with_repeats_marked(steps))
    numbers = count(1) if marked.count((_MODEL, False)) > 1 else None
    page = Page(steps, printer)
    writer = _Writer(page)
    for (step, repeated), following in zip(marked, [*steps[1:], None], strict=False):
        match step:
            case Equation() if repeated:
                page.close()
                page.label, page.logged, page.value = step.label, step.logged, step.after
            case _ if repeated:
                pass
            case Heading():
                writer.heading(step, f" {next(numbers)}" if numbers and step == _MODEL else "")
            case Remark():
                page.close()
                page.say(page.sentence(step.text, step.terms))
            case Given():
                writer.given(step)
            case Definition():
                writer.definition(step)
            case Equation():
                writer.equation(step)
            case Recognition():
                writer.recognition(step)
            case Binding():
                show_binding(page, step, following if isinstance(following, Conclusion) else None)
            case Conclusion():
                show_conclusion(page, step)
    page.close()
    return page.blocks


class _Writer:
    """Writes the steps that lead up to a result."""

    def __init__(self, page: Page) -> None:
        self.page, self.printer, self.glossary = page, page.printer, page.glossary
        self.observed: tuple[sp.Basic, ...] = ()
        self.families: set[tuple[str, type]] = set()  # those written out in this section, by role
        self.stated: set[str] = set()  # the formulas in the statement of the model

    def heading(self, step: Heading, number: str) -> None:
        self.page.close()
        self.families = set()
        if step == _MODEL:
            self.observed, self.page.data, self.page.known = (), (), set()
            self.glossary.start_model()
        if step.text == "Posterior":
            self.page.data = self.observed
        self.page.start_section(self.page.sentence(step.text + number, step.terms))

    def given(self, step: Given) -> None:
        page, printer = self.page, self.printer
        if not step.reason and step.law == page.subject:
            return
        page.subject, page.label = None, Label("")
        if step.reason == "likelihood":
            self.observed += tuple(axis.key for axis in step.law.axes)
        for law in step.law.factors if isinstance(step.law, Chain) else (step.law,):
            predictors = self.glossary.name_predictor(law) if step.reason == "likelihood" else {}
            law = law.map(self.glossary.short)
            with printer.setting(stated=True):
                page.rows += [Row(*line, (step.reason,)) for line in statements(law, printer)]
            page.rows += [
                Row(printer.doprint(name), "=", printer.doprint(v)) for v, name in predictors.items()
            ]
            single = law.base if isinstance(law, Plate) else law
            if (
                isinstance(single, Member)
                and step.reason in _WRITTEN_OUT
                and (step.reason, single.rule) not in self.families
            ):
                self.families.add((step.reason, single.rule))
                label = label_text(conditioned(single, printer, ()), printer)
                page.rows.append(Row(label, "=", formula_text(single, printer)))
            if step.reason in ("likelihood", "prior"):
                page.domains |= dict.fromkeys(map(printer.doprint, _domains(law, printer.unknowns)))
            if step.reason == "likelihood" and law is single:
                self.stated.add(printer.exponentiated(law.log_density))
            if step.reason == "prior" and (member := _member_in(law)) is not None:
                self.glossary.priors[member.variable] = member

    def definition(self, step: Definition) -> None:
        value = self.glossary.short(step.value)
        if (name := self.glossary.define(step.symbol, value)) is not None:
            (row,) = value_rows(self.printer.doprint(name), value, self.printer)
            self.page.rows.append(replace(row, reason=self.page.sentence(step.reason, step.terms)))
            self.page.label = Label("")

    def equation(self, step: Equation) -> None:
        page, rows = self.page, self.page.rows
        of, given = (tuple(map(self.glossary.short, side)) for side in (step.label.of, step.label.given))
        # A whole sample depends on every entry of an indexed parameter.
        whole = bool(of) and all(isinstance(each, sp.IndexedBase) for each in of)
        given = tuple(each.base if whole and each.is_Indexed else each for each in given)
        about_result = page.subject is not None and step.label.name in ("E", "P", "Var")
        label = Label(step.label.name, of, given or (page.data if about_result else ()))
        continues = label == page.label and bool(rows)
        last = self._side(step, step.after, page.sentence(step.reason, step.terms), opens=step.before is None)
        if continues:
            rows += [last] * (last.right != rows[-1].right)
        elif not (step.reason == "one observation" and last.right in self.stated):
            shows_start = step.before is not None and not step.restates
            first = self._side(step, step.before, (), opens=True) if shows_start else last
            first, *rest = [last] if first.right == last.right else [first, last]
            relation = self.printer.mark("approx") if step.approximate else first.relation
            rows += [replace(first, left=label_text(label, self.printer), relation=relation), *rest]
        page.label, page.logged, page.value = label, step.logged, step.after

    def _side(self, step: Equation, expr: sp.Expr, reason: Sentence, *, opens: bool) -> Row:
        printer = self.printer
        relation = printer.mark("propto") if step.up_to else "="
        if not step.logged:
            expr = self.glossary.short(expr)
            # An integral's value is what the lines after it are to find.
            if step.up_to or (opens and nodes_in([expr], Numeric, WrittenIntegral)):
                return Row("", relation, printer.doprint(expr), reason)
            return replace(value_rows("", expr, printer)[0], reason=reason)
        # The step may know signs that the density by itself did not.
        logs = [node for node in expr.atoms(sp.log) if node.args[0].is_Mul and free(node)]
        expr = substitute(expr, {node: log_of(node.args[0], step.facts) for node in logs})
        keys = frozenset(key for v in step.up_to for key in v.atoms(sp.IndexedBase) or free(v))
        if keys:
            expr = without_constants(self.glossary.in_full(expr), involves(keys), printer.names)
        with printer.setting(unknowns=keys or printer.unknowns):
            return Row("", relation, printer.exponentiated(self.glossary.short(expr)), reason)

    def recognition(self, step: Recognition) -> None:
        page, printer, law = self.page, self.printer, step.law.map(self.glossary.short)
        page.label, page.value = step.label, None
        unknown = involves(printer.unknowns)
        page.data = tuple(each for each in step.label.given if each.is_Relational or not unknown(each))
        member = _member_in(law)
        names = self.glossary.name_parameters(member) if member and unknown(member.variable) else {}
        page.say((_recognised(law, whole=step.log_mass == 0),))
        law = law.map(lambda expr: abbreviated(expr, names))
        page.rows += [Row(*line) for line in statements(law, printer, step.label.given)]
        page.rows += [
            Row(printer.doprint(name), "=", printer.doprint(value)) for value, name in names.items()
        ]
        page.close()


def _domains(law: Law, unknowns: frozenset[sp.Basic]) -> list[sp.Basic]:
    """What the law needs of known symbols, less what goes without saying."""
    gaps = [each.gap for each in law.requirements]
    sizes = [size for matrix in nodes_in(law.expressions, sp.MatrixSymbol) for size in matrix.shape]
    return [
        each.relation()
        for each in law.requirements
        if free(each.gap)
        and unknowns.isdisjoint(free(each.gap))
        and each.gap not in (*law.integers, *sizes)
        and not (each.gap.is_Pow and each.gap.base in gaps)
    ]


def _member_in(law: Law) -> Member | None:
    while isinstance(law, Cut | Plate):
        law = law.base
    return law if isinstance(law, Member) else None


def _recognised(law: Law, whole: bool) -> str:
    member = _member_in(law.base if isinstance(law, Mapped) else law)
    if not is_named(law):
        return "This is in no named family." + " Dividing by its integral gives" * (not whole)
    if member is None:
        return "Normalising gives"
    name = member.rule.__name__
    return f"This is {'an' if name[0] in 'AEIO' else 'a'} {name} {'density' if whole else 'kernel'}, so"
