"""Where the time of one run goes."""

from typing import NamedTuple

from lanewise.ir.plan import Launch
from lanewise.runtime import Timing


class StepProfile(NamedTuple):
    """One kernel, or one call of NumPy."""

    operators: tuple[str, ...]
    seconds: float
    bytes: int
    """How many were read and written. 0 for a step that NumPy runs, and for a loop, whose rounds are not counted."""
    is_kernel: bool

    @classmethod
    def of(cls, timing: Timing) -> "StepProfile":
        step = timing.step
        operators = step.operators if isinstance(step, Launch) else (step.function.name,)
        return cls(operators, timing.seconds, timing.traffic, isinstance(step, Launch))

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes / self.seconds / 1e9 if self.seconds else 0.0


class Profile(tuple[StepProfile, ...]):
    """The steps in the order that they ran. It prints as a table."""

    @property
    def kernels(self) -> list[StepProfile]:
        return [step for step in self if step.is_kernel]

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self)

    def __repr__(self) -> str:
        lines = [f"{'step':>5}  {'time (us)':>10}  {'GB/s':>7}  operators"]
        for number, step in enumerate(self):
            speed = f"{step.gigabytes_per_second:.1f}" if step.bytes else "" if step.is_kernel else "NumPy"
            lines.append(f"{number:>5}  {step.seconds * 1e6:>10.1f}  {speed:>7}  {', '.join(step.operators)}")
        return "\n".join([*lines, f"{'total':>5}  {self.seconds * 1e6:>10.1f}"])
