"""Engines that load a model."""

from functools import partial

import numpy as np

from benchmarks.race.engines.tape import FUSED, clip, log10, trace

_IN_ONNX = {"subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg", "maximum": "Max"}
_IN_ONNX |= {"minimum": "Min", "arcsin": "Asin", "astype": "Cast", "layer_norm": "LayerNormalization"}
_IN_LITERT = {"subtract": "SUB", "multiply": "MUL", "divide": "DIV", "negative": "NEG", "sigmoid": "LOGISTIC"}
_IN_LITERT |= {"max": "REDUCE_MAX", "min": "REDUCE_MIN", "astype": "CAST", "columns": "SLICE"}


def onnxruntime(function, inputs, threads):
    import onnxruntime

    tape, results = trace(function, inputs, FUSED, [log10])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = onnxruntime.InferenceSession(_onnx_model(tape, results), options)
    return partial(session.run, None, {node.name: node.sample for node in tape[: len(inputs)]})


def _onnx_model(tape, results):
    from onnx import helper, numpy_helper

    def element_type(node):
        return helper.np_dtype_to_tensor_dtype(node.sample.dtype)

    def declared(node):
        return helper.make_tensor_value_info(node.name, element_type(node), node.sample.shape)

    nodes, constants = [], [numpy_helper.from_array(node.sample, node.name) for node in tape if node.op == "constant"]
    for node in (node for node in tape if node.args):
        op, args, attributes = _IN_ONNX.get(node.op, node.op.title()), [arg.name for arg in node.args], {}
        if "axis" in node.options:
            constants.append(numpy_helper.from_array(np.array(node.options["axis"]), f"{node.name}_axes"))
            op, args = f"Reduce{op}", [*args, f"{node.name}_axes"]
            attributes = {"keepdims": int(node.options["keepdims"])}
        elif node.op == "columns":
            bounds = {f"{node.name}_{key}": [value] for key, value in {**node.options, "axes": 1}.items()}
            constants += [numpy_helper.from_array(np.array(value), name) for name, value in bounds.items()]
            op, args = "Slice", [*args, *bounds]
        elif node.op == "astype":
            attributes = {"to": element_type(node)}
        elif node.op == "transpose":
            attributes = {"perm": node.options["to"]}
        nodes.append(helper.make_node(op, args, [node.name], **attributes))
    inputs = [declared(node) for node in tape if node.op == "input"]
    graph = helper.make_graph(nodes, "workload", inputs, [*map(declared, results)], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9).SerializeToString()


def xnnpack(function, inputs, threads):
    """As LiteRT ships it: what it declines runs on LiteRT's own kernels. It writes into buffers that it keeps."""
    from ai_edge_litert.interpreter import Interpreter

    if any(x.dtype == np.float64 for x in inputs):
        raise NotImplementedError("float64")
    tape, results = trace(function, inputs, ("sigmoid", "gelu", "softmax"), [log10, clip])
    interpreter = Interpreter(model_content=_litert_model(tape, results), num_threads=threads)
    interpreter.allocate_tensors()
    for position, x in enumerate(inputs):
        interpreter.set_tensor(position, x)
    call = partial(interpreter.invoke)
    call.results = lambda: [interpreter.get_tensor(tape.index(node)) for node in results]
    return call


def _litert_model(tape, results):
    """Each node's tensor has the node's position on the tape."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def table(kind, **fields):
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    tensors, operators, codes, buffers = [], [], [], [table("Buffer")]

    def tensor(sample, is_constant=True):
        if is_constant:
            buffers.append(table("Buffer", data=np.frombuffer(sample.tobytes(), np.uint8)))
        kind, buffer = getattr(schema.TensorType, sample.dtype.name.upper()), len(buffers) - 1 if is_constant else 0
        tensors.append(table("Tensor", shape=list(sample.shape), type=kind, buffer=buffer))
        return len(tensors) - 1

    def options(kind, **fields):
        return {"builtinOptionsType": getattr(schema.BuiltinOptions, kind), "builtinOptions": table(kind, **fields)}

    index = {node: tensor(node.sample, node.op == "constant") for node in tape}
    for node in (node for node in tape if node.args):
        args, fields = [index[arg] for arg in node.args], {}
        if "axis" in node.options:
            args.append(tensor(np.int32(node.options["axis"]) % node.args[0].sample.ndim))
            fields = options("ReducerOptions", keepDims=node.options["keepdims"])
        elif node.op == "transpose":
            args.append(tensor(np.int32(node.options["to"])))
        elif node.op == "columns":
            args += [tensor(np.int32([0, node.options["start"]])), tensor(np.int32(node.sample.shape))]
        elif node.op == "softmax":
            fields = options("SoftmaxOptions", beta=1.0)
        code = getattr(schema.BuiltinOperator, _IN_LITERT.get(node.op, node.op.upper()))
        codes.append(table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=1))
        operators.append(table("Operator", opcodeIndex=len(codes) - 1, inputs=args, outputs=[index[node]], **fields))
    inputs, outputs = [index[node] for node in tape if node.op == "input"], [index[node] for node in results]
    graph = table("SubGraph", tensors=tensors, inputs=inputs, outputs=outputs, operators=operators)
    model = table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
