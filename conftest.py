"""Set-up shared by the tests and the doctests."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import settings

import symbayes as sb

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("SYMBAYES_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, sp=sp, sb=sb)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference values and data sets, which is kept beside the checkout."""
    folder = Path(__file__).resolve().parent.parent / "shared"
    _require(folder.is_dir(), "the reference data in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def tex():
    _require(shutil.which("pdflatex"), "pdflatex is not on the path")
