"""Imports and includes run one way, as docs/internals/architecture.md draws them, and never in a circle."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# What each folder may use besides itself. The modules directly in the package are the "base".
_KERNELS = ["_samples", "_fourier", "_nulls", "_statistics", "_conditional", "_learners", "_drift"]
_LIGHTRNN = ["lightrnn", "lightrnn._text", "lightrnn._files", "lightrnn._training"]
_LIBRARY = ["base", "_tables", "kernels", *(f"kernels.{name}" for name in _KERNELS), *_LIGHTRNN]
PYTHON_LAYERS = {
    "base": [],
    "_tables": ["base"],
    "kernels": [],
    **{
        f"kernels.{name}": ["base", *(f"kernels.{lower}" for lower in _KERNELS[:level])]
        for level, name in enumerate(_KERNELS)
    },
    "lightrnn._text": ["base"],
    "lightrnn._files": ["base", "lightrnn", "lightrnn._text"],
    "lightrnn._training": ["base", *_LIGHTRNN],
    "lightrnn": ["base", *_LIGHTRNN],
    "public": _LIBRARY,
    "plots": ["public", *_LIBRARY],
    "integrations": ["public", *_LIBRARY],
    "cli": ["public", "plots", "integrations", *_LIBRARY],
}

_RUNTIME = ["common", "lightrnn/network", "lightrnn/runtime"]
_CPP_KERNELS = [f"kernels/{name}" for name in ("features", "statistics", "conditional", "learners", "drift")]
CPP_LAYERS = {
    "common": [],
    "assignment": ["common"],
    **{name: ["common", "kernels/features"] for name in _CPP_KERNELS},
    "lightrnn/network": ["common"],
    "lightrnn/runtime": _RUNTIME,
    "lightrnn/training": _RUNTIME,
    "bindings": [*_RUNTIME, "lightrnn/training", "assignment", *_CPP_KERNELS],
    "capi": [*_RUNTIME, "lightrnn/training"],
}


def python_sources():
    files = ROOT.glob("python/lightkern/**/*.py")
    names = {file: file.relative_to(ROOT / "python").with_suffix("").parts for file in files}
    return {
        ".".join(parts).removesuffix(".__init__"): file.read_text("utf-8") for file, parts in names.items()
    }


def import_graph(sources):
    """Each module's imports, those inside functions and for type checkers included."""
    graph = {}
    for module, source in sources.items():
        imported = set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                inner = [name for name in inner if name != "lightkern._core"]  # the extension's stubs
                imported |= {name if name in sources else node.module for name in inner}
        graph[module] = imported & set(sources)
    return graph


def python_layer(module):
    inner = module.removeprefix("lightkern.")
    special = {"lightkern": "public", "__main__": "cli"}
    folders = [name for name in PYTHON_LAYERS if f"{inner}.".startswith(f"{name}.")]
    return special.get(inner) or max(folders, key=len, default="base")


def include_graph():
    files = [file for file in ROOT.glob("cpp/**/*") if file.is_file()]
    return {
        file.relative_to(ROOT / "cpp").as_posix(): set(
            re.findall(r'#include "(.+/.+)"', file.read_text("utf-8"))
        )
        for file in files
    }


def cpp_layer(file):
    (layer,) = (name for name in CPP_LAYERS if file.startswith(f"{name}/"))
    return layer


def backward_arrows(graph, layer_of, layers):
    return [
        f"{user} uses {used}"
        for user in graph
        for used in graph[user]
        if layer_of(used) not in [layer_of(user), *layers[layer_of(user)]]
    ]


def private_members_touched(source):
    return [
        ast.unparse(node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and re.fullmatch(r"_[^_].*", node.attr)
        and ast.unparse(node.value) not in ("self", "cls")
    ]


def test_python_imports_run_one_way():
    graph = import_graph(python_sources())
    assert len(graph) > 100
    assert not backward_arrows(graph, python_layer, PYTHON_LAYERS)
    graphlib.TopologicalSorter(graph).prepare()


def test_cpp_includes_run_one_way():
    graph = include_graph()
    assert len(graph) > 100
    assert not backward_arrows(graph, cpp_layer, CPP_LAYERS)
    graphlib.TopologicalSorter(graph).prepare()


def test_only_the_bindings_include_pybind11():
    users = [file for file in ROOT.glob("cpp/**/*.?pp") if "<pybind11/" in file.read_text("utf-8")]
    assert {file.parent.name for file in users} == {"bindings"}


def test_the_outer_layers_touch_no_private_member():
    outer = ("cli", "integrations", "plots")
    sources = {name: text for name, text in python_sources().items() if python_layer(name) in outer}
    assert len(sources) > 15
    assert not {name: found for name, text in sources.items() if (found := private_members_touched(text))}


def test_the_checks_find_what_is_hidden():
    graph = import_graph(
        {
            "lightkern._arrays": "def later():\n    from lightkern.cli import _train",
            "lightkern.cli._train": "if TYPE_CHECKING:\n    import lightkern._arrays",
        }
    )
    assert backward_arrows(graph, python_layer, PYTHON_LAYERS) == [
        "lightkern._arrays uses lightkern.cli._train"
    ]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()
    assert private_members_touched("self._a, model._b, model.__class__") == ["model._b"]
