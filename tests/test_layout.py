"""Imports run one way, those inside functions and for typing included."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import mtum

ROOT = Path(mtum.__file__).parent
LAYERS = [
    {"arrays", "compiled", "docstrings", "progress", "typing", "versioned"},
    {"inputs"},
    {"files"},
    {"metrics"},
    {"nuisance", "explaining"},
    {"estimator"},
    {"base"},
    {"trees"},
    {"learners"},
    {"balance", "unit_selection", "design", "datasets"},
    {"policy"},
    {"plots"},
    {"study"},
    {"course"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in ROOT.rglob("*.py")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


GRAPH = {name: set(imports(path)) for name, path in MODULES.items() if name != "mtum"}


def test_a_folder_imports_only_from_the_layers_before_it():
    def folder(module):
        return (module.split(".") + ["the whole package"])[1]

    faults = [
        f"{name} imports {target}"
        for name, targets in GRAPH.items()
        for target in targets & set(MODULES)
        if folder(target) != folder(name)
        and RANK.get(folder(target), len(LAYERS)) >= max(RANK[folder(name)], 1)
    ]
    assert not faults


def test_no_modules_import_each_other():
    inside = {name: (targets & set(GRAPH)) - {name} for name, targets in GRAPH.items()}
    assert set(TopologicalSorter(inside).static_order()) == set(GRAPH)


def test_only_plots_imports_matplotlib():
    drawing = {name for name, targets in GRAPH.items() if any("matplotlib" in t for t in targets)}
    assert drawing and all(name.startswith("mtum.plots") for name in drawing)
