"""ONNX's standard interface to a runtime, which its test suite drives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper
from onnx.backend import base

from lanewise.graph import Runtime
from lanewise.ir.caching import cached_property
from lanewise.onnx.errors import ModelError
from lanewise.onnx.loading import load
from lanewise.onnx.schemas import NEWEST_OPSET


class PreparedModel(base.BackendRep):
    """A loaded model, behind the interface of `onnx.backend`."""

    def __init__(self, runtime: Runtime, output_names: Sequence[str]) -> None:
        self.runtime = runtime
        self._output_names = tuple(output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Runs the model on a dict, one array, or a list in the order of the inputs that have no initializer."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [name for name, declared in self.runtime.inputs.items() if declared.default is None]
            if len(arrays) > len(names):
                names = list(self.runtime.inputs)
            if len(arrays) > len(names):
                raise ValueError(f"{len(arrays)} inputs were given, but the model takes {len(names)}")
            inputs = dict(zip(names, arrays, strict=False))
        results = self.runtime.run(inputs)
        return self._outputs(*(results[name] for name in self._output_names))

    @cached_property
    def _outputs(self) -> type[tuple[Any, ...]]:
        return base.namedtupledict("Outputs", self._output_names)


class Backend(base.Backend):
    """Lanewise behind the interface of `onnx.backend`, for the CPU."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            load(model)
        except ModelError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        """Loads the model. It takes `precision=` too."""
        if not cls.supports_device(device):
            raise ValueError(f"ONNX models run on the device 'CPU', not {device!r}")
        runtime = load(model, kwargs.get("precision", "accurate"))
        return PreparedModel(runtime, [value.name for value in model.graph.output])

    @classmethod
    def run_node(
        cls, node: NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs a model of one node. It takes `opset_version=` too, which is by default the newest."""
        if not isinstance(inputs, Mapping):
            names = [name for name in node.input if name]
            if len(inputs) != len(names):
                raise ValueError(f"{len(inputs)} inputs were given, but the node takes {len(names)}")
            inputs = dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype.newbyteorder("=")), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", NEWEST_OPSET))
        model = helper.make_model(helper.make_graph([node], "node", declared, outputs), opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(arrays)
