"""What `explain` returns."""

from collections import Counter
from collections.abc import Sequence

from lanewise.ir import sizes
from lanewise.ir.plan import HostCall, Launch
from lanewise.runtime import Executable, KernelReport

_MOST_LINES = 40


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

    def __repr__(self) -> str:
        steps = [step for executable in self.executables for step in executable.plan.steps]
        lines = [f"{self.title}: {self.summary}"]
        lines += _section([f"{heading}: {content}" for heading, content in label_steps(steps)])
        if self.fallbacks:
            repeats = Counter(self.fallbacks).items()
            lines += ["Left to NumPy:", *_section([text if n == 1 else f"{text} ({n} times)" for text, n in repeats])]
        return "\n".join([*lines, self.note])


def label_steps(steps: Sequence[Launch | HostCall]) -> list[tuple[str, str]]:
    """A heading for each step, and what it does."""
    labels, kernels = [], 0
    for step in steps:
        if isinstance(step, HostCall):
            labels.append(("NumPy", step.function.name))
            continue
        kernels += 1
        traffic = f" ({_bytes(step.traffic)})" if not sizes.names(step.traffic) else ""
        labels.append((f"kernel {kernels}{traffic}", ", ".join(step.operators) or "copy"))
    return labels


def _section(lines: list[str]) -> list[str]:
    more = [f"... and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return [f"  {line}" for line in lines[:_MOST_LINES] + more]


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def _bytes(size: sizes.Size) -> str:
    count = sizes.estimate(size)
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
