import json

import numpy as np

from benchmarks import npbench


def test_a_checkout_is_timed_and_checked(tmp_path, capsys):
    about = {
        "relative_path": "decay",
        "module_name": "decay",
        "func_name": "kernel",
        "parameters": {"S": {"N": 100}},
        "init": {"func_name": "initialize", "input_args": ["N"], "output_args": ["x"]},
        "input_args": ["x"],
    }
    files = {
        "bench_info/decay.json": json.dumps({"benchmark": about}),
        "npbench/benchmarks/decay/decay.py": "import numpy\ndef initialize(N): return numpy.ones(N)",
        "npbench/benchmarks/decay/decay_numpy.py": "def kernel(x):\n  for i in range(1, len(x)): x[i] = x[i - 1] / 2",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert npbench.main([str(tmp_path)]) == 0
    name, over_numpy, over_numba, *_ = capsys.readouterr().out.splitlines()[1].split()
    assert (name, over_numba) == ("decay", "-")
    assert float(over_numpy) > 0


def test_results_must_agree_in_type_and_to_half_their_digits():
    x = np.array([1.0, 1e-9, np.nan])
    assert npbench.agree((x + 1e-9, None), (x, None))
    assert not npbench.agree([x + 1e-7], [x])
    assert not npbench.agree([x.astype("f4")], [x])
