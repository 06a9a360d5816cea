"""Inlines a call of the user's own function in the body of a loop."""

import ast
from collections.abc import Hashable

from lanewise.array.registry import Unsupported
from lanewise.body.code import Refusal
from lanewise.body.joins import Join
from lanewise.capture import scopes
from lanewise.capture.calls import Arguments, Keywords, bound_arguments
from lanewise.capture.loops import resumption
from lanewise.capture.loops.branches import Ended
from lanewise.capture.loops.expressions import Activation
from lanewise.capture.loops.statements import Statements
from lanewise.capture.procedure import Procedure
from lanewise.capture.values import Bound, Closure, Partial
from lanewise.capture.variables import Variables
from lanewise.capture.world import Outside
from lanewise.runtime._native import Dispatcher
from lanewise.tape import ABSENT

_DEEPEST_CALL = 16
_PARTING = (ast.Return, ast.For, ast.While, ast.If, ast.Raise)


class CalleeError(Exception):
    """An inlined function has raised the exception that this names.

    The path is then half recorded, so nothing may catch the exception itself and go on, as `hasattr` would.
    """


class Inlining(Statements):
    def _call(self, function: object, args: Arguments, kwargs: Keywords) -> object:
        """Python can take over within an inlined function only if that one's result is the result of the call."""
        is_jitted = isinstance(function, Dispatcher) and "out" not in kwargs
        if not is_jitted and not isinstance(function, Closure | Bound | Partial | Outside):
            self.activation.call = None
        return super()._call(function, args, kwargs)

    def inline(self, closure: Closure, source: Outside | None, args: Arguments, kwargs: Keywords) -> object:
        """Records the function's body. If Python could not take over within it, it may write only to its own arrays."""
        procedure, caller, memory = closure.definition.procedure, self.activation, self.trace.memory
        if not isinstance(procedure, Procedure):
            raise Refusal(f"{closure.name}: it {procedure}")
        if len(resumption.calls_of(caller)) == _DEEPEST_CALL:
            raise Refusal(f"{closure.name}: it calls itself")
        given = bound_arguments(self.outer, procedure, closure, source, args, kwargs)
        scope = Variables(self.outer, procedure, closure, (ABSENT,) * len(given))
        is_resumable = caller.is_resumable and not self.choices and resumption.can_wait(caller)
        latest, older, writes = self.trace.code.path.latest, memory.older, len(memory.written)
        before = caller, self.choices, memory.sealed, older, self.line

        caller.saved, self.choices = self.values, 0
        self.activation = Activation(scope, procedure.variables, procedure.tree, caller, is_resumable=is_resumable)
        self.values = self.slot_values() | dict(zip(procedure.parameters, map(self.kept, given), strict=True))
        memory.sealed = memory.sealed or (0 if is_resumable else older)
        try:
            result = self._body(procedure.tree.body, caller.saved)
        except (CalleeError, Unsupported):
            raise
        except Exception as error:
            raise CalleeError(type(error).__name__) from error
        finally:
            self.activation, self.choices, memory.sealed, memory.older = before[:4]
        self.line, path = before[4], self.trace.code.path
        if is_resumable and all(serial > older for serial in memory.written[writes:]):
            path.latest = latest  # it has changed nothing, so the caller's statement could begin again
            path.anchor = latest if memory.is_settled else path.anchor
        elif is_resumable:
            memory.older = memory.storage_count
        return result

    def _body(self, body: list[ast.stmt], before: dict[Hashable, object]) -> object:
        """Records the statements. With no branch and no loop they need no join, and so fuse with the caller."""
        last = body[-1] if isinstance(body[-1], ast.Return) else None
        rest = body[: len(body) - (last is not None)]
        if any(isinstance(each, _PARTING) for each in scopes.nodes_of(rest)):
            self.activation.returns = join = Join(self.trace)
            self.each(self.block(body, self.here()), lambda: self._Return(None))
            return self.go_on(join, before)
        if not self.block(rest, self.here()):
            raise Ended
        if last is not None:
            self.mark(last)
        result = None if last is None else self.value(last.value)
        self.values = before | self.slot_values()
        return result
