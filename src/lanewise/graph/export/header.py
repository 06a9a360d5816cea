"""The C header of an exported graph. A user's names reach it only as identifiers that are made from them."""

import re
from collections.abc import Iterable

from lanewise.graph.export.interface import Interface, Status
from lanewise.graph.regions.words import Words
from lanewise.ir import DType, Shape, dtypes

_MEANINGS = {
    Status.OK: "",
    Status.BAD_SIZES: "the sizes do not fit the graph; nothing was written",
    Status.BAD_MEMORY: "a pointer is null, or the workspace is too small; nothing was written",
    Status.BAD_DATA: "an input's values are refused, such as an index out of range; the outputs mean nothing",
}
_SYSTEM_MACROS = {"F_OK", "S_OK"}
"""<unistd.h> and <windows.h> define these as 0, which is their value for an export named `f` or `s` too."""
_TEMPLATE = """\
/* {name}: a graph compiled by Lanewise for {target}. Link with {name}.o, which needs no library.
 *
{description}
 *
 * Arrays are dense, in C order, and no output may overlap another array. A complex element is its real part, then its
 * imaginary part. The functions keep no state and run on the caller's thread, so threads may call them at once, each
 * with a workspace of its own.
 */
#ifndef LANEWISE_{name}_H
#define LANEWISE_{name}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

enum {name}_status {{
{statuses}
}};

/* The bytes of workspace that these sizes need, at any alignment, or -1 if they do not fit. */
int64_t {functions[0]}({size_arguments});

/* Stores the shape of each output whose pointer is not null. Returns a status. */
int {functions[1]}({shape_arguments});

/* Computes the outputs. Returns a status. */
int {functions[2]}({run_arguments});

#ifdef __cplusplus
}}
#endif

#endif
"""


def render(interface: Interface, target: str) -> str:
    size_names = _identifiers("size", interface.sizes)
    inputs, outputs = _identifiers("in", interface.inputs), _identifiers("out", interface.outputs)
    words = Words({name: _short(identifier) for name, identifier in size_names.items()})

    def listed(identifier: str, dtype: DType, shape: Shape) -> str:
        return f"  {identifier}: {dtype}[{', '.join(map(words.size, shape))}]"

    lines = [listed(inputs[name], each.dtype, each.shape or ()) for name, each in interface.inputs.items()]
    for (name, node), shape in zip(
        interface.outputs.items(), interface.shapes(interface.outputs.values()), strict=True
    ):
        lines.append(listed(outputs[name], node.dtype, shape))
    lines += _conditions(interface, words)
    description = [f" * {line}".rstrip() for line in lines]

    size_arguments = [f"int64_t {identifier}" for identifier in size_names.values()]
    arrays = [f"const {_c_type(each.dtype)} *{inputs[name]}" for name, each in interface.inputs.items()]
    arrays += [f"{_c_type(node.dtype)} *{outputs[name]}" for name, node in interface.outputs.items()]
    return _TEMPLATE.format(
        name=interface.name,
        target=target,
        functions=interface.functions,
        description="\n".join(description),
        statuses="\n".join(_status(interface.name, status) for status in Status).removesuffix(","),
        size_arguments=_listed(size_arguments),
        shape_arguments=_listed([*size_arguments, *(f"int64_t *{output}_shape" for output in outputs.values())]),
        run_arguments=_listed([*size_arguments, *arrays, "void *workspace", "int64_t workspace_size"]),
    )


def _conditions(interface: Interface, words: Words) -> list[str]:
    """The lines of the comment that say which sizes are accepted, and at which the listed shapes hold."""
    lines, asking = [], f"NumPy's shapes, which {interface.functions[1]} gives."
    if conditions := interface.fitting.lines(words):
        title = "The sizes must satisfy:" if interface.is_complete else "The sizes are accepted where:"
        lines += ["", title, *(f"  {text}" for text in conditions)]
    if not interface.is_complete:
        lines.append(f"The others have too many cases to hold all. {interface.functions[0]} tells which are accepted.")
    if not interface.usual.is_whole:
        lines += ["", f"Those are the usual shapes. At some sizes the outputs have others: {asking}"]
    elif conditions := interface.usual.lines(words):
        lines += ["", "The outputs have those shapes where:", *(f"  {text}" for text in conditions)]
        lines.append(f"At other sizes they have {asking}")
    return lines


def _short(identifier: str) -> str:
    """A size's identifier without its prefix, for the comment, unless it would then look like a number."""
    name = identifier.removeprefix("size_")
    return identifier if name[0].isdigit() else name


def _identifiers(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """A distinct C identifier for each name. The prefix avoids keywords, macros and other kinds of argument."""
    found: dict[str, str] = {}
    for name in names:
        identifier = "_".join([prefix, *re.findall("[A-Za-z0-9]+", name)])
        while identifier in (prefix, "size_t", *found.values()):
            identifier += f"_{len(found)}"
        found[name] = identifier
    return found


def _c_type(dtype: DType) -> str:
    """The C type of an array's elements: of their parts if complex, and `uint16_t` for 16-bit floats, which C lacks."""
    dtype = dtypes.part_of(dtype)
    if dtype.kind in "iu":
        return f"{dtype}_t"
    return {dtypes.BOOL: "uint8_t", dtypes.FLOAT32: "float", dtypes.FLOAT64: "double"}.get(dtype, "uint16_t")


def _status(name: str, status: Status) -> str:
    meaning = f"    /* {_MEANINGS[status]} */\n" if status else ""
    constant = f"{name.upper()}_{status.name}"
    text = f"{meaning}    {constant} = {status.value},"
    return f"#ifndef {constant}\n{text}\n#endif" if constant in _SYSTEM_MACROS else text


def _listed(arguments: list[str]) -> str:
    return ",".join(f"\n    {argument}" for argument in arguments) or "void"
