"""Many sizes worked out at once."""

from lanewise.ir import sizes
from lanewise.ir.evaluation import evaluator

ODD = 'a"] + \n{0}'
A, B = sizes.named(ODD), sizes.named("named")


def test_it_agrees_with_one_size_at_a_time():
    listed = (A, 7, 3 * A * A * B - B + 2, (A - 9) // B, A % 4, sizes.minimum(A, B - 5), sizes.maximum(4, A // (B - 3)))
    evaluate = evaluator((listed, ((), "text", (A,))))
    for a, b in [(0, 0), (5, 3), (2, 7), (2**40, 2**40)]:
        named = {ODD: a, "named": b}
        assert evaluate(named) == (tuple(sizes.evaluate(size, named) for size in listed), ((), "text", (a,)))


def test_a_size_may_nest_deeply():
    size = A
    for _ in range(1500):
        size = sizes.maximum(size, B) + 1
    assert evaluator((size,))({ODD: 3, "named": 10}) == (1510,)
