"""Gives a replay the exceptions of the call, with the context and the traceback that Python would give them.

One that a step raises is in a register, and a `raise` is such a step. One that the trace raises itself, such as a
`KeyError` of the function's own dict, follows from the guards before it, and so a step makes another like it.
"""

import os
import sys
import traceback
from collections.abc import Iterator, Sequence

from lanewise.array.locations import user_line
from lanewise.array.operands import leaves
from lanewise.array.stand_in import Private, StandIn
from lanewise.array.stepping import Stepping
from lanewise.capture.callers import is_instrumented
from lanewise.capture.ownership import NUMERICAL_PACKAGES
from lanewise.capture.tracebacks import OURS, Site, instrumented_entries, site_of, trim, with_sites
from lanewise.runtime._native import while_handling
from lanewise.tape import Operand, Raised, Register, value_of

_OF_A_BAD_CALL = ValueError | TypeError | LookupError | AttributeError | NameError | ImportError | StopIteration
_OF_A_BAD_CALL |= AssertionError | ZeroDivisionError | OverflowError
_RUNTIME = os.path.join(OURS, "runtime", "")


class Exceptions:
    """Records what happens to the exceptions of one traced call."""

    def __init__(self, trace: Stepping) -> None:
        self._trace, self._tape = trace, trace.tape

    def can_repeat(self, error: BaseException) -> bool:
        """Whether a replay can raise this error too."""
        return id(error) in self._tape.raised or (error is not self._tape.older and _follows_from_guards(error))

    def real(self, error: BaseException) -> Operand:
        """The operand for an exception, with the traceback and the context that other code is to see now."""
        tape = self._tape
        if not tape.abandoned and not self.can_repeat(error):
            tape.abandon(f"{user_line()}: it meets a {type(error).__name__} that another call might not")
        if tape.abandoned:
            self.expose(error)
            return error
        raised = tape.raised.get(id(error)) or self._made_again(error)
        is_new, raised.is_seen = not raised.is_seen, True
        context = self._handled(raised.context) if is_new else None
        operand = None if context is None else self.real(context)
        if raised.entries is None:
            raised.entries = len(instrumented_entries(raised.traceback))
        entries = instrumented_entries(error.__traceback__)
        sites = tape.note(lambda: tuple(map(site_of, entries[: max(len(entries) - (raised.entries or 0), 0)])))
        raised.entries += len(sites)
        if sites or is_new:
            tape.call(_complete, raised.register, sites, operand, within=(_skip,))
            if raised.register.value is not error:  # the stopped replay has made it
                raised.register.value.__traceback__ = error.__traceback__
        return raised.register

    def handling(self) -> list[Operand]:
        """The operands to put before a step's callee, so that it finds the exception that the function is handling."""
        if (error := self._handled(sys.exception())) is None:
            return []
        operand = self.real(error)
        trim(value_of(operand), self._tape.older)
        return [while_handling, operand]

    def throw(self, error: object, *cause: object) -> None:
        """`raise error from cause`"""
        operands = self._trace.reals([error, *cause], shares=False)
        self._tape.call(*self.handling(), _throw, *operands, commits=True)

    def expose(self, error: BaseException | None) -> None:
        """Puts real values in place of the stand-ins that Python's own containers name in a `KeyError`."""
        for each in _chain(error, self._tape.older):
            if type(each) is KeyError and any(isinstance(part, StandIn | Private) for part in leaves(each.args)):
                each.args = value_of(self._trace.reals([each.args], shares=True)[0])

    def _handled(self, error: BaseException | None) -> BaseException | None:
        """The first exception in the chain of contexts that the function's code has caught, and not ours."""
        for each in _chain(error, self._tape.older):
            raised, entry = self._tape.raised.get(id(each)), each.__traceback__
            if (raised and raised.is_seen) or (entry and is_instrumented(entry.tb_frame.f_code)):
                return each
        return None

    def _made_again(self, error: BaseException) -> Raised:
        """Records the step that makes an error like this one in a replay."""
        (args,) = self._trace.reals([self._trace.exposed(error.args)], shares=True)
        details = type(error), args, getattr(error, "name", None), error.__suppress_context__

        def itself(*_: object) -> BaseException:
            error.args = value_of(args)
            return error

        register: Register = self._tape.call(_make, *details, within=(itself,))
        return self._tape.raised.setdefault(id(error), Raised(error, register, error.__context__, None))


def _follows_from_guards(error: BaseException) -> bool:
    """Whether each call that passes the guards so far would meet this error.

    That is not so for a lack of memory, a signal handler's exception, or a fault in the compiler's settings.
    """
    if not isinstance(error, _OF_A_BAD_CALL) or error.__cause__ is not None or hasattr(error, "__notes__"):
        return False
    for frame, _ in traceback.walk_tb(error.__traceback__):
        code, package = frame.f_code, frame.f_globals.get("__name__", "").partition(".")[0]
        is_ours = code.co_filename.startswith(OURS) and not code.co_filename.startswith(_RUNTIME)
        if not (is_ours or is_instrumented(code) or package == "contextlib" or package in NUMERICAL_PACKAGES):
            return False
    return type(error).__module__.partition(".")[0] in ("builtins", "numpy")


def _chain(error: BaseException | None, end: BaseException | None) -> Iterator[BaseException]:
    """The error and its contexts, up to `end`."""
    seen = {id(end)}
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__context__


# Steps


def _throw(error: BaseException, *cause: BaseException | None) -> None:
    if cause:
        raise error from cause[0]
    raise error


def _make(kind: type[BaseException], args: Sequence[object], name: str | None, hides_context: bool) -> BaseException:
    error = kind(*args)
    error.__context__, error.__suppress_context__ = sys.exception(), hides_context
    if isinstance(error, NameError | AttributeError | ImportError):
        error.name = name
    return error


def _complete(error: BaseException, sites: Sequence[Site], context: BaseException | None) -> None:
    """Does what Python would have done on the exception's way through the function."""
    older = sys.exception()
    if context is not None and all(each is not error for each in _chain(context, older)):
        chain = list(_chain(error, older))
        if chain and all(each is not context for each in chain):
            chain[-1].__context__ = context
    error.__traceback__ = with_sites(sites, error.__traceback__)
    trim(error, older)


def _skip(*_: object) -> None:
    """Takes the place of `_complete` in a trace, where Python has done that work."""
