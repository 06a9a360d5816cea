"""If, on sizes and on data."""

import numpy as np
import pytest

from lanewise.graph import ExportError
from lanewise.onnx import ModelError, load
from tests.graph.exported import OK, Exported
from tests.onnx.models import model

X = np.float32([[1, -2, 3], [4, 5, -6]])


def branches(then, otherwise):
    return f"<then_branch = a () => (t) {{ {then} }}, else_branch = b () => (e) {{ {otherwise} }}>"


def test_a_squeeze_as_torchscript_writes_it(tmp_path):
    squeeze = branches("t = Squeeze(r, first)", "e = Identity(r)")
    runtime = load(
        model(f"""(float[n, 3] x) => (y) <int64[1] first = {{0}}, int64[1] one = {{1}}> {{
            r = Relu(x)  s = Shape(r)  n = Gather(s, first)  c = Equal(n, one)  y = If(c) {squeeze} }}""")
    )
    exported = Exported(runtime, tmp_path)
    for x, wanted in [(X, X.clip(0)), (X[:1], X[0].clip(0))]:
        np.testing.assert_array_equal(runtime.run({"x": x})["y"], wanted, strict=True)
        status, (y,) = exported.run({"x": x})
        assert (status, y.tolist()) == (OK, x.clip(0).tolist())


def test_branches_nest_within_a_function_and_may_depend_on_data(tmp_path):
    inner = branches("t = Neg(r)", "e = Add(r, v)")
    nested = branches(f"i = If(q) {inner}  t = Abs(i)", "e = Sign(v)")
    function = f'<domain: "local", opset_import: ["" : 21]> pick (p, q, v) => (w) {{ r = Relu(v)  w = If(p) {nested} }}'
    runtime = load(model("(float[n, 3] x, bool c, bool d) => (y) { y = local.pick(c, d, x) }", functions=function))
    for c, d, wanted in [(True, True, X.clip(0)), (True, False, abs(X.clip(0) + X)), (False, True, np.sign(X))]:
        np.testing.assert_array_equal(runtime.run({"x": X, "c": c, "d": d})["y"], wanted)
    with pytest.raises(ExportError, match="the condition is read at run time from 'c'"):
        runtime.export(tmp_path, "pick")


def test_a_branch_may_call_a_local_function_but_not_its_own():
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    graph = f"(float[n, 3] x, bool c) => (y) {{ y = If(c) {branches('t = local.twice(x)', 'e = Abs(x)')} }}"
    runtime = load(model(graph, functions=f"{header} twice (v) => (w) {{ w = Add(v, v) }}"))
    np.testing.assert_array_equal(runtime.run({"x": X, "c": True})["y"], X * 2)
    again = branches("t = local.twice(v)", "e = Abs(v)")
    with pytest.raises(ModelError, match="'twice' calls itself"):
        load(model(graph, functions=f"{header} twice (v) => (w) {{ p = IsNaN(v)  w = If(p) {again} }}"))


@pytest.mark.parametrize(
    ("then", "message"),
    [
        ("t = Neg(missing)", "nothing defines 'missing'"),
        ("t = NonZero(x)", "cannot hold the NonZero"),
        ("t = Neg(t)", "cycle"),
    ],
)
def test_a_bad_branch(then, message):
    with pytest.raises(ModelError, match=f"If node that gives 'y': .*{message}"):
        load(model(f"(float[n] x, bool c) => (y) {{ y = If(c) {branches(then, 'e = Abs(x)')} }}"))
