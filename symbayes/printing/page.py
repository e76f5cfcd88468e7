"""A page while it is being written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import sympy as sp

from symbayes.derivation.steps import Label, Step
from symbayes.integration.laws import Law
from symbayes.printing.abbreviations import statistic_rows
from symbayes.printing.blocks import Block, Display, Formula, Paragraph, Row, Sentence, Title
from symbayes.printing.dialects import Printer
from symbayes.printing.glossary import Glossary
from symbayes.printing.objects import value_text

# Formulas with no more characters than this share a line.
ONE_LINE = 120


def listing(start: str, formulas: Sequence[str], end: str) -> Sentence:
    joints = [*[", "] * (len(formulas) - 2), *[" and "] * (len(formulas) > 1), end]
    pairs = zip(map(Formula, formulas), joints, strict=True)
    return start, *(word for pair in pairs for word in pair)


class Page:
    """The finished `blocks`, the `rows` of the open display, and what the reader has just been told."""

    def __init__(self, steps: Sequence[Step], printer: Printer) -> None:
        self.printer, self.glossary = printer, Glossary(steps, printer)
        self.blocks: list[Block] = []
        self.rows: list[Row] = []
        self.domains: dict[str, None] = {}  # to be stated after the open display
        self._defined: set[sp.Basic] = set()
        self._title: Title | None = None  # shown once something stands under it
        self._section: Title | None = None
        self.last_rows: list[Row] = []  # of the last display, until a sentence follows
        self.label, self.logged = Label(""), False  # of the last line
        self.value: sp.Expr | None = None
        self.data: tuple[sp.Basic, ...] = ()  # what results are conditional on
        self.subject: Law | None = None  # the last result, if that was a density
        self.known: set[tuple[sp.Basic, sp.Basic]] = set()  # the numbers that have been stated

    def sentence(self, text: str, terms: Sequence[Any] = ()) -> Sentence:
        """The text, with `terms[0]` for {0}."""
        places = "|".join(map(str, range(len(terms))))
        parts = re.split(rf"\{{({places})\}}", text) if terms else [text]
        words = (terms[int(part)] if place % 2 else part for place, part in enumerate(parts))
        return tuple(word if isinstance(word, str) else self._formula(word) for word in words)

    def _formula(self, term: Any) -> Formula:
        return Formula(value_text(self.glossary.short(sp.sympify(term, strict=True)), self.printer))

    def add(self, block: Block) -> None:
        if self._title is not None:
            self.blocks.append(self._title)
            self._section, self._title = self._title, None
        self.blocks.append(block)

    def close(self) -> None:
        """End the display, and define the names that it brought in."""
        if self.rows:
            pairs = pairwise([Row("", "", ""), *self.rows])
            self.add(
                Display(
                    tuple(
                        replace(row, reason=()) if row.reason == above.reason else row for above, row in pairs
                    )
                )
            )
            self.last_rows, self.rows = self.rows, []
        if self.domains:
            self.add(Paragraph(listing("with ", list(self.domains), ".")))
            self.domains = {}
        definitions = statistic_rows(self.printer, self._defined)
        lines = [f"{row.left} = {row.right}" for row in definitions]
        if any(len(line) > ONE_LINE * 0.6 or r"\int" in line for line in lines):
            self.add(Paragraph(("where",)))
            self.add(Display(tuple(definitions)))
        elif lines:
            self.add(Paragraph(listing("where ", lines, ".")))

    def say(self, words: Sentence) -> None:
        if self.rows:
            self.close()
        self.add(Paragraph(words))
        self.last_rows = []

    def start_section(self, words: Sentence) -> None:
        self.close()
        self._title = None if Title(words) == self._section else Title(words)
