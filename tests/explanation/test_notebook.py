"""A real kernel shows our objects as mathematics, and our plots as pictures."""

import nbformat
from nbclient import NotebookClient

SETUP = """%matplotlib inline
import symbayes as sb
model = sb.Model("x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=2, rate=1)")"""
CELLS = {
    "model": ("text/latex", r"\text{Poisson}(\theta)"),
    "model.posterior()": ("text/latex", r"\theta \sim \text{Gamma}"),
    "model.conjugacy()": ("text/latex", r"\text{rate} &= n + 1"),
    "model.evidence()": ("text/latex", r"\Gamma"),
    "sb.explain(model.posterior)": ("text/markdown", "$$\n\\begin{aligned}"),
    "model.observe([2, 0, 3]).plot();": ("image/png", "iVBOR"),
}


def test_objects_render_in_a_notebook():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in (SETUP, *CELLS)])
    NotebookClient(notebook, timeout=120, kernel_name="python3").execute()
    for cell, (kind, expected) in zip(notebook.cells[1:], CELLS.values(), strict=True):
        assert expected in cell.outputs[-1].data[kind]
