"""`lw.grad`, `lw.value_and_grad` and `lw.vjp`. The function is traced as under `jit`, and its graph is transposed.

| file | job |
|---|---|
| `api.py`, `trees.py` | the public functions, and their nested arguments |
| `links.py`, `lending.py` | keep the graph whole where the trace evaluates it, or lends a value to other code |
| `steps.py`, `spellings.py`, `pullbacks.py`, `transforms.py` | the calls that Python or NumPy runs |
| `backward.py` | the way back, as further work of the same trace |
| `residuals.py` | the way back as a function of its own, for `vjp` |
"""

from lanewise.gradient.api import grad, value_and_grad, vjp

__all__ = ["grad", "value_and_grad", "vjp"]
