"""Later calls on tensors are taken in C. They give what a first call gives, whatever has changed since."""

import collections
import gc
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.interop.reach import Reach

torch = pytest.importorskip("torch")
Pair = collections.namedtuple("Pair", "first second")


def warmed(function, *args, **kwargs):
    jitted = lw.jit(function)
    for _ in range(2):
        jitted(*args, **kwargs)
    return jitted


def python_calls(call):
    names = []
    sys.setprofile(lambda frame, event, _: names.append(frame.f_code.co_name) if event == "call" else None)
    try:
        call()
    finally:
        sys.setprofile(None)
    return names


X = torch.arange(6.0).reshape(2, 3)
CALLS = {
    "a scalar": (lambda x: x.sum(), [X], X.sum()),
    "bfloat16": (lambda x: x + x, [X.bfloat16()], X.bfloat16() * 2),
    "strides": (lambda x: x * 2, [X.T[1:]], X.T[1:] * 2),
    "nothing": (lambda x: x * 2, [X[:0]], X[:0]),
    "a view": (lambda x: x[1:, ::2], [X[:, 1:]], X[1:, 1::2]),
    "a reversed view": (lambda x: x[::-1], [X], X.flip(0)),
    "a broadcast": (lambda x: np.broadcast_to(x, (2, 2, 3)), [X], X.expand(2, 2, 3)),
    "nests": (lambda p, d: {"y": [p.first + d["x"][0]]}, [Pair(X, 1), {"x": [X + 1]}], {"y": [2 * X + 1]}),
    "a named result": (lambda x, a: Pair(x + a, 3), [X, np.float32(1)], Pair(X + 1, 3)),
    "many": (lambda xs: [x + 1 for x in xs], [[X + k for k in range(20)]], [X + k + 1 for k in range(20)]),
    "an object": (lambda o, x: x * o.factor, [SimpleNamespace(factor=2.0), X], X * 2),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_later_call_needs_no_adapter_and_keeps_nothing(name):
    function, args, wanted = CALLS[name]
    jitted = warmed(function, *args)
    torch.testing.assert_close(jitted(*args), wanted, rtol=0, atol=0)
    counts = [*map(sys.getrefcount, [*args, X])]
    assert "_trace" not in python_calls(lambda: jitted(*args))
    assert [*map(sys.getrefcount, [*args, X])] == counts


def test_a_later_training_step_needs_no_adapter():
    x, weight = torch.ones(2, 3, requires_grad=True), torch.nn.Parameter(torch.full((3,), 2.0))
    jitted = lw.jit(lambda a, b, c: a * b * c)
    for _ in range(2):
        calls = python_calls(lambda: jitted(x, weight, c=x).sum().backward())
    assert "_trace" not in calls
    assert (x.grad.tolist(), weight.grad.tolist()) == ([[8] * 3] * 2, [4] * 3)
    with torch.no_grad():
        assert not jitted(x, weight, c=x).requires_grad


def test_what_went_in_comes_out_and_changes_reach_the_caller_of_a_call_that_raises():
    def step(state, x, fails):
        state["log"].append(x + 1)
        state["last"] = x
        if fails:
            raise KeyError("failed")
        return state, x

    jitted = lw.jit(step)
    for count, fails in enumerate([False, True] * 3, 1):
        x, state = X + count, {"log": [X]}
        try:
            assert all(map(lambda a, b: a is b, jitted(state, x, fails), (state, x)))
        except KeyError:
            assert fails
        assert state["last"] is x
        torch.testing.assert_close(state["log"], [X, x + 1])


def test_a_view_that_a_later_call_keeps_is_safe():
    def keep(x, cache):
        cache.head = x[:2]

    cache = SimpleNamespace()
    warmed(keep, torch.ones(4), cache)(x := torch.full((4,), 3.0), cache)
    with pytest.raises(RuntimeError, match="not resizable"):
        x.resize_(1000)
    x.set_(torch.zeros(1))
    assert cache.head.tolist() == [3, 3]


class Meaningful(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *args, **kwargs):
        raise NotImplementedError


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (lambda: torch.eye(2).to_sparse(), "not strided"),
        (lambda: torch.nested.nested_tensor([torch.ones(2)]), "not strided"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj(), "resolve_conj"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda: torch._efficientzerotensor(2), "no memory"),
        (lambda: torch.Tensor._make_subclass(Meaningful, torch.ones(2)), "a meaning of its own"),
        (lambda: torch.ones(2, dtype=torch.float8_e5m2), "no kernels for"),
        (lambda: torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2)), "tangent"),
    ],
)
def test_a_later_call_is_refused_as_a_first_is(tensor, message):
    jitted = warmed(lambda x: x * 2, torch.ones(2))
    level = torch.autograd.forward_ad.dual_level if message == "tangent" else torch.enable_grad
    with level(), pytest.raises(TypeError, match=message):
        jitted(tensor())


def uses_torch(x=None):
    return torch.neg(x)


CHANGES = {
    "an attribute": lambda o: setattr(o, "later", X),
    "an item": lambda o: o.log.append((1, {"deep": X})),
    "a member of the class": lambda o: setattr(type(o), "later", X),
    "a new special method": lambda o: setattr(type(o), "__neg__", uses_torch),
    "a base": lambda o: setattr(type(o), "__bases__", (type("Base", (), {"later": X}),)),
    "the class": lambda o: setattr(o, "__class__", type("Other", (), {"later": X})),
    "a default": lambda o: setattr(o.helper, "__defaults__", (X,)),
    "a cell": lambda o: setattr(o.helper.__closure__[0], "cell_contents", torch),
    "a global": lambda o: o.helper.__globals__.update(scale=X),
    "the code": lambda o: setattr(o.helper, "__code__", (lambda: (o, torch)).__code__),
    "one of two aliases": lambda o: setattr(o, "second", SimpleNamespace(later=X)),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_function_that_begins_to_reach_torch_is_noticed(name):
    def function(o):
        return o.later, o.log, o.helper, o.first, o.second

    holder = type("Holder", (type("Base", (), {}),), {})()
    holder.log, holder.first = [], SimpleNamespace()
    holder.second = holder.first
    holder.helper = eval("(lambda c: lambda d=1: (c, scale))(1)", {"__name__": "__main__", "torch": torch})
    reach = Reach({"torch"}, frozenset({"tests"}))
    assert not reach(function, holder)
    holder.log.append((1, np.float32(2)))
    assert "_trace" not in python_calls(lambda: reach(function, holder))
    CHANGES[name](holder)
    assert reach(function, holder)


def test_no_argument_and_no_function_is_kept_alive():
    class Settings:
        factor = 2.0

    jitted = warmed(lambda o, x: x * o.factor, settings := Settings(), x := torch.ones(2))
    references = [*map(weakref.ref, (settings, x))]
    del settings, x
    assert [each() for each in references] == [None, None]
    reference = weakref.ref(jitted)
    del jitted
    gc.collect()
    assert reference() is None
