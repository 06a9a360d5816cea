from types import SimpleNamespace

import pytest

from tests.fuzz import __main__ as runner
from tests.fuzz import generators

CASES = [
    pytest.param(module, seed, id=f"{name}-{seed}")
    for name, module in generators().items()
    for seed in range(module.QUICK)
]


@pytest.mark.parametrize(("generator", "seed"), CASES)
def test_the_case_agrees_with_its_reference(generator, seed):
    generator.check(seed)


def test_the_runner_prints_how_to_repeat_a_failure(monkeypatch, capsys):
    inverse = SimpleNamespace(check=lambda seed: 1 / (seed - 7))
    monkeypatch.setattr(runner, "generators", lambda names: {"inverse": inverse})
    assert runner.main(["--seed", "5", "--cases", "4"]) == 1
    printed = capsys.readouterr().out
    assert "--only inverse --seed 7 --cases 1" in printed
    assert "inverse: 4 cases, 1 failures" in printed
