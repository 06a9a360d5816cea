"""Runs a function so that all that it reads, writes and calls is written on a tape.

`source` finds the function's syntax tree, and `rewrite` turns each name, attribute, operator, call and loop in it into
a call of a `Frame`. What came from outside is held in a register of the tape, and what is done to it becomes a step.

The function's *own* objects are those that it has made and no other code has seen. *Unknown* code is whatever is called
with real values and may do anything.
"""
