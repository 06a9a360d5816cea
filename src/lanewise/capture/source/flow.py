"""The control-flow graph of a function as its author saw it: without clean-up code or the compiler's copies."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Iterable
from types import CodeType

from lanewise.capture.source.graph import Step, decode

# Runs of steps, by how their names start, and the one step that stands for each. Compiling puts the rest back.
_IDIOMS = {
    "COPY LOAD_SPECIAL SWAP SWAP LOAD_SPECIAL CALL": "WITH",
    "BEFORE_WITH": "WITH",
    "SWAP COPY COMPARE_OP BRANCH": "CHAIN",  # `a < b`, within `a < b < c`
    "COPY LOAD_CONST COMPARE_OP BRANCH": "NOP",  # a short cut for `all(...)` and its like
    "LOAD_CONST LOAD_CONST LOAD_CONST CALL POP_TOP": "NOP",  # `__exit__(None, None, None)`
    "LOAD_CONST LOAD_CONST LOAD_CONST CALL RETURN_VALUE": "RETURN_VALUE",
    "POP_EXCEPT LOAD_CONST STORE DELETE": "NOP",
    "IMPORT_FROM SWAP POP_TOP": "NOP",
    "END_FOR POP_TOP" if sys.version_info[:2] == (3, 13) else "END_FOR": "NOP",
    "LOAD_CONST RETURN_VALUE": "RETURN_NONE",
    "SWAP RETURN_VALUE": "RETURN_VALUE",
    "POP_TOP RETURN_VALUE": "RETURN_VALUE",
    **dict.fromkeys(("POP_EXCEPT", "POP_ITER", "GET_ITER", "IMPORT_FROM", "MAKE_CELL", "COPY_FREE_VARS"), "NOP"),
}
_RUNS = [idiom.split() for idiom in _IDIOMS]
_RUNS_FROM = {first: [run for run in _RUNS if run[0] == first] for first, *_ in _RUNS}


class Flow:
    """The steps of a function in the order of its text, with their predecessors and loops.

    A `WITH` step also leads to what follows its block, and a `TRY` step to its handlers.
    """

    def __init__(self, code: CodeType) -> None:
        steps = decode(code)
        self.scopes = {step: _handlers_around(step) for step in steps}
        resumptions = {step.next: _resumption(step.next) for step in steps if _is_handler(step, of_with=True)}
        for step in reversed(steps):
            _replace_idiom(step)
            if step.op == "WITH":
                step.successors.append(resumptions[self.scopes[step.next][0].next])
        start = Step("START", None, steps[0].position, successors=[steps[0]])
        self.scopes[start] = ()
        steps = [start, *(step for step in steps if step.op != "NOP")]
        self._merge_copies(steps)
        self._mark_tries(steps)
        self.entry = start.next
        self.predecessors = defaultdict[Step, set[Step]](set)
        self.latches = defaultdict[Step, set[Step]](set)  # by a loop's header: the steps that jump back to it
        self.order = self._sort(start)

    def _merge_copies(self, steps: list[Step]) -> None:
        """Makes one step of each set of copies. The compiler repeats a loop's test, and a function's last steps."""
        merged, count = dict[Step, Step](), -1
        while count < len(merged):
            count, known = len(merged), dict[object, Step]()
            for step in reversed(steps):
                step.successors = [merged.get(each.first, each.first) for each in step.successors]
                # Two variables in one instruction share its columns.
                place = step.position.lineno if step.op.endswith("_FAST") else step.position
                argument = id(step.argument) if step.op == "LOAD_CONST" else step.argument
                key = step.op, argument, step.flags, place, step.handler, *step.successors
                if (original := known.setdefault(step.op if step.op == "RETURN_NONE" else key, step)) is not step:
                    merged[step] = original

    def _mark_tries(self, steps: list[Step]) -> None:
        """Puts a `TRY` step on each edge that enters the body of a `try`."""
        marks = dict[tuple[Step, Step], Step]()
        for step, index in [(each, index) for each in steps for index in range(len(each.successors))]:
            scopes = self.scopes[step.successors[index]]
            for depth, handler in enumerate(scopes):
                if handler not in self.scopes[step] and _is_handler(handler, of_with=False):
                    body = step.successors[index]
                    mark = Step("TRY", handler, body.position, successors=[body, handler])
                    step.successors[index] = marks.setdefault((handler, body), mark)
                    self.scopes[mark] = scopes[depth + 2 :]  # a handler is followed by its own clean-up

    def _sort(self, start: Step) -> dict[Step, int]:
        """Numbers the steps in the order of the text, but each after all that lead to it, loops aside."""
        path, found = {start: iter(start.successors)}, {start: 0}
        while path:
            step = next(reversed(path))
            if (following := next(path[step], None)) is None:
                del path[step]
                continue
            (self.latches if following in path else self.predecessors)[following].add(step)
            if following not in found:
                path[following], found[following] = iter(following.successors), len(found)
        order, ready = dict[Step, int](), [(0, 0, 0, start)]
        while ready:
            order[step := heapq.heappop(ready)[-1]] = len(order)
            for following in {*step.successors} - order.keys():
                if self.predecessors[following] <= order.keys():
                    line, _, column, _ = following.position
                    heapq.heappush(ready, (line or 0, column or 0, found[following], following))
        return order

    def loop(self, header: Step) -> set[Step]:
        """The steps of the loop that begins at `header`."""
        members, pending = {header}, [*self.latches.get(header, ())]
        while pending:
            if (step := pending.pop()) not in members:
                members.add(step)
                pending += [*self.predecessors[step], *self.latches.get(step, ())]
        return members

    def exits(self, members: Iterable[Step]) -> list[Step]:
        """The steps outside `members` that they lead to."""
        inside = dict.fromkeys(sorted(members, key=self.order.__getitem__))
        return [each for step in inside for each in step.successors if each not in inside]

    def join(self, origin: Step, starts: Iterable[Step | None], ignored: set[Step], ends: set[Step]) -> Step | None:
        """The step where the paths from `starts` meet, or where all but one have ended.

        It lies in no `try` or `with` that `origin` is outside of. No path goes beyond one of `ends`.
        """
        frontier = {step for step in starts if step} - ignored
        while frontier - ends:
            step = min(frontier - ends, key=self.order.__getitem__)
            if len(frontier) == 1 and step.op != "RETURN_VALUE" and {*self.scopes[step]} <= {*self.scopes[origin]}:
                return step
            # A comprehension has one way out, and its text may stand after that of the step which takes its result.
            is_comprehension = step.op == "FOR_ITER" and step.handler is not None and step.handler.op == "SWAP"
            ways = step.successors[1:] if is_comprehension else step.successors
            frontier |= {each for each in ways if each in ends or self.order[each] > self.order[step]}
            frontier -= {step, *ignored}
        return min(frontier, key=self.order.__getitem__, default=None)


def _handlers_around(step: Step) -> tuple[Step, ...]:
    return (step.handler, *_handlers_around(step.handler)) if step.handler else ()


def _is_handler(step: Step, *, of_with: bool) -> bool:
    return step.op == "PUSH_EXC_INFO" and (step.next.op == "WITH_EXCEPT_START") == of_with


def _resumption(step: Step) -> Step:
    """Where the program goes on when `__exit__` swallows an exception: after a branch and four or five pops."""
    for _ in range(7 if sys.version_info >= (3, 14) else 6):
        step = step.next
    return step


def _replace_idiom(step: Step) -> None:
    """If one of `_IDIOMS` starts at this step, turns the step into the one that stands for it."""
    if step.op == "LOAD_CONST" and step.argument is not None:
        return
    for names in _RUNS_FROM.get(step.op, ()):
        run = [step]
        while len(run) < len(names) and run[-1].successors and run[-1].next.op.startswith(names[len(run)]):
            run.append(run[-1].next)
        is_written = "CALL" in names and run[:3][-1].position != step.position  # as in `f(None, None, None)`
        if len(run) == len(names) and not is_written:
            step.op, step.argument = _IDIOMS[" ".join(names)], run[2].argument if run[2:] else None
            step.successors = run[-1].successors[:1] if step.op == "CHAIN" else run[-1].successors[-1:]
            return
