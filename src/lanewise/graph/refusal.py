"""The errors for what cannot be done without Python."""


class ExportError(ValueError):
    """A function or a graph cannot be exported, because it needs Python to run."""


class Refusal(ExportError, TypeError):
    """A line of the user's code does something that no graph can."""
