"""Methods, and objects among a function's arguments and globals."""

import collections
import copy
import dataclasses
import functools

import numpy as np
import pytest

import lanewise as lw
from tests.agreement import assert_same, outcome
from tests.calls import X, define, programs, traces

LARGE = 1 << 18


class Optimiser:
    STEPS = np.array([1.0, 2.0, 4.0])

    def __init__(self, size=6):
        self.rate, self.count = 0.5, 0
        self.mean, self.square = np.zeros(size), np.ones(size)

    def step(self, weights, gradient):
        self.count += 1
        self.mean *= 0.5
        self.mean += gradient
        self.square = 0.5 * self.square + gradient**2
        weights -= self.rate * self.STEPS[self.levels(gradient)] * self.mean / self.root(self.square)
        return self

    def levels(self, gradient):
        levels = np.zeros(gradient.shape, np.uint8)
        levels[np.asarray(gradient) > 2] = 1
        return levels & 1

    @staticmethod
    def root(x):
        return np.sqrt(np.asarray(x))


def state_after(change, make):
    """The same with `jit` and without: the results of five calls, and the attributes after them."""
    outcomes = []
    for wrap in (lambda function: function, lw.jit):
        subject, function = make(), wrap(change)
        results = [function(subject, X + k) for k in range(5)]
        outcomes.append([results, list(vars(subject)), list(vars(subject).values())])
    assert_same(outcomes[1], outcomes[0])
    assert programs(function)
    assert traces(function, subject, X + 1) == 0


def test_a_method_fuses_with_its_attributes_and_its_helpers():
    ours, theirs, gradient = Optimiser(LARGE), Optimiser(LARGE), np.arange(LARGE) % 5.0
    step, weights, mean = lw.jit(ours.step, strict=True), np.ones((2, LARGE)), ours.mean
    report = step.explain(weights[0], gradient)
    assert (report.fallbacks, report.replayed) == ([], True)
    assert len(report.kernels) == 2  # setting `square` ends the first
    assert ours.count == 0 and not mean.any()
    for rate in (0.5, 3.0):
        ours.rate = theirs.rate = rate
        assert step(weights[0], gradient) is ours
        theirs.step(weights[1], gradient)
    assert ours.mean is mean and list(vars(ours)) == list(vars(theirs))
    assert_same([weights[0], *vars(ours).values()], [weights[1], *vars(theirs).values()])


def test_an_attribute_may_be_an_argument_too():
    ours, theirs = Optimiser(), Optimiser()
    lw.jit(ours.step, strict=True)(ours.mean[::-1], ours.square)
    theirs.step(theirs.mean[::-1], theirs.square)
    assert_same(vars(ours), vars(theirs))


class Base:
    TOTAL = np.zeros(6)

    def __init__(self):
        self.buffer = np.ones(6)
        type(self).TOTAL = np.zeros(6)

    def add(self, x):
        self.buffer += x
        return self.buffer * 2

    def __call__(self, x):
        return self.add(x) + self.buffer

    @property
    def doubled(self):
        return self.buffer * 2

    @functools.cached_property
    def first(self):
        return self.buffer + 0

    @classmethod
    def total(cls):
        return cls.TOTAL * 1


class Derived(Base):
    def add(self, x):
        return super().add(x) + self.buffer

    def rebind(self, x):
        type(self).TOTAL = x * 2
        return self.TOTAL + 1

    @lw.jit
    def jitted(self, x):
        return self.add(x)


@pytest.mark.parametrize(
    "body",
    [
        "return s.add(x), s(x), s.doubled, s.first, s.jitted(x)",
        "s.TOTAL[:] += x; return s.total()",
        "return s.rebind(x)",
        "s.buffer += x; twin = copy.copy(s); twin.buffer = x * 2; return twin.add(x), s.buffer + 0",
        "s.buffer += x; return copy.deepcopy(s).doubled",
        "buffer = s.buffer; del s.buffer; s.other = 1; s.buffer = buffer; return s.add(x)",
        "setattr(s, 'buffer', x * 3); return vars(s)['buffer'] + s.add(x)",
        "s.history = [*getattr(s, 'history', []), x * 2][-1:]; return s.add(x)",
    ],
)
def test_other_ways_into_an_object_see_the_same_state(body):
    state_after(define(f"def f(s, x):\n    {body}", copy=copy), Derived)


def test_an_object_that_is_also_reached_by_a_hidden_way():
    class Registry:
        only = None

    def make():
        Registry.only = Base()
        return Registry.only

    state_after(lambda s, x: (s.add(x), Registry.only.buffer * 1, s is Registry.only), make)


def test_the_object_itself_is_what_gets_stored():
    subject, names, seen, queue = Base(), {}, set(), collections.deque()
    lw.jit(lambda s, x: names.setdefault(s, x * 2))(subject, X)
    lw.jit(lambda s, x: seen.add(s))(subject, X)
    lw.jit(lambda s, x: queue.append(s))(subject, X)
    assert lw.jit(lambda s, x: id(s))(subject, X) == id(subject)
    assert [*names, *seen, *queue] == [subject] * 3


def test_a_closure_that_outlives_the_call_sees_later_changes():
    subject = Base()
    read = lw.jit(lambda s, x: lambda: s.buffer)(subject, X)
    subject.buffer = X
    assert read() is X


def test_attributes_set_before_an_exception_stay():
    def fail(s, x):
        s.last = x * 2
        raise KeyError

    with pytest.raises(KeyError):
        lw.jit(fail)(subject := Base(), X)
    assert_same(subject.last, X * 2)


def test_a_frozen_dataclass_of_tables():
    @dataclasses.dataclass(frozen=True)
    class Tables:
        colours: np.ndarray

    index = np.array([2, 0], np.uint8)
    assert_same(lw.jit(lambda t, i: t.colours[i], strict=True)(Tables(X), index), X[index])


def test_code_that_is_not_traced_never_sees_the_type_of_a_lazy_array():
    class Kinds:
        @classmethod
        def is_array(cls, x):
            return type(x) is np.ndarray

    assert lw.jit(lambda x: Kinds.is_array(x * 2))(X)


def test_results_in_slots_and_in_arrays_of_objects_are_ordinary_arrays():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Result:
        parts: tuple

    def function(x):
        ragged = np.empty(2, object)
        ragged[0], ragged[1] = x[:2] * 2, x.sum()
        return Result((x + 1, ragged))

    first, ragged = lw.jit(function)(X).parts
    assert_same([first, *ragged], [X + 1, X[:2] * 2, X.sum()])


class Sized:
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def declined(self, other):
        return NotImplemented

    __add__ = __pow__ = __lt__ = declined


@pytest.mark.parametrize(
    "expression",
    ["x / len(o), len(o)", "x + 1 if o else x", "o + 1", "o**2", "o < 1", "operator.iadd(o, 1)", "sum(['a'], '')"],
)
def test_what_a_special_method_gives_is_converted_or_refused_as_in_python(expression):
    function = define(f"import operator\ndef f(x, o):\n    return {expression}")
    compiled, x = lw.jit(function), X.astype("f4")
    for count in [np.int64(3), np.int64(4), 3, 4, -1, 2.0, True]:
        (got, raised), (wanted, expected) = (outcome(each, x, Sized(count)) for each in (compiled, function))
        assert_same([got, repr(raised)], [wanted, repr(expected)])


def test_a_function_sees_the_builtins_that_it_was_given():
    compiled = lw.jit(eval("lambda x: max(x, 2)", {"__builtins__": {"max": np.maximum}}))
    assert_same(compiled(X), np.maximum(X, 2))
    assert programs(compiled) == 1
    with pytest.raises(NameError, match="abs"):
        lw.jit(eval("lambda x: abs(x)", {"__builtins__": {}}))(X)
