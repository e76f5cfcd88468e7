"""Laying recorded steps out as a page: chains of equations, with each name defined where it first appears."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Number
from typing import Any

import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.forms import size
from symbayes.algebra.logs import log_of
from symbayes.algebra.results import exponentiate, merge_logs, present, settle
from symbayes.algebra.special import Exp
from symbayes.algebra.statistics import Mean, Reduction, Spread
from symbayes.algebra.substitution import Sequence as Values
from symbayes.algebra.substitution import substitute
from symbayes.algebra.symbols import free, free_in, involves
from symbayes.derivation import steps as record
from symbayes.derivation.steps import Label, Step
from symbayes.integration.laws import Atom, Chain, Cut, Law, Mapped, Member, Mix, Plate
from symbayes.numeric.integrals import Numeric
from symbayes.printing.abbreviations import (
    abbreviated,
    is_plain_total,
    name_statistics,
    nodes_in,
    statistic_rows,
    updated_symbol,
    with_statistics,
)
from symbayes.printing.blocks import Block, Display, Formula, Paragraph, Row, Sentence, Title, Verbatim
from symbayes.printing.dialects import Printer
from symbayes.printing.factors import without_constants
from symbayes.printing.laws import conditioned, declare, formula_text, is_named, label_text, statements
from symbayes.printing.objects import (
    Typeset,
    expressions_of,
    object_rows,
    value_rows,
    value_text,
)

Numbers = dict[sp.Basic, sp.Basic]

_CAPITALISED = {name.lower(): name for name in ("Bayes", "Fisher", "AIC", "BIC", "HPD", "KL", "MLE", "MAP")}
_SHORT_RESULT = 36
_LONGEST_FILLED = 80
_INLINE_DEFINITIONS = 120


def _formulas(step: Step) -> list[sp.Basic]:
    """Every expression that a step holds."""
    if isinstance(step, record.Equation):
        return [side for side in (step.before, step.after) if side is not None]
    return expressions_of([step.result] if isinstance(step, record.Conclusion) else list(vars(step).values()))


def _without_repeats(steps: Sequence[Step]) -> Iterator[Step]:
    """A part that has been shown for this model is not shown again."""
    starts = sorted(
        {
            0,
            *(
                k
                for k, step in enumerate(steps)
                if isinstance(step, record.Heading | record.Binding | record.Conclusion)
            ),
        }
    )
    shown: list[Sequence[Step]] = []
    for start, stop in zip(starts, [*starts[1:], len(steps)], strict=True):
        part = steps[start:stop]
        if part and isinstance(part[0], record.Binding | record.Conclusion):
            yield from part
        elif part not in shown:
            if any(isinstance(step, record.Given) and step.reason == "likelihood" for step in part):
                shown.clear()
            shown.append(part)
            yield from part


def lay_out(steps: Sequence[Step], printer: Printer) -> list[Block]:
    steps = list(_without_repeats(steps))
    models = [place for place, step in enumerate(steps) if step == record.Heading("Model")]
    for number, place in enumerate(models if len(models) > 1 else (), 1):
        steps[place] = record.Heading(f"Model {number}")
    page = _Page(steps, printer)
    for step, following in pairwise([*steps, None]):
        if isinstance(step, record.Binding) and isinstance(following, record.Conclusion):
            page.heading(record.Heading("Result"))
            page.wants_log = following.name.startswith("log")
        getattr(page, type(step).__name__.lower())(step)
    page.close()
    return page.blocks


class _Page:
    """Has one method for each kind of step."""

    def __init__(self, steps: Sequence[Step], printer: Printer) -> None:
        self.printer = printer
        self.blocks: list[Block] = []
        self.rows: list[Row] = []
        self.title: Title | None = None
        self.section: Title | None = None
        self.defined: set[sp.Basic] = set()
        self.priors: dict[sp.Expr, Member] = {}
        self.updated: dict[sp.Expr, sp.Expr] = {}  # from a posterior's parameter to its name
        self.aliases: dict[sp.Basic, sp.Expr] = {}
        self.label, self.logged = Label(""), False
        self.value: Any = None
        self.last: list[str] = []  # the right sides of the last display, while no sentence has followed it
        self.data: tuple[sp.Basic, ...] = ()
        self.domains: dict[str, None] = {}
        self.wants_log = True
        self.subject: Law | None = None  # the last result, if it was a density
        self.formulas: set[str] = set()  # the densities in the statement of the model
        self.observed: tuple[sp.Basic, ...] = ()
        self.worked_out: set[tuple[sp.Expr, sp.Expr]] = set()
        formulas = [expr for step in steps for expr in _formulas(step)]
        self.symbols = {symbol.name for symbol in free_in(formulas) if not isinstance(symbol, sp.Dummy)}
        self.taken = set(self.symbols)
        givens = [step for step in steps if isinstance(step, record.Given)]
        declare(
            printer, [step.law for step in givens if step.reason not in ("likelihood", "new observation")]
        )
        printer.unknowns |= free_in(
            v for step in steps for v in getattr(step, "up_to", ()) if not v.is_Indexed
        )
        self.statistics = nodes_in(map(with_statistics, formulas), Mean, Spread)
        taken = [printer.doprint(sp.Symbol(name)) for name in self.taken]
        name_statistics(printer, [*self.statistics, *self._worth_naming(steps)], taken)

    def _worth_naming(self, steps: Sequence[Step]) -> list[sp.Basic]:
        """The normalisers with no closed form, the plain totals, and the sums in a named posterior."""

        def found(exprs: Iterable[sp.Basic], kind: type) -> list[sp.Basic]:
            nodes = nodes_in((with_statistics(expr, self.statistics) for expr in exprs), kind)
            return [node for node in nodes if self.printer.unknowns.isdisjoint(free(node))]

        laws = [step for step in steps if isinstance(step, record.Recognition)]
        sums = found((expr for step in laws if is_named(step.law) for expr in step.law.expressions), sp.Sum)
        ends = (step.after for step in steps if isinstance(step, record.Equation))
        sums += [node for node in found(ends, sp.Sum) if is_plain_total(node)]
        normalisers = found((step.log_mass for step in laws if not is_named(step.law)), Numeric)
        return normalisers + [
            node for node in sums if type(node) is sp.Sum and not node.function.has(sp.Sum, Reduction)
        ]

    def shown(self, expr: sp.Basic, *, short: bool = True) -> sp.Basic:
        expr = with_statistics(substitute(expr, self.aliases), self.statistics)
        return abbreviated(expr, self.updated) if short else expr

    def sentence(self, text: str, terms: Sequence[Any] = ()) -> Sentence:
        words = []
        for place, part in enumerate(re.split(r"\{(\d+)\}", text) if terms else [text]):
            term = terms[int(part)] if place % 2 else part
            words.append(
                term
                if isinstance(term, str)
                else Formula(value_text(self.shown(sp.sympify(term, strict=True)), self.printer))
            )
        return tuple(words)

    def add(self, block: Block) -> None:
        self.blocks += [self.title] * (self.title is not None) + [block]  # type: ignore[list-item]
        self.section, self.title = self.title or self.section, None

    def close(self) -> None:
        """End the display, and define the names that it brought in."""
        if self.rows:
            self.add(Display(tuple(self.rows)))
            self.last, self.rows = [row.right for row in self.rows], []
        if self.domains:
            self.add(Paragraph(_listing("with ", list(self.domains), ".")))
            self.domains = {}
        definitions = statistic_rows(self.printer, self.defined)
        if sum(len(row.right) for row in definitions) > _INLINE_DEFINITIONS or any(
            "int" in row.right for row in definitions
        ):
            self.add(Paragraph(("where",)))
            self.add(Display(tuple(definitions)))
        elif definitions:
            self.add(Paragraph(_listing("where ", [f"{row.left} = {row.right}" for row in definitions], ".")))

    def say(self, *words: str) -> None:
        self.close()
        self.add(Paragraph(words))
        self.last = []

    def heading(self, step: record.Heading) -> None:
        self.close()
        if step.text.startswith("Model"):
            self.observed = ()
        if step.text == "Posterior":
            self.data = self.observed
        title = Title(self.sentence(step.text, step.terms))
        self.title = None if title == self.section else title

    def remark(self, step: record.Remark) -> None:
        self.close()
        self.say(*self.sentence(step.text, step.terms))

    def given(self, step: record.Given) -> None:
        printer = self.printer
        if not step.reason and step.law == self.subject:
            return
        self.subject = None
        if step.reason == "likelihood":
            self.updated, self.aliases, self.data = {}, {}, ()
            self.taken = set(self.symbols)
            self.observed += tuple(axis.key for axis in step.law.axes)
        for law in step.law.factors if isinstance(step.law, Chain) else (step.law,):
            law = law.map(self.shown)
            with printer.setting(stated=True):
                self.rows += [Row(*line, (step.reason,)) for line in statements(law, printer)]
            single = law.base if isinstance(law, Plate) else law
            if step.reason in ("likelihood", "prior"):
                self.domains |= dict.fromkeys(map(printer.doprint, _domains(law, printer.unknowns)))
            if not isinstance(single, Mix | Atom):
                self.formulas.add(printer.exponentiated(single.log_density))
            if isinstance(single, Member):
                label = label_text(conditioned(single, printer, ()), printer)
                self.rows.append(Row(label, "=", formula_text(single, printer)))
            if (member := _member_in(law)) is not None and step.reason == "prior":
                self.priors[member.variable] = member
        self.label = Label("")

    def definition(self, step: record.Definition) -> None:
        value = self.shown(step.value)
        if isinstance(step.symbol, sp.Dummy) and size(value) <= 5:
            self.aliases[step.symbol] = value
            return
        if isinstance(step.symbol, sp.Dummy):
            stem = updated_symbol(step.symbol.name.split("_")[0], value, None, lambda _: False, self.taken)
            if stem is not None:
                self.taken.add(stem[0].name)
            self.aliases[step.symbol] = stem[0] if stem else value
            if stem is None:
                return
        self.rows += self.valued(
            self.printer.doprint(self.shown(step.symbol)), value, self.sentence(step.reason, step.terms)
        )
        self.label = Label("")

    def valued(self, left: str, value: sp.Basic, reason: Sentence) -> list[Row]:
        return [replace(row, reason=reason) for row in value_rows(left, value, self.printer)]

    def equation(self, step: record.Equation) -> None:
        label = Label(
            step.label.name, *(tuple(map(self.shown, side)) for side in (step.label.of, step.label.given))
        )
        if self.subject is not None and label.of and not label.given and label.name in ("E", "P", "Var"):
            label = replace(label, given=self.data)
        continues = label == self.label and bool(self.rows)
        left = "" if continues else label_text(label, self.printer)
        if step.before is not None and not continues and not step.restates:
            self.rows.append(self.side(left, step.before, replace(step, before=None, reason="")))
            left = ""
        row = self.side(left, step.after, step)
        if step.before is None and step.reason == "one observation" and row.right in self.formulas:
            return
        if left or row.right != self.rows[-1].right:
            self.rows.append(row)
        if step.approximate and not continues:
            first = max(place for place, row in enumerate(self.rows) if row.left)
            self.rows[first] = replace(self.rows[first], relation=self.printer.mark("approx"))
        self.label, self.logged, self.value = label, step.logged, step.after

    def side(self, left: str, expr: sp.Expr, step: record.Equation) -> Row:
        expr = _refined(expr, step.facts) if step.logged else expr
        printer, expr, reason = self.printer, self.shown(expr), self.sentence(step.reason, step.terms)
        relation = printer.mark("propto") if step.up_to else "="
        if not step.logged:
            bare = step.up_to or (step.before is None and nodes_in([expr], Numeric))
            return (
                Row(left, relation, printer.doprint(expr), reason)
                if bare
                else self.valued(left, expr, reason)[0]
            )
        if not step.up_to:
            return Row(left, relation, printer.exponentiated(expr), reason)
        keys = {next(iter(v.atoms(sp.IndexedBase) or free(v))) for v in step.up_to}
        with printer.setting(unknowns=frozenset(keys)):
            return Row(
                left,
                relation,
                printer.exponentiated(without_constants(expr, involves(keys), printer.names)),
                reason,
            )

    def recognition(self, step: record.Recognition) -> None:
        law, printer = step.law.map(self.shown), self.printer
        self.label, self.value = step.label, step.law
        self.data = tuple(
            each for each in step.label.given if each.is_Relational or printer.unknowns.isdisjoint(free(each))
        )
        member = _member_in(law)
        names = self.name_parameters(member) if member and printer.unknowns & free(member.variable) else []
        self.say(_recognised(law, whole=step.log_mass == 0))
        law = law.map(lambda expr: abbreviated(expr, {value: name for name, value in names}))
        self.rows += [Row(*line) for line in statements(law, printer, step.label.given)]
        self.rows += [Row(printer.doprint(name), "=", printer.doprint(value)) for name, value in names]
        self.close()

    def name_parameters(self, member: Member) -> list[tuple[sp.Expr, sp.Expr]]:
        prior = self.priors.get(member.variable)
        before = prior.parameters if prior is not None and prior.rule is member.rule else {}
        names = []
        for keyword, value in member.parameters.items():
            named = updated_symbol(
                keyword, value, before.get(keyword), involves(self.printer.unknowns), self.taken
            )
            if named is not None and not _has_loose_entry(value):
                names.append(named)
                self.taken |= {symbol.name for symbol in free(named[0])}
        # Later on, a name would hide that its value depends on an unknown.
        self.updated |= {
            value: name for name, value in names if self.printer.unknowns.isdisjoint(free(value))
        }
        return names

    def binding(self, step: record.Binding) -> None:
        printer = self.printer
        is_law = isinstance(step.formula, Law)
        logged = self.logged and not is_law
        formula = (
            step.formula.map(self.shown)
            if is_law
            else self.shown(merge_logs(step.formula) if logged else step.formula)
        )
        values = self.known_values(step.values)
        stated = [f"{printer.doprint(key)} = {_known_text(value, printer)}" for key, value in values.items()]
        self.close()
        if stated:
            self.say(*_listing("With ", stated, ":"))
        values = {
            key: value for key, value in values.items() if isinstance(value, sp.Expr) and not value.is_Matrix
        }
        used = free_in(formula.expressions if is_law else [formula])
        for value, name in reversed(self.updated.items()):
            used |= free(value) if free(name) & used else frozenset()
        for value, name in self.updated.items():
            if free(name) & used and (number := settle(substitute(value, values))) != value:
                steps = [
                    printer.doprint(value),
                    *self.filled(value, values, printer.doprint),
                    value_rows("", number, printer)[0].right,
                ]
                if (name, number) not in self.worked_out:
                    self.rows.append(Row(printer.doprint(name), "=", " = ".join(_distinct(steps))))
                self.worked_out.add((name, number))
                values |= {name: number, name.as_base_exp()[0]: number ** (sp.S.One / name.as_base_exp()[1])}
        if is_law:
            self.rows += self.bound_law(formula, values, step.result)
            self.value = step.result
        else:
            self.rows += self.bound_formula(
                formula, values, merge_logs(step.result) if logged else step.result
            )
        self.close()

    def bound_law(self, formula: Law, values: dict[sp.Basic, sp.Basic], result: Law) -> list[Row]:
        lines = statements(result.map(lambda expr: self.shown(expr, short=False)), self.printer, self.data)
        if isinstance(formula, Member) and not self.rows:
            with self.printer.setting(values=values):
                (filled,) = statements(formula, self.printer, self.data)
            if filled[2] != lines[0][2] and size(sp.Tuple(*formula.values)) < _LONGEST_FILLED:
                return [Row(lines[0][0], *filled[1:]), Row("", "=", lines[0][2])]
        return [Row(*line) for line in lines]

    def bound_formula(self, formula: sp.Expr, values: Numbers, result: sp.Expr) -> list[Row]:
        """The formula, the numbers put in, and the value; in logs where they are wanted or needed."""
        printer, label, self.value = self.printer, self.label, result
        write = printer.doprint
        if self.logged:
            over_rows = any(node not in printer.names for node in formula.atoms(sp.Sum))
            if self.wants_log or over_rows or exponentiate(result).has(Exp):
                label = replace(label, name=f"log {label.name}")
            else:
                write, result = printer.exponentiated, exponentiate(result)
        (last,) = value_rows("", self.shown(result, short=False), printer)
        rights = _distinct([write(formula), *self.filled(formula, values, write), last.right])
        rows = [Row("", "=", right) for right in rights[:-1]] + [last]
        if sum(map(len, rights)) < _INLINE_DEFINITIONS:
            rows = [
                Row(
                    "",
                    rows[0].relation,
                    " ".join(f"{row.relation} {row.right}" for row in rows).split(" ", 1)[1],
                )
            ]
        return [replace(rows[0], left=label_text(label, printer)), *rows[1:]]

    def filled(self, formula: sp.Expr, values: Numbers, write: Callable[[sp.Expr], str]) -> list[str]:
        """The formula with the numbers in their places, and nothing worked out."""
        with self.printer.setting(values=values):
            return [write(formula)] if size(formula) < _LONGEST_FILLED else []

    def known_values(self, pairs: Sequence[tuple[sp.Basic, sp.Basic]]) -> dict[sp.Basic, sp.Basic]:
        values = {}
        for key, value in pairs:
            shown = self.shown(key, short=False)
            if shown.is_Mul:  # a total, which is written as n times a mean
                mean = next(factor for factor in shown.args if isinstance(factor, Mean))
                shown, value = mean, value / substitute(shown / mean, dict(pairs))
            values[shown] = value
        return values

    def conclusion(self, step: record.Conclusion) -> None:
        printer, result = self.printer, step.result
        self.close()
        short = size(sp.Tuple(*expressions_of(result))) > _SHORT_RESULT
        conditions = [
            printer.doprint(self.shown(each, short=short)) for each in getattr(result, "conditions", ())
        ]
        if hasattr(result, "law"):
            self.subject = result.law
            law = result.law.map(lambda expr: self.shown(expr, short=short))
            rows = [Row(*line) for line in statements(law, printer, self.data)]
        elif isinstance(result, sp.Basic | sp.MatrixBase):
            rows = self.final_value(step, short)
        elif not isinstance(result, Typeset | Mapping | Number | list | tuple | str) or hasattr(
            result, "latex"
        ):
            rows = []
        else:
            rows = object_rows(result, printer, printer.words(_call_name(step.name)), self.data)
        # A result that the last line has just given is not said again.
        said = [re.split("=|approx", _plain(text)) for text in self.last[-len(rows) :]]
        wanted = [re.split("=|approx", _plain(row.right)) for row in rows]
        if not rows or [old[-len(new) :] for old, new in zip(said, wanted, strict=False)] != wanted:
            self.heading(record.Heading("Result"))
            self.rows += rows
        if not rows:
            self.add(Verbatim(repr(result), result.latex() if hasattr(result, "latex") else ""))
        if conditions:
            self.say(*_listing("provided that ", conditions, "."))
        self.close()
        self.label, self.value, self.last = Label(""), None, []

    def final_value(self, step: record.Conclusion, short: bool) -> list[Row]:
        """Under the label of the last line, if the result is that line's value or its log."""
        printer, (result,), value = self.printer, expressions_of(step.result), self.value
        left = printer.words(_call_name(step.name))
        if isinstance(value, sp.Expr) and self.label.name:
            cases = [result, *(pair.expr for pair in result.args[:1] if isinstance(result, sp.Piecewise))]
            if present(value) in cases or (self.logged and present(merge_logs(value)) == result):
                left = label_text(replace(self.label, name="log " * self.logged + self.label.name), printer)
            elif self.logged and present(exponentiate(merge_logs(value))) == result:
                left = label_text(self.label, printer)
                if free(result):
                    return [Row(left, "=", printer.exponentiated(self.shown(value, short=short)))]
        return value_rows(left, self.shown(result, short=short), printer)


def _refined(log_expr: sp.Expr, facts: Facts) -> sp.Expr:
    """With the logs of products split, where the step knows more of the signs than the density did."""
    logs = [node for node in log_expr.atoms(sp.log) if node.args[0].is_Mul and free(node)]
    return substitute(log_expr, {node: log_of(node.args[0], facts) for node in logs})


def _domains(law: Law, unknowns: frozenset[sp.Basic]) -> list[sp.Basic]:
    """What the law needs of known symbols, less what goes without saying."""
    gaps = [each.gap for each in law.requirements]
    return [
        each.relation()
        for each in law.requirements
        if free(each.gap)
        and unknowns.isdisjoint(free(each.gap))
        and each.gap not in law.integers
        and not (each.gap.is_Pow and each.gap.base in gaps)
    ]


def _call_name(name: str) -> str:
    return " ".join(_CAPITALISED.get(word, word) for word in name.split("_"))


def _plain(text: str) -> str:
    return re.sub(r"\\,|\s", "", text)


def _member_in(law: Law) -> Member | None:
    while isinstance(law, Cut | Plate):
        law = law.base
    return law if isinstance(law, Member) else None


def _has_loose_entry(value: sp.Expr) -> bool:
    """A parameter that differs from one entry to the next cannot have a name with no index."""
    return any(free(sp.Tuple(*entry.indices)) & free(value) for entry in value.atoms(sp.Indexed))


def _listing(start: str, formulas: Sequence[str], end: str) -> Sentence:
    joints = [*[", "] * (len(formulas) - 2), *[" and "] * (len(formulas) > 1), end]
    return (
        start,
        *(
            word
            for formula, joint in zip(formulas, joints, strict=True)
            for word in (Formula(formula), joint)
        ),
    )


def _recognised(law: Law, whole: bool) -> str:
    member = _member_in(law.base if isinstance(law, Mapped) else law)
    if not is_named(law):
        return "This is in no named family. Dividing by its integral gives"
    if member is None:
        return "Normalising gives"
    name = member.rule.__name__
    return f"This is {'an' if name[0] in 'AEIO' else 'a'} {name} {'density' if whole else 'kernel'}, so"


def _distinct(texts: list[str]) -> list[str]:
    """Without the forms that only repeat the next, or its first part."""
    return [
        text
        for text, after in zip(texts, [*texts[1:], ""], strict=True)
        if not f"{after} ".startswith((f"{text} =", f"{text} ~", f"{text} \\approx")) and text != after
    ]


def _known_text(value: Any, printer: Printer) -> str:
    return value_text(value.values if isinstance(value, Values) else value, printer)
