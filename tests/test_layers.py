"""Imports point one way: down the table of layers in docs/architecture.md."""

import ast
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
TABLE = (
    (ROOT / "docs" / "architecture.md")
    .read_text(encoding="utf-8")
    .partition("## Layers")[2]
    .partition("\n## ")[0]
)
ROWS = [
    re.findall(r"`(\w+)(?:/|\.py)`", line.split("|")[1])
    for line in TABLE.splitlines()
    if line.startswith("| `")
]
DEPTH = {name: depth for depth, names in enumerate(ROWS) for name in names}
SOURCES = [
    path
    for path in sorted((ROOT / "symbayes").rglob("*.py"))
    if path.parent.name != "symbayes" or path.stem[0] != "_"
]


def layer_of(path):
    return path.relative_to(ROOT / "symbayes").parts[0].removesuffix(".py")


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("symbayes."):
            yield node.module.split(".")[1]


def test_every_module_is_in_a_layer():
    assert set(map(layer_of, SOURCES)) == set(DEPTH)


def test_imports_point_down():
    upward = [
        (str(path.relative_to(ROOT)), other)
        for path in SOURCES
        for other in imported_layers(path)
        if other != layer_of(path) and DEPTH[other] <= DEPTH[layer_of(path)]
    ]
    assert upward == []


def test_deriving_loads_no_optional_library():
    job = (
        'import sys, symbayes as sb; sb.Model("x ~ Poisson(rate=r)", "r ~ Flat()").posterior(); '
        "print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", job], capture_output=True, text=True, check=True
    ).stdout.split()
    assert set(loaded).isdisjoint({"scipy", "pandas", "polars", "dask", "matplotlib", "hypothesis"})
