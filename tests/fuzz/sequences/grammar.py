"""Random programs, from a grammar with types so that most of them run to their end."""

import re
import textwrap

from tests.fuzz.sequences.expressions import BRANCHES, LEAVES, ROUNDED
from tests.fuzz.sequences.statements import LATE_GUARD, RISKS, STATEMENTS, TURNS

PARAMETERS = "a, b, k, m, s, o, p, items, table, f"

THEMES = [
    "",
    r"\$[LG]|own|grid|keep",
    r"\$[DES]|named|marks|keep",
    r"\$[aAR]|^[abc]$|rows",
    r"\$[IL]|for |while|stream|own",
    r"\$O|^[op]\b|Kind",
    r"\$F|def |lambda|^[gnc]$",
    r"\$!|raise|library",
    r"\$[nN]|^[km]$",
]
"""Each program prefers the forms that match one of these."""

_START = """
global GAIN, COUNT, TABLE, LOG, GRID, STATE, FLAG
n, x, c, own, named, marks, g, anything, fuel, stream = 1, 0, a, [2], {'p': 3}, {'q'}, f, None, 8, iter((4, 5, 6))
grid, rows = [own, [3, 4]], [a, b, c]
"""


def _choices(text):
    short, *blocks = text.strip().split("\n\n")
    return [choice.strip() for choice in re.split(r" ; |\n", short)] + blocks


def function_of(*lines):
    body = "\n".join([_START.strip(), *lines])
    return f"def function({PARAMETERS}):\n{textwrap.indent(body, '    ')}\n"


class Writer:
    def __init__(self, random, is_rounded):
        self.random = random
        self.theme = random.choice(THEMES)
        self.leaves = {kind: self._some(_choices(text)) for kind, text in LEAVES.items()}
        self.branches = {kind: self._some(_choices(text)) for kind, text in BRANCHES.items()}
        self.statements, self.risks = self._some(_choices(STATEMENTS)) + _choices(TURNS), _choices(RISKS)
        for kind, text in ROUNDED.items() if is_rounded else ():
            self.branches[kind] += _choices(text) * 3

    def _some(self, choices):
        """A program that uses few forms uses them together."""
        weights = [10 if re.search(self.theme, choice) else 1 for choice in choices]
        return self.random.choices(choices, weights, k=max(3, len(choices) // self.random.choice([1, 2, 6])))

    def filled(self, template, depth):
        def expression(hole):
            kind = hole[1]
            is_leaf = kind not in self.branches or self.random.random() > 0.45 - 0.12 * depth
            text = self.filled(self.random.choice((self.leaves if is_leaf else self.branches)[kind]), depth + 1)
            return f"({text})" if kind in "NJB" and " " in text else text

        return re.sub(r"\$([A-Za-z])", expression, template)

    def statement(self, depth=0):
        def block(hole):
            if hole[2] == "!":
                return textwrap.indent(self.filled(self.random.choice(self.risks), 1), hole[1])
            return textwrap.indent(
                "\n".join(self.statement(depth + 1) for _ in range(self.random.choice([1, 1, 2]))), hole[1]
            )

        template = self.random.choice(self.statements)
        if "$_" in template and self.random.random() < depth / 2:
            template = self.random.choice([each for each in self.statements if "$_" not in each] or ["pass"])
        return re.sub(r"(?m)^( *)\$([_!])", block, self.filled(template, 0))

    def program(self):
        """Its text. Python forbids a few things that the grammar allows, such as `:=` in some comprehensions."""
        while True:
            lines = [self.statement() for _ in range(self.random.choice([2, 4, 6, 9]))]
            result = self.filled(
                self.random.choice(["$X", "$X, $A", "n, c, own, named, anything, grid, rows", "$A, $N"]), 0
            )
            lines += [LATE_GUARD] * self.random.randrange(2)
            text = function_of(*lines, f"return {result}")
            try:
                compile(text, "", "exec")
            except SyntaxError:
                continue
            return text
