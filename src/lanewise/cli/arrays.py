"""The arrays that the command reads, makes up and writes. Nothing here loads a pickle."""

import tokenize
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import typer

from lanewise.graph.files import replacing
from lanewise.graph.recipe import Input
from lanewise.ir import Array, dtypes, sizes

DEFAULT_SIZE = 32


def is_archive(path: str | Path) -> bool:
    return str(path).lower().endswith(".npz")


def sources(options: Sequence[str], names: Collection[str]) -> list[tuple[str | None, Path]]:
    """The name and the path of each `NAME=FILE.npy`, or None and the path of each `FILE.npz`.

    A name and a path may both contain "=".
    """
    found: list[tuple[str | None, Path]] = []
    for option in options:
        name = max((name for name in names if option.startswith(f"{name}=")), key=len, default=None)
        if name is None and is_archive(option):
            found.append((None, Path(option).expanduser()))
            continue
        name = name or option.partition("=")[0]
        if not name or not option[len(name) + 1 :]:
            raise typer.BadParameter(f"{option!r} is not NAME=FILE.npy or FILE.npz", param_hint="--input")
        found.append((name, Path(option[len(name) + 1 :]).expanduser()))
    return found


def read(options: Sequence[str], declared: Mapping[str, Input]) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for given, path in sources(options, declared):
        try:
            found = _read_archive(path) if given is None else {given: _read_array(path)}
        except (ValueError, EOFError, SyntaxError, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
            kind = ".npz" if given is None else ".npy"
            raise ValueError(f"cannot read {path} as a {kind} file of numbers: {error}") from error
        for name, array in found.items():
            if name in arrays:
                raise typer.BadParameter(f"input {name!r} is given twice", param_hint="--input")
            # The format has no name for bfloat16, so NumPy saves it as two plain bytes.
            is_bfloat16 = name in declared and declared[name].dtype == dtypes.BFLOAT16 and array.dtype == "V2"
            arrays[name] = array.view(dtypes.BFLOAT16) if is_bfloat16 else array
    return arrays


def _read_array(path: Path) -> Array:
    with path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _read_archive(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        return {
            member.removesuffix(".npy"): np.lib.format.read_array(archive.open(member), allow_pickle=False)
            for member in archive.namelist()
        }


def write(path: Path, arrays: Mapping[str, Array]) -> None:
    """Saves the arrays as `np.savez` does. Its keywords would clash with an output named "file"."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array.astype(np.float32) if array.dtype == dtypes.BFLOAT16 else array)


def completed(given: Mapping[str, Array], declared: Mapping[str, Input], options: Sequence[str]) -> dict[str, Array]:
    """The given inputs, with seeded floats in [0, 1), or zeros, for those that are missing.

    `options` are `NAME=NUMBER`, and set the named sizes.
    """
    named = {label: DEFAULT_SIZE for spec in declared.values() for label in spec.labels if label is not None}
    fixed: dict[str, int] = {}
    for name in given.keys() & declared.keys():
        fixed |= {label: size for label, size in zip(declared[name].labels, given[name].shape, strict=False) if label}
    for option in options:
        name, _, number = option.rpartition("=")
        if name not in named or not number.isdecimal():
            listed = ", ".join(map(repr, named)) or "none"
            raise typer.BadParameter(f"{option!r} is not NAME=NUMBER; the names are {listed}", param_hint="--size")
        if fixed.setdefault(name, int(number)) != int(number):
            raise typer.BadParameter(
                f"{name!r} is already {fixed[name]}, so it cannot be {number}", param_hint="--size"
            )
    named |= fixed

    arrays, random = dict(given), np.random.default_rng(0)
    for name, spec in declared.items():
        if name not in arrays and spec.default is None:
            if spec.shape is None:
                raise ValueError(f"input {name!r} has no declared shape, so it must be given with --input")
            shape = [sizes.evaluate(size, named) for size in spec.shape]
            arrays[name] = (random.random(shape) if dtypes.is_float(spec.dtype) else np.zeros(shape)).astype(spec.dtype)
    return arrays
