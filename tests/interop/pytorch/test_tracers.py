"""What PyTorch traces or transforms is recorded or refused, and never frozen as a constant."""

import io

import pytest

import lanewise as lw

torch = pytest.importorskip("torch")
proxy_tensor = pytest.importorskip("torch.fx.experimental.proxy_tensor")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

double = lw.jit(lambda x: x * 2)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x) + x


TRACERS = {
    "jit.trace": lambda f, x: torch.jit.trace(f, x, check_trace=False),
    "make_fx": lambda f, x: proxy_tensor.make_fx(f)(x),
    "make_fx before dispatch": lambda f, x: proxy_tensor.make_fx(f, pre_dispatch=True)(x),
    "make_fx on fakes": lambda f, x: proxy_tensor.make_fx(f, tracing_mode="fake")(x),
    "export": lambda f, x: torch.export.export(f, (x,)).module(),
    "functionalize": lambda f, x: torch.func.functionalize(f),
    "vmap": lambda f, x: torch.vmap(f),
}


@pytest.mark.parametrize("function", [double, lw.square])
@pytest.mark.parametrize("name", TRACERS)
def test_a_tracer_is_refused(name, function):
    function(torch.ones(3))  # so that there is a replay
    with pytest.raises(TypeError, match="PyTorch is tracing or transforming this call"):
        TRACERS[name](Module(function), torch.ones(3))(torch.ones(3))


def test_the_onnx_exporter_is_refused():
    with pytest.raises(TypeError, match="PyTorch is tracing"):
        torch.onnx.export(Module(double), (torch.ones(3),), io.BytesIO(), dynamo=False)


@pytest.mark.parametrize("name", TRACERS)
def test_a_function_written_for_torch_is_recorded(name):
    traced = TRACERS[name](Module(lw.jit(lambda x: torch.square(x))), torch.ones(3))
    assert traced(torch.full((3,), 3.0)).tolist() == [12] * 3


@pytest.mark.parametrize("name", TRACERS)
def test_a_custom_operator_is_recorded(name):
    schema = "(Tensor x) -> Tensor"
    operator = torch.library.custom_op("tests::double", lambda x: double(x), mutates_args=(), schema=schema)
    operator.register_fake(torch.empty_like)
    assert TRACERS[name](Module(operator), torch.ones(3))(torch.full((3,), 3.0)).tolist() == [9] * 3


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_compile_breaks_its_graph_at_the_call():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    function = torch.compile(lambda x: double(x + 1) + x, backend=backend)
    assert [function(torch.full((3,), k)).tolist() for k in (1.0, 2.0)] == [[5] * 3, [8] * 3]
    assert len(graphs) == 2


def test_a_mode_that_only_counts_is_no_tracer():
    with pytest.importorskip("torch.utils.flop_counter").FlopCounterMode(display=False):
        assert double(torch.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (lambda: torch.eye(2).to_sparse(), "not strided"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj(), "resolve_conj"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (lambda: torch._efficientzerotensor(2), "no memory"),
        (lambda: torch._subclasses.FakeTensorMode().from_tensor(torch.ones(2)), "a meaning of its own"),
        (lambda: torch.ones(2, dtype=torch.float8_e5m2), "no kernels for torch.float8_e5m2"),
    ],
)
def test_a_tensor_that_is_more_than_its_memory_is_refused(tensor, message):
    with pytest.raises(TypeError, match=message):
        double(tensor())
