"""Every example in the README and the manual runs, and prints what the page says."""

import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb
from symbayes.distributions import family_constructors
from symbayes.integration import family

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "pycon")], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A family that a page defines must not be recognised in the tests that follow.
    monkeypatch.setattr("symbayes.integration.family._REGISTER", dict(family._REGISTER))
    monkeypatch.setattr("symbayes.distributions.family._CONSTRUCTORS", family_constructors())
    names = {"np": np, "sp": sp, "sb": sb, "__name__": "__main__"}
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), names, page.name, str(page), 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text(encoding="utf-8")))
    assert listed == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("name", sb.__all__)
def test_every_public_name_has_a_doctest(name):
    assert ">>>" in getattr(sb, name).__doc__


def test_the_table_of_families_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "families.py"))["page"]
    assert (ROOT / "docs" / "families.md").read_text(encoding="utf-8") == page()


def test_a_family_added_from_outside_is_recognised_in_posteriors(tmp_path):
    examples = doctest.DocTestParser().get_examples(blocks(ROOT / "docs" / "architecture.md", "pycon")[0])
    definition = "".join(example.source for example in examples)
    (tmp_path / "nakagami.py").write_text(
        f"import sympy as sp\nimport symbayes as sb\n{definition}", encoding="utf-8"
    )
    job = (
        "import nakagami, symbayes as sb; "
        'p = sb.Model("x ~ Normal(mean=0, sd=1/s)", "s ~ Density(1/s, 0, oo)")'
        ".observe([1, 3, 2]).posterior(); "
        "print(p.family, p.pdf(0.4), p.cdf(0.4))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", job], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    name, *values = printed.stdout.split()
    expected = stats.nakagami(1.5, scale=(3 / 14) ** 0.5)  # s^2 exp(-7 s^2)
    assert (name, list(map(float, values))) == (
        "Nakagami",
        pytest.approx([expected.pdf(0.4), expected.cdf(0.4)]),
    )
