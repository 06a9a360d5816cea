"""Models written in ONNX's text format."""

import numpy as np
import onnx.parser

from lanewise.onnx import Backend


def model(text, opset=21, functions=""):
    """`text` is a graph without its name: `(float[n] x) => (y) { y = Relu(x) }`."""
    imports = f'"" : {opset}, "local" : 1, "vendor" : 1, "ai.onnx.ml" : 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> graph {text} {functions}")


def run(node, *arrays, opset=21):
    """The outputs of `y, z = Op(a, b, c)`, for inputs of any sizes. A list is float32 or int64."""
    arrays = [np.asarray(x, np.float32) if _is_float_list(x) else np.asarray(x) for x in arrays]
    built = model(f"() => ({node.partition('=')[0]}) {{ {node} }}", opset)
    for name, x in zip("abcde", arrays, strict=False):
        code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        built.graph.input.append(onnx.helper.make_tensor_value_info(name, code, [None] * x.ndim))
    outputs = Backend.prepare(built).run(arrays)
    return outputs[0] if len(outputs) == 1 else outputs


def _is_float_list(x):
    return isinstance(x, list | float) and np.asarray(x).dtype.kind == "f"
