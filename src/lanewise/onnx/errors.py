"""Why a model is refused."""

from collections.abc import Iterable

_REGISTER = "Write an operator that is lacking with `lanewise.onnx.register`"
_CUT = "cut the model with `onnx.utils.extract_model`, and run the rest elsewhere"
_OLD = "For another opset, export the model again or convert it with `onnx.version_converter`"
_NEW = "Upgrade the `onnx` package, or export the model for an older opset"


class ModelError(ValueError):
    """The file is no ONNX model, or the model breaks ONNX's rules."""


class UnsupportedError(ModelError, NotImplementedError):
    """The model may be valid, but uses what Lanewise lacks."""

    def __init__(self, operators: Iterable[str], types: Iterable[str], opsets: Iterable[str] = ()) -> None:
        self.operators, self.types, self.opsets = sorted(operators), sorted(types), sorted(opsets)
        super().__init__(self.operators, self.types, self.opsets)

    def __str__(self) -> str:
        lists = [("operators", self.operators), ("types", self.types)]
        faults = [*self.opsets, *(f"unsupported {kind}: {', '.join(names)}" for kind, names in lists if names)]
        advice = [_NEW] if self.opsets else []
        if any("(in opset " in name for name in self.operators):
            advice.append(_OLD)
        if self.operators or self.types:
            advice.append(f"{_REGISTER}, or {_CUT}" if self.operators else f"Change the types, or {_CUT}")
        return f"the model uses {'; '.join(faults)}. {'. '.join(advice)}."
