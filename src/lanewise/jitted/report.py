"""What `explain` returns."""

import html
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from lanewise.ir import sizes
from lanewise.ir.plan import HostCall, Launch
from lanewise.jitted.drawing import Step, draw
from lanewise.runtime import Executable, KernelReport

_MOST_LINES = 40
_MOST_PICTURES = 8


class Report:
    """It prints well, and draws itself in a notebook."""

    def __init__(
        self, title: str, executables: Sequence[Executable], fallbacks: Sequence[str], replayed: bool, note: str
    ) -> None:
        self.title = title
        self.executables = list(executables)
        """In the order run. Python runs between one and the next."""
        self.kernels: list[KernelReport] = [kernel for executable in executables for kernel in executable.kernels]
        """One for each launch, with its `llvm` and `asm`."""
        self.fallbacks = list(fallbacks)
        """One for each operation left to NumPy, with its file, line and reason."""
        self.replayed = replayed
        """Whether later calls skip Python."""
        self.note = note

    @property
    def summary(self) -> str:
        return f"{_count(len(self.kernels), 'kernel')}, {_count(len(self.fallbacks), 'fallback')}"

    @property
    def steps(self) -> list[list[Step]]:
        """For each program."""
        numbers = itertools.count(1)
        return [[_step(step, numbers) for step in executable.plan.steps] for executable in self.executables]

    def _repr_html_(self) -> str:
        pictures = map(draw, self.executables[:_MOST_PICTURES], self.steps)
        return f"<div><pre>{html.escape(repr(self))}</pre>{''.join(pictures)}</div>"

    def __repr__(self) -> str:
        lines = [f"{self.title}: {self.summary}"]
        lines += _section([f"{step.heading}: {step.content}" for steps in self.steps for step in steps])
        if self.fallbacks:
            repeats = Counter(self.fallbacks).items()
            lines += ["Left to NumPy:", *_section([text if n == 1 else f"{text} ({n} times)" for text, n in repeats])]
        return "\n".join([*lines, self.note])


def _step(step: Launch | HostCall, numbers: Iterator[int]) -> Step:
    if isinstance(step, HostCall):
        return Step("NumPy", step.function.name, step.reads, step.writes, is_kernel=False)
    traffic = "" if sizes.names(step.traffic) else f" ({_bytes(step.traffic)})"
    content = ", ".join(step.operators) or "copy"
    return Step(f"kernel {next(numbers)}{traffic}", content, step.reads, step.writes, is_kernel=True)


def _section(lines: list[str]) -> list[str]:
    more = [f"... and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return [f"  {line}" for line in lines[:_MOST_LINES] + more]


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def _bytes(size: sizes.Size) -> str:
    count = sizes.estimate(size)
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
