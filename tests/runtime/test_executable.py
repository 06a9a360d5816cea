import numpy as np

from lanewise import ir, runtime
from lanewise.ir import sizes
from lanewise.ir.dtypes import FLOAT64


def scaled(factor, length=5):
    x = ir.placeholder(FLOAT64, (length,))
    return ir.Program((x,), (x * ir.parameter(factor, FLOAT64),))


def test_programs_that_differ_in_their_parameters_share_an_executable():
    assert runtime.prepare(scaled(2)) is runtime.prepare(scaled(3))
    assert runtime.prepare(scaled(2)) is not runtime.prepare(scaled(2), "fast")
    assert runtime.run(scaled(3), [np.ones(5)])[0].tolist() == [3] * 5


def test_named_sizes_are_bound_on_demand_and_steps_are_timed():
    program = scaled(2, sizes.named("n"))
    executable, parameters = runtime.prepare(program), program.parameter_block()
    for n in (0, 3, 1000):
        assert executable.run([np.ones(n)], parameters, {"n": n})[0].tolist() == [2] * n
    (timing,) = executable.profile([np.ones(1000)], parameters, {"n": 1000})
    assert timing.seconds > 0
    assert 16_000 <= timing.traffic <= 16_064


def test_debugging_prints_the_passes_and_then_the_code(monkeypatch, capsys):
    for level, length in [("0", 71), ("1", 72)]:
        monkeypatch.setenv("LANEWISE_DEBUG", level)
        runtime.prepare(scaled(2, length))
        assert ("--- lanewise: schedule" in capsys.readouterr().err) == (level == "1")
    monkeypatch.setenv("LANEWISE_DEBUG", "2")
    runtime.loader.load.cache_clear()
    runtime.run(scaled(2, 73), [np.ones(73)])
    assert "--- lanewise: assembly" in capsys.readouterr().err
