"""Draws a plan as SVG: arrays and kernels in rows, with the data flowing down."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.runtime import Executable

_MOST_STEPS = 40
_COLUMNS = 44
_CHARACTER, _LINE, _PADDING, _GAP, _ROW_GAP = 7.3, 16, 8, 18, 36
_ARRAY, _KERNEL, _HOST = "#e5e7eb", "#bfdbfe", "#fed7aa"


class Step(NamedTuple):
    """One kernel or call of NumPy, as a report shows it. `reads` and `writes` name buffers."""

    heading: str
    content: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    is_kernel: bool


@dataclass(eq=False)
class _Box:
    lines: list[str]
    colour: str
    sources: list["_Box"] = field(default_factory=list)
    row: int = 0
    x: float = 0
    """The position of its middle."""
    y: float = 0

    @property
    def width(self) -> float:
        return max(map(len, self.lines)) * _CHARACTER + 2 * _PADDING

    @property
    def height(self) -> float:
        return len(self.lines) * _LINE + _PADDING


def draw(executable: Executable, steps: Sequence[Step]) -> str:
    """The picture of one program's steps."""
    boxes = _boxes(executable, steps[:_MOST_STEPS])
    width, height = _arrange(boxes)
    shapes = [*(_edge(source, box) for box in boxes for source in box.sources), *(s for b in boxes for s in _shapes(b))]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" width="{width:.0f}" '
        f'style="display:block;max-width:100%" font-family="monospace" font-size="12">{"".join(shapes)}</svg>'
    )


def _boxes(executable: Executable, steps: Sequence[Step]) -> list[_Box]:
    program = executable.program
    arrays = {
        f"{role}{position}": [f"{role} {position}", f"{node.dtype}{list(node.shape)}"]
        for role, nodes in (("input", program.inputs), ("output", program.outputs))
        for position, node in enumerate(nodes)
    }
    boxes: list[_Box] = []
    writers: dict[str, list[_Box]] = {}
    inputs: dict[str, _Box] = {}
    for step in steps:
        lines = [step.heading, *textwrap.wrap(step.content, _COLUMNS, max_lines=8, placeholder=" ...")]
        box = _Box(lines, _KERNEL if step.is_kernel else _HOST)
        box.sources = list(dict.fromkeys(writer for name in step.reads for writer in writers.get(name, ())))
        box.row = 1 + max((source.row for source in box.sources), default=0)
        for name in step.reads:
            if name.startswith("input") and name not in writers:
                box.sources.append(inputs.setdefault(name, _Box(arrays[name], _ARRAY, row=box.row - 1)))
                inputs[name].row = min(inputs[name].row, box.row - 1)
        for name in step.writes:
            writers.setdefault(name, []).append(box)
        boxes.append(box)
    results = [
        _Box(arrays[name], _ARRAY, sources, 1 + max(source.row for source in sources))
        for name, sources in writers.items()
        if name in arrays
    ]
    return [*boxes, *inputs.values(), *results]


def _arrange(boxes: list[_Box]) -> tuple[float, float]:
    """Centres each row, and gives the size of the whole."""
    rows = [[box for box in boxes if box.row == row] for row in sorted({box.row for box in boxes})]
    widths = [sum(box.width + _GAP for box in row) for row in rows]
    width, y = max(widths, default=0) + 2 * _ROW_GAP, float(_PADDING)
    for row, row_width in zip(rows, widths, strict=True):
        left = (width - row_width + _GAP) / 2
        for box in row:
            box.x, box.y = left + box.width / 2, y
            left += box.width + _GAP
        y += max(box.height for box in row) + _ROW_GAP
    return width, y


def _edge(source: _Box, target: _Box) -> str:
    """The line from one box to another. One that skips a row bows out to the side, to pass the boxes in between."""
    top, bottom = source.y + source.height, target.y
    bow = 0 if target.row == source.row + 1 else max(source.width, target.width) / 2 + _ROW_GAP
    middle = (top + bottom) / 2
    points = f"{source.x - bow:.0f} {middle:.0f} {target.x - bow:.0f} {middle:.0f} {target.x:.0f} {bottom:.0f}"
    return f'<path d="M{source.x:.0f} {top:.0f}C{points}" fill="none" stroke="#6b7280"/>'


def _shapes(box: _Box) -> Iterator[str]:
    yield (
        f'<rect x="{box.x - box.width / 2:.0f}" y="{box.y:.0f}" width="{box.width:.0f}" height="{box.height:.0f}" '
        f'rx="{12 if box.colour == _ARRAY else 3}" fill="{box.colour}" stroke="#6b7280"/>'
    )
    for number, line in enumerate(box.lines, 1):
        weight = "bold" if number == 1 else "normal"
        position = f'x="{box.x:.0f}" y="{box.y + number * _LINE:.0f}" text-anchor="middle"'
        yield f'<text {position} font-weight="{weight}" fill="#111827">{html.escape(line)}</text>'
