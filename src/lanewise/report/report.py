"""What `explain` returns."""

import html
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lanewise.ir import sizes
from lanewise.ir.loops import Driver
from lanewise.ir.plan import HostCall, Launch
from lanewise.report.drawing import Step, draw
from lanewise.runtime import Executable, KernelReport

_MOST_LINES = 40
_MOST_PICTURES = 8


class Times(NamedTuple):
    """The seconds that one call takes without `jit` and with it."""

    plain: float
    jitted: float

    def __repr__(self) -> str:
        gain = _rounded(self.plain / self.jitted)
        return f"{_seconds(self.jitted)} with jit and {_seconds(self.plain)} without: {gain:g}x"


class Report:
    """What `explain` returns. Print it, or let a notebook draw it."""

    def __init__(
        self,
        title: str,
        executables: Sequence[Executable],
        fallbacks: Sequence[str],
        replayed: bool,
        note: str,
        timer: Callable[[], Times] | None = None,
    ) -> None:
        self.title = title
        self.executables = list(executables)
        """The compiled programs, in the order that they ran."""
        self.kernels: list[KernelReport] = [kernel for executable in executables for kernel in executable.kernels]
        """The kernels in the order that they ran, each with its `llvm` and `asm`."""
        self.fallbacks = list(fallbacks)
        """One for each operation left to NumPy, with its file, line and reason."""
        self.replayed = replayed
        """Whether later calls skip Python."""
        self.note = note
        """The verdict on later calls."""
        self._timer = timer

    def time(self) -> Times:
        """Times the function with `jit` and without. The calls work on copies, as that of `explain` does."""
        if self._timer is None:
            raise TypeError("only a jitted function's call on NumPy's arrays can be timed beside NumPy")
        return self._timer()

    @property
    def summary(self) -> str:
        return f"{_count(len(self.kernels), 'kernel')}, {_count(len(self.fallbacks), 'fallback')}"

    @property
    def steps(self) -> list[list[Step]]:
        """The kernels and the calls of NumPy in each program."""
        numbers = itertools.count(1)
        return [[_step(step, numbers) for step in executable.plan.steps] for executable in self.executables]

    def _repr_html_(self) -> str:
        pictures = map(draw, self.executables[:_MOST_PICTURES], self.steps)
        return f"<div><pre>{html.escape(repr(self))}</pre>{''.join(pictures)}</div>"

    def __repr__(self) -> str:
        lines = [self.note, f"{self.title}: {self.summary}"]
        if self.fallbacks:
            lines += ["Left to NumPy:", *_section([text + _times(n) for text, n in Counter(self.fallbacks).items()])]
            lines += ["Compiled:"] if self.executables else []
        alike: dict[tuple[str, str], list[Step]] = {}
        for step in itertools.chain(*self.steps):
            alike.setdefault((step.heading.partition("(")[2], step.content), []).append(step)
        lines += _section([f"{step.heading}: {step.content}{_times(1 + len(more))}" for step, *more in alike.values()])
        return "\n".join(lines)


def _times(count: int) -> str:
    return f" ({count} times)" if count > 1 else ""


def _rounded(number: float) -> float:
    """To three digits. The format `.3g` would write 999.9 as 1e+03."""
    return float(f"{number:.3g}")


def _seconds(seconds: float) -> str:
    """In ASCII: Windows writes to a pipe in the user's code page, which may have no micro sign."""
    seconds = _rounded(seconds)
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:g} {unit}"


def _step(step: Launch | HostCall, numbers: Iterator[int]) -> Step:
    if isinstance(step, HostCall):
        return Step("NumPy", step.function.name, step.reads, step.writes, is_kernel=False)
    is_known = not isinstance(step.kernel, Driver) and not sizes.names(step.traffic)  # a loop's rounds are not counted
    traffic = f" ({_bytes(step.traffic)})" if is_known else ""
    content = ", ".join(step.operators) or "copy"
    return Step(f"kernel {next(numbers)}{traffic}", content, step.reads, step.writes, is_kernel=True)


def _section(lines: list[str]) -> list[str]:
    more = [f"... and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return [f"  {line}" for line in lines[:_MOST_LINES] + more]


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def _bytes(size: sizes.Size) -> str:
    count = int(_rounded(sizes.estimate(size)))
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
