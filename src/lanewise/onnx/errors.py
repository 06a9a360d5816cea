"""Why a model is refused."""

from collections.abc import Iterable


class ModelError(ValueError):
    """The file is no ONNX model, or the model breaks ONNX's rules."""


class UnsupportedError(ModelError, NotImplementedError):
    """The model may be valid, but uses what Lanewise lacks."""

    def __init__(self, operators: Iterable[str], types: Iterable[str]) -> None:
        self.operators, self.types = sorted(operators), sorted(types)
        super().__init__(self.operators, self.types)

    def __str__(self) -> str:
        lists = [("operators", self.operators), ("types", self.types)]
        return "the model uses " + "; ".join(
            f"unsupported {kind}: {', '.join(names)}" for kind, names in lists if names
        )
