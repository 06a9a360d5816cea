"""Runs programs."""

from lanewise.ir.interpreter import interpret


def run(program, arrays, precision="accurate"):  # PROVISIONAL: the reference interpreter, until the compiler lands
    from lanewise.ir.verifier import verify

    verify(program)
    return interpret(program, arrays, None, precision)
