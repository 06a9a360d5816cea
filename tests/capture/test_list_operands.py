"""A list means to a NumPy function what it means without `jit`, although a long one is traced as an array."""

import copy
import inspect
import itertools
import operator
import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.array import callees
from lanewise.array.list_parameters import Reading, reading_of
from tests.agreement import assert_same, assert_same_outcome, outcome

LISTS = {
    "ints": lambda n: [k % 3 for k in range(n)],
    "floats": lambda n: [float(k % 3) for k in range(n)],
    "bools": lambda n: [k % 3 == 0 for k in range(n)],
    "large": lambda n: [300 + k for k in range(n)],
    "nans": lambda n: [0.5, *[float("nan")] * (n - 1)],
    "mixed": lambda n: [2**60 + 1, *[0.0] * (n - 1)],
    "range": lambda n: range(254, 254 + n),
    "rows": lambda n: [[k % 3 for k in range(n)], [k % 2 for k in range(n)]],
}


def assign(x, numbers):
    x[:] = numbers


def assign_flat(x, numbers):
    x.flat[:] = numbers


STORES = {
    "assignment": assign,
    "flat": assign_flat,
    "setitem": lambda x, numbers: operator.setitem(x, slice(None), numbers),
    "put": lambda x, numbers: np.put(x, np.arange(len(x)), numbers),
    "put by name": lambda x, numbers: np.put(a=x, ind=np.arange(len(x)), v=numbers),
    "in a list": lambda x, numbers: assign(x.reshape(1, -1), [numbers]),
    "insert by name": lambda x, numbers: np.insert(arr=x, obj=1, values=numbers),
    "method": lambda x, numbers: x.put(np.arange(len(x)), values=numbers),
    "putmask": lambda x, numbers: np.putmask(x, x > 1, numbers),
    "place": lambda x, numbers: np.place(x, x > 1, numbers),
    "insert": lambda x, numbers: np.insert(x, 1, numbers),
    "put_along_axis": lambda x, numbers: np.put_along_axis(x, np.arange(len(x)), numbers, 0),
    "fill_diagonal": lambda x, numbers: np.fill_diagonal(x.reshape(2, -1), numbers),
}
READS = {
    "take": lambda x, numbers: np.take(x, numbers),
    "method": lambda x, numbers: x.take(indices=numbers),
    "repeat": lambda x, numbers: x.repeat(numbers),
    "bincount": lambda x, numbers: np.bincount(numbers, x),
    "put": lambda x, numbers: x.put(numbers, 7),
    "split": lambda x, numbers: np.split(x, numbers)[:3],
    "insert": lambda x, numbers: np.insert(x, numbers, 7),
    "take_along_axis": lambda x, numbers: np.take_along_axis(x, numbers, 0),
    "histogramdd": lambda x, numbers: np.histogramdd(numbers, 2)[0],
    "block": lambda x, numbers: np.block([x, numbers]),
    "result_type": lambda x, numbers: np.result_type(x, numbers),
    "flat": lambda x, numbers: x.flat[numbers],
    "sum where": lambda x, numbers: x.sum(where=numbers, dtype=float),
    "mean where": lambda x, numbers: np.mean(x, where=numbers),
    "copyto where": lambda x, numbers: np.copyto(x, 1, where=numbers),
    "choose": lambda x, numbers: np.choose(x.astype(int) % 2, numbers),
    "repeated": lambda x, numbers: numbers * x[:3].argmax(),
    "repeated in a list": lambda x, numbers: x[:3].argmax() * [numbers],
    "times a float": lambda x, numbers: x.max() * numbers,
    "matmul with a scalar": lambda x, numbers: x.max() @ numbers,
    "plus a scalar": lambda x, numbers: numbers + x.max(),
    "plus a number": lambda x, numbers: float(x.max()) + numbers,
    "equal to a number": lambda x, numbers: float(x.max()) == numbers,
}


def check(function, dtype, kinds):
    compiled = lw.jit(function)
    for kind, count in itertools.product(kinds, (4, 70, 70)):
        ours, theirs = np.arange(count).astype(dtype), np.arange(count).astype(dtype)
        with warnings.catch_warnings(action="ignore"):
            wanted = outcome(function, theirs, LISTS[kind](count))
            assert_same_outcome(outcome(compiled, ours, LISTS[kind](count)), wanted)
        if wanted[1] is None:
            assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
@pytest.mark.parametrize("function", STORES.values(), ids=STORES)
def test_a_stored_list_is_converted_to_the_dtype_of_its_target(function, dtype):
    check(function, dtype, ["floats", "large", "nans", "mixed", "range"])


@pytest.mark.parametrize("function", READS.values(), ids=READS)
def test_a_list_is_read_as_numpy_reads_it(function):
    check(function, "f8", ["ints", "floats", "bools", "rows"])


@pytest.mark.parametrize("part", [tuple, operator.itemgetter(0)])
def test_setting_the_real_part_to_integers_that_do_not_fit(part):
    check(lambda x, numbers: setattr(x, "real", part(numbers)), "u1", ["large"])


@pytest.mark.parametrize(
    "function", [lambda x, row: assign(x, row), lambda x, row: assign(x, [row[0]]), lambda x, row: assign(x, [x * 2])]
)
def test_a_list_with_a_spare_axis_is_not_assigned(function):
    with pytest.raises(ValueError, match="setting an array element with a sequence"):
        lw.jit(function)(np.zeros(70), [LISTS["floats"](70)])


@pytest.mark.parametrize("index", [int, np.uint8])
def test_long_lists_of_indices_values_choices_and_flags_fuse(index):
    def work(x, indices, values, flags):
        x[:] = values
        chosen = np.select([x > 310, x > 305], [values, -x])
        return np.take(x, indices) * 2 + chosen + x.sum(where=flags, dtype=float)

    compiled, x = lw.jit(work, strict=True), np.zeros(70, np.float32)
    lists = [*map(index, LISTS["ints"](70))], LISTS["large"](70), LISTS["bools"](70)
    assert_same(compiled(x, *lists), work(x.copy(), *lists))


@pytest.mark.parametrize(
    ("function", "numbers"),
    [
        (np.take, LISTS["bools"](70)),
        (np.take, [*np.arange(70, dtype=np.uint64)]),
        (lambda x, row: assign(x[None], row) or x + 1, [LISTS["floats"](70)]),
        (lambda x, rows: np.choose((x > 9) * 1, rows), LISTS["rows"](70)),
        (lambda x, column: np.insert(column, 1, column) * x[1], LISTS["ints"](70)),
    ],
)
def test_unusual_lists_fuse_too(function, numbers):
    assert_same(lw.jit(function, strict=True)(np.arange(70.0), numbers), function(np.arange(70.0), numbers))


@pytest.mark.parametrize("function", [lambda x, k: x[range(k, k + 3)], lambda x, k: assign(x[:3], range(k, k + 3))])
def test_a_short_range_that_moves_takes_few_traces(function):
    compiled, ours, theirs, before = lw.jit(function), np.arange(30.0), np.arange(30.0), lw.stats().traces
    for k in range(20):
        assert_same([compiled(ours, k), ours], [function(theirs, k), theirs])
    assert lw.stats().traces - before <= 3


@pytest.mark.parametrize(("function", "kind"), [(np.bincount, int), (np.mean, bool), (np.cumsum, np.int32)])
def test_a_growing_list_takes_few_traces(function, kind):
    compiled, history, before = lw.jit(lambda items: function(items) * 2), [], lw.stats().traces
    for count in range(60):
        history.append(kind(count % 3))
        assert_same(compiled(history), function(history) * 2)
    assert lw.stats().traces - before <= 10


OPTIONS = {"out", "axis", "axes", "ord", "shape", "n", "k", "s", "rcond", "tol", "hermitian", "N", "dtype"}
FUNCTIONS = [
    each
    for module in (np, np.linalg, np.fft, np.emath, np.lib.stride_tricks)
    for each in vars(module).values()
    if isinstance(each, type(np.sum)) and callees.is_pure(each) and each is not np.empty_like
]


def is_option(function, position):
    """Whether no list of numbers belongs there. Before NumPy 2.4 a compiled function does not say."""
    try:
        parameters = [*inspect.signature(function).parameters.values()]
    except ValueError:
        return position > 1
    if not parameters[position:]:
        return False
    return parameters[position].name in OPTIONS or isinstance(parameters[position].default, int | str)


def seen(function, arguments):
    arguments = copy.deepcopy(arguments)
    result, error = outcome(function, *arguments)
    return error is None and (type(result), repr(result), [np.asarray(each).tolist() for each in arguments])


def test_every_other_parameter_of_numpy_reads_a_list_as_an_array():
    lists = [LISTS["ints"](4), LISTS["floats"](4), LISTS["rows"](2)]
    others = [np.arange(4), np.arange(4.0).reshape(2, 2), 0]
    telling, compared = set(), 0
    with warnings.catch_warnings(action="ignore"):
        for function, count in itertools.product(FUNCTIONS, (1, 2, 3)):
            for position in range(count):
                if is_option(function, position) or reading_of(function, position, count, {}) is not Reading.ARRAY:
                    continue
                for numbers, rest in itertools.product(lists, itertools.product(others, repeat=count - 1)):
                    with_list, with_array = (
                        seen(function, [*rest[:position], each, *rest[position:]])
                        for each in (numbers, np.array(numbers))
                    )
                    compared += bool(with_list)
                    if with_list != with_array:
                        telling.add((function.__name__, position))
    assert not telling and compared > 2000
