"""A loop is recorded once, whatever its length, and leaves what Python leaves."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.interpreter import interpret
from lanewise.ir.printer import to_text
from tests.agreement import assert_same
from tests.calls import traces
from tests.graph.compared import compared
from tests.loops.programs import PROGRAMS, arguments


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_compiled_and_right_at_every_size(name):
    function, compiled = PROGRAMS[name], lw.jit(PROGRAMS[name], strict=True)
    for n in (12, 17, 40, 2):
        ours, theirs, loops = arguments(n), arguments(n), lw.stats().loops
        assert_same([compiled(*ours), ours], [function(*theirs), theirs], 1 << 12)
        assert n != 12 or lw.stats().loops == loops + 1


@pytest.mark.parametrize("name", ["moving_average", "best_so_far", "leapfrog", "escape_times"])
def test_promotion_is_numpys_in_float32(name):
    ours, theirs = arguments(13, "f4"), arguments(13, "f4")
    assert_same([lw.jit(PROGRAMS[name], strict=True)(*ours), ours], [PROGRAMS[name](*theirs), theirs], 8)


@pytest.mark.parametrize("change", [lambda x: x.repeat(2, -1)[..., ::2], lambda x: x[::-1], lambda x: x.astype(">f8")])
def test_any_layout_will_do(change):
    function = PROGRAMS["forward_substitution"]
    ours, theirs = ([*map(change, arguments(14))] for _ in range(2))
    lw.jit(function, strict=True)(*ours), function(*theirs)
    assert_same(ours, theirs, 64)


def test_a_new_count_traces_and_compiles_nothing():
    @lw.jit
    def smooth(x, rounds):
        for _ in range(rounds):
            x[1:-1] = (x[2:] + x[:-2]) / 2

    x = np.linspace(0, 1, 50) ** 2
    smooth(x, 20)
    compiled = lw.stats().kernels_compiled
    assert [traces(smooth, x, rounds) for rounds in (21, 9, 1000, 10**5)] == [1, 0, 0, 0]
    assert lw.stats().kernels_compiled == compiled
    np.testing.assert_allclose(x, np.linspace(0, 1, 50))


@pytest.mark.parametrize("name", ["forward_substitution", "leapfrog", "windows_that_are_cut_at_the_ends"])
def test_new_sizes_trace_nothing_and_give_the_bits_of_a_first_call(name):
    compiled = lw.jit(PROGRAMS[name])
    for n in (20, 21, 22):
        compiled(*arguments(n))
    for n in (23, 300, 64):
        ours, fresh = arguments(n), arguments(n)
        assert traces(compiled, *ours) == 0
        lw.jit(PROGRAMS[name])(*fresh)
        assert_same(ours, fresh)


def test_a_short_loop_fuses_with_what_is_around_it():
    def polynomial(x):
        y = np.ones_like(x)
        for k in range(5):
            y = y * x + k
        return y.sum()

    assert "loop" not in {name for each in lw.jit(polynomial).explain(np.ones(9000)).kernels for name in each.operators}


def test_a_loop_that_only_counts_still_gives_a_size():
    def padded(x):
        size = 1
        while size < len(x):
            size *= 2
        return np.concatenate([x, np.zeros(size - len(x))]) + 1

    assert not lw.jit(padded).explain(np.ones(5000)).fallbacks


def test_a_loop_that_only_counts_is_compiled_once_it_is_long():
    def count(limit):
        k = 0
        while k * k < limit:
            k += 1
        return k

    loops = lw.stats().loops
    assert lw.jit(count)(10**12) == 10**6 and lw.stats().loops == loops + 1


@pytest.mark.parametrize("name", ["edit_distance", "leapfrog", "insertion_sort", "iteration_to_convergence"])
def test_the_interpreter_and_the_printer_know_the_node(name):
    graph = lw.Graph()
    inputs = [graph.input(each, shape, "f8") for each, shape in zip("xyz", [(11,), (11,), (11, 11)], strict=True)]
    result = lw.jit(lambda *args: (PROGRAMS[name](*args), args)[name == "insertion_sort"])(*inputs)
    graph.output("result", result[0] if type(result) is tuple else result)
    runtime = graph.compile()
    variant = runtime._segments[-1].variants.general.outcome
    assert " = loop(" in to_text(variant.program) and "exit " in to_text(variant.program)
    wanted = runtime.run(dict(zip("xyz", arguments(11), strict=True)))["result"]
    assert_same(interpret(variant.program, [*arguments(11), *variant.constants])[0], wanted)


@pytest.mark.parametrize(
    "name", ["moving_average", "forward_substitution", "escape_times", "iteration_to_convergence", "independent_rounds"]
)
def test_it_exports(name, tmp_path):
    def function(x, y, grid):
        result = PROGRAMS[name](x, y, grid)
        return x, y, grid, 0.0 if result is None or name == "moving_average" else result

    inputs = [(("n",), "f8"), (("n",), "f8"), (("n", "n"), "f8")]
    if name == "iteration_to_convergence":
        compared(lambda x: PROGRAMS[name](abs(x), x, x), inputs[:1], [(12,), (1,), (50,)], tmp_path)
    else:
        compared(function, inputs, [(12,), (3,), (50,)], tmp_path)


def test_an_exported_loop_checks_its_indices(tmp_path):
    def chased(links):
        position = links[0]
        for _ in range(100):
            position = links[position]
        return position

    compared(chased, [(("n",), "i8")], [(20,), (2,)], tmp_path)
