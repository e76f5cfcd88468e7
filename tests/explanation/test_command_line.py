"""The `symbayes` command."""

import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from symbayes.cli import main

POISSON = ["derive", "x ~ Poisson(rate=theta)", "theta ~ Gamma(shape=a, rate=b)"]
NORMAL = ["derive", "x ~ Normal(mean=m, sd=1)", "m ~ Flat()"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return call


@pytest.mark.parametrize(
    "options",
    [
        ["--set", "a=2", "--set", "b=1", "--data", "2,0,3,1"],
        ["--set", "a=2, b=1", "--data", "[2, 0, 3, 1]"],
        ["--set", "a = 4/2 b=1.0", "--data", "x=2 0", "--data", "x=3;1"],
    ],
)
def test_values_however_they_are_typed(run, options):
    status, out, err = run(*POISSON, *options, "--verify")
    assert (status, err) == (0, "")
    assert out.endswith("Gamma(shape = 8, rate = 5)\n")


def test_negative_data_and_standard_input(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\ufeff-1\r\n-5\r\n"))
    for data in ("-1,-5", "-"):
        assert run(*NORMAL, "--data", data)[1].endswith("Normal(-3, 1/2)\n")


def test_several_questions_and_a_file(run):
    out = run(
        *POISSON, "--set", "a=2,b=1", "--data", "2,0,3,1", "--show", "predictive,evidence", "-o", "a.tex"
    )[1]
    assert "NegativeBinomial(successes = 8, p = 5/6)" in out
    assert "84/78125" in out
    assert Path("a.tex").read_text().startswith(r"\documentclass")


def test_jeffreys(run):
    assert "Beta(1/2, 1/2)" in run("jeffreys", "x ~ Bernoulli(p=p)", "p")[1]
    assert (
        "Beta(1/2, 1/2)" in run("jeffreys", "x ~ Density(p^x (1-p)^(1-x), 0, 1, discrete=True)", "p=0,1")[1]
    )


@pytest.mark.parametrize("command", ["derive", "jeffreys"])
def test_the_examples_in_the_help_run(run, command):
    examples = re.findall(r"(?m)^  symbayes (.*)", run(command, "--help")[1].replace("\\\n", ""))
    assert len(examples) > 1
    assert [run(*shlex.split(example))[0] for example in examples] == [0] * len(examples)


def test_version(run):
    assert re.fullmatch(r"symbayes \d+\.\d+\.\d+\n", run("--version")[1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "required"),
        (["derive", "x ~ Poison(rate=r)", "r ~ Flat()"], "Did you mean Poisson"),
        (["derive", "x ~ Poisson(rate=__import__('os'))", "r ~ Flat()"], ""),
        ([*POISSON, "--data", "1,two"], "two is not a number"),
        ([*POISSON, "--data", "1,,2"], "numbers"),
        ([*POISSON, "--data", "1,-2"], "-2"),
        ([*POISSON, "--set", "a"], "--set a=2"),
        ([*POISSON, "--set", "a=-1"], "a"),
        ([*POISSON, "--show", "posterier"], "Did you mean posterior"),
        ([*POISSON, "-o", "a.doc"], ".tex"),
        ([*POISSON, "-o", "no/such/a.tex"], "No such file"),
        ([*NORMAL, "--show", "evidence"], "improper"),
    ],
)
def test_an_error_is_one_line(run, arguments, cause):
    status, out, err = run(*arguments)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


def test_an_ascii_terminal_and_a_closed_pipe():
    command = [sys.executable, "-m", "symbayes", "derive", "x ~ Poisson(rate=θ)", "θ ~ Flat()"]
    settings = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}, "stderr": subprocess.PIPE}
    done = subprocess.run(command, stdout=subprocess.PIPE, **settings)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"Gamma(" in done.stdout
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(command, stdout=writer, **settings).stderr == b""
    os.close(writer)


def test_the_examples_in_the_manual_run(run):
    page = (Path(__file__).resolve().parents[2] / "docs" / "command-line.md").read_text()
    examples = re.findall(r"(?m)^symbayes (.*)", page)
    assert [run(*shlex.split(example))[0] for example in examples] == [0] * 4
