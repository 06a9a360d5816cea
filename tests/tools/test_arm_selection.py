"""The sample of `make test-arm` names only tests that exist, which a run without QEMU would not show."""

from tools.platforms.arm_selection import SELECTION
from tools.platforms.environments import ROOT


def test_each_entry_exists():
    for path, _, function in (entry.partition("::") for entry in SELECTION):
        assert (ROOT / path).exists(), path
        assert not function or f"def {function}(" in (ROOT / path).read_text(encoding="utf-8"), function
