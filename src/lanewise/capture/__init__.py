"""Runs a function so that every contact that it has with the world is written on a tape.

`source` finds the function's syntax tree, and `rewrite` turns each name, attribute, operator, call and loop in it into
a call of a `Frame`. What came from outside is held in a register of the tape, and what is done to it becomes a step.
"""
