"""Random functions, made of the statements and expressions that numeric code has."""

import random

EXPRESSIONS = [
    *("{e} + {e}", "{e} @ {e}", "-{e}", "{e} < {e}", "np.f({e}, k={e})", "a.g({e})", "g(*{e}, **{e})", "a[{e}]"),
    *("a[{e}:, ::2]", "a[1:-1]", "[{e}, *{e}]", "({e}, {e})", "{{{e}: {e}}}", "{e} and {e}", "{e} or {e}"),
    *(
        "{e} if {t} else e",
        "e if {t} else {e}",
        "{e} < {e} <= {e}",
        "[{e} for i in {n} if {t}]",
        "sum({e} for j in {n})",
    ),
    *("lambda q: {e}", "f'{{{n}!r}} {{{n}:.{{{n}}}f}}'"),
]
TESTS = ["{n}", "{e} > 0", "{n} is None", "{n} not in {n}", "not {t}", "{t} and {t}", "{t} or {t}", "0 < {n} < 1"]
SIMPLE = [
    *("a = {e}", "b += {e}", "a[{e}] *= {e}", "a[1:b] -= {e}", "a.x = b.y = {e}", "a, b = b, {e}", "g({e})"),
    *("a[b], a[c] = a[c], a[b]", "a, (b, *c) = {e}", "assert {t}, 'no'", "del a[b]"),
]
COMPOUND = [
    *("if {t}:{b}", "if {t}:{b}\nelse:{b}", "if {t}:{b}\nelif {t}:{b}\nelse:{b}", "for c in {e}:{l}", "while {t}:{l}"),
    *("with g(a):{b}", "with g(a) as c:{b}", "try:\n g(){b}\nexcept E as error:{b}"),
]


class Program:
    """Fills the templates: an `e`xpression, a `t`est, a `n`ame, a `b`lock or the block of a `l`oop."""

    def __init__(self, chance, depth=0, in_loop=False, is_expression=False):
        self.chance, self.depth, self.in_loop, self.is_expression = chance, depth, in_loop, is_expression

    def __getitem__(self, kind):
        chance, depth = self.chance, self.depth
        if kind in "bl":
            return ("\n" + Program(chance, depth + 1, self.in_loop or kind == "l").block()).replace("\n", "\n ")
        if kind == "n" or chance.random() < (0.7 if self.is_expression else 0.3):
            return chance.choice("abcd")
        return (
            f"({chance.choice(TESTS if kind == 't' else EXPRESSIONS).format_map(Program(chance, is_expression=True))})"
        )

    def block(self):
        chance = self.chance
        kinds = [COMPOUND if chance.random() < 0.7 - 0.2 * self.depth else SIMPLE for _ in range(chance.randint(1, 2))]
        lines = [chance.choice(kind) for kind in kinds]
        if chance.random() < 0.3:
            lines.append(chance.choice(["return {e}", "return", "raise E({e})", *["break", "continue"] * self.in_loop]))
        return "\n".join(lines).format_map(self)


def program(seed):
    return "def f(a, b, c):{b}".format_map(Program(random.Random(seed)))
