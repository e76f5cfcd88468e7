"""The scripts in derivations/ run, hold, fit the page, and match their Markdown."""

import math
import re
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "derivations"
BUILD = runpy.run_path(str(FOLDER / "build.py"))
run = cache(BUILD["run"])


def entry_of(script, request):
    return run(script) or run(script, request.getfixturevalue("shared") / "data")


@pytest.mark.parametrize("script", BUILD["SCRIPTS"], ids=lambda script: script.stem)
def test_each_derivation_holds_and_its_markdown_is_current(script, request):
    entry = entry_of(script, request)
    assert entry.derivation.failures() == []
    written = script.with_suffix(".md").read_text(encoding="utf-8")
    assert written == entry.markdown(), "Run derivations/build.py."


def test_no_line_runs_off_the_page(tex, request, tmp_path):
    log = BUILD["write_pdf"]([entry_of(script, request) for script in BUILD["SCRIPTS"]], tmp_path / "all.pdf")
    assert max(map(float, re.findall(r"Overfull \\hbox \(([\d.]+)pt", log)), default=0) <= 10


def test_the_paris_births(tex, tmp_path):
    script = [sys.executable, FOLDER / "paris_births.py"]
    out = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Beta(251528, 241946)" in out
    assert f"{-math.log(251_527 + 241_945 + 1):.4f}" in out
    latex = ["pdflatex", "-no-shell-escape", "-interaction=batchmode", "paris_births.tex"]
    subprocess.run(latex, cwd=tmp_path, capture_output=True, check=True)
