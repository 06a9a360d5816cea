"""Runs the first Python example of the README, with whichever Lanewise is installed."""

import re
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"

if __name__ == "__main__":
    example = re.findall(r"^```python\n(.*?)^```", README.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)[0]
    exec(compile(example, README, "exec"), {"__name__": "__main__"})
