"""A NumPy function in place of a model: `FILE.py:FUNCTION`, with inputs such as `x:h,w,3:uint8`."""

import contextlib
import dataclasses
import importlib.machinery
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer

from lanewise.graph import ExportError, Graph, Runtime, Value
from lanewise.graph.recipe import Input
from lanewise.graph.tracing.results import Place, with_parts
from lanewise.ir import Precision, sizes
from lanewise.jitted.jit import Jitted, signature_of

_SUBJECT = re.compile(r"(.+\.py)(?::([^:/\\]*))?", re.IGNORECASE)
_DECLARATION = re.compile(r"(\w+):([^:=/\\]*):(\w+)")
_EXAMPLE = "NAME:SHAPE:DTYPE, as in x:h,w,3:uint8"


def is_function(subject: str) -> bool:
    return _SUBJECT.fullmatch(subject) is not None


def declarations(options: Sequence[str], takes_files: bool) -> tuple[dict[str, Input], list[str]]:
    """The inputs that these options declare, and the other options, which name files."""
    declared, files = {}, []
    for option in options:
        if (found := _DECLARATION.fullmatch(option)) is None:
            if not takes_files or not ("=" in option or option.lower().endswith(".npz")):
                raise typer.BadParameter(f"{option!r} is not {_EXAMPLE}", param_hint="--input")
            files.append(option)
            continue
        name, shape, dtype = found.groups()
        words = [word.strip() for word in shape.removesuffix(",").split(",")] if shape else []
        if name in declared:
            raise typer.BadParameter(f"input {name!r} is given twice", param_hint="--input")
        if not all(word.isdecimal() or word.isidentifier() for word in words):
            raise typer.BadParameter(f"each size in {option!r} must be a number or a name", param_hint="--input")
        try:
            declared[name] = Input(np.dtype(dtype), tuple(int(n) if n.isdecimal() else sizes.named(n) for n in words))
        except TypeError:
            raise typer.BadParameter(f"{dtype!r} is not a NumPy dtype", param_hint="--input") from None
    return declared, files


@dataclasses.dataclass(frozen=True)
class Function:
    """The user's function, under `jit`."""

    path: Path
    name: str
    jitted: Jitted[..., Any]

    def bound(self, inputs: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The inputs as arguments, by name. A lone input that has no parameter's name is the first argument."""
        signature = signature_of(self.jitted)
        try:
            is_by_name = len(inputs) != 1 or inputs.keys() <= signature.parameters.keys()
            bound = signature.bind(**inputs) if is_by_name else signature.bind(*inputs.values())
        except TypeError as error:
            message = f"{self.name}({', '.join(signature.parameters)}): {error}; give each input as {_EXAMPLE}"
            raise typer.BadParameter(message, param_hint="--input") from None
        return bound.args, bound.kwargs

    def compiled(self, declared: Mapping[str, Input], precision: Precision) -> Runtime:
        """The function as a graph. Its outputs are the results, and then the inputs that it writes to."""
        if not declared:
            raise typer.BadParameter(f"give each input of {self.name} as {_EXAMPLE}", param_hint="--input")
        graph = Graph()
        values = {name: graph.input(name, each.shape, each.dtype) for name, each in declared.items()}  # type: ignore[arg-type]
        args, kwargs = self.bound(values)
        with located(self.path):
            result = self.jitted(*args, **kwargs)
        outputs: dict[str, Value] = {}

        def add(place: Place, part: object) -> None:
            if isinstance(part, Value):
                name = "_".join(map(str, place if place and isinstance(place[0], str) else ("result", *place)))
                outputs[_unused(name, outputs)] = part

        with_parts(add, result, frozenset())
        for name, value in values.items():
            if value.key != name and not any(value.node is each.node for each in outputs.values()):
                outputs[_unused(name, outputs)] = value
        if not outputs:
            raise ValueError(f"{self.name} returns no array or number, and writes to no input")
        for name, value in outputs.items():
            graph.output(name, value)
        return graph.compile(precision)


def _unused(name: str, taken: Mapping[str, object]) -> str:
    return name if name and name not in taken else _unused(f"{name}_", taken)


@contextlib.contextmanager
def imported(subject: str, precision: Precision) -> Iterator[Function]:
    """The function that `FILE.py:FUNCTION` names. The file runs as a module, and can import its neighbours."""
    file, name = _SUBJECT.fullmatch(subject).groups()  # type: ignore[union-attr]
    if not name:
        raise typer.BadParameter(f"name the function too, as in {file}:normalise")
    path = Path(file).expanduser().absolute()
    path.stat()
    loader = importlib.machinery.SourceFileLoader("_" * (path.stem in sys.modules) + path.stem, str(path))
    specification = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert specification is not None
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    sys.path.insert(0, str(path.parent))
    try:
        with located(path):
            loader.exec_module(module)
        function: Any = module
        for part in name.split("."):
            function = getattr(function, part, None)
        if not callable(function):
            raise ValueError(f"{file} has no function named {name!r}")
        yield Function(
            path, name, Jitted(function.__wrapped__ if isinstance(function, Jitted) else function, precision)
        )
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(specification.name, None)


@contextlib.contextmanager
def located(path: Path) -> Iterator[None]:
    """Turns whatever the user's code raises into a `RuntimeError`, with its innermost line in the file's folder."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [
            each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).parent == path.parent
        ]
        has_line = not frames or str(error).startswith(str(path.parent))
        line = "" if has_line else f"{frames[-1].filename}:{frames[-1].lineno}: "
        kind = "" if isinstance(error, ExportError) else f"{type(error).__name__}: "
        raise RuntimeError("\n".join([f"{line}{kind}{error}", *getattr(error, "__notes__", ())])) from error
