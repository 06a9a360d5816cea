"""`lw.grad`, `lw.value_and_grad` and `lw.vjp`. The function is traced as under `jit`, and its graph is transposed.

| file | job |
|---|---|
| `api.py`, `transformed.py`, `arguments.py`, `trees.py` | the public functions and their arguments |
| `links.py`, `lending.py` | keep the graph whole where the trace evaluates it, or lends a value to other code |
| `steps.py`, `deriving.py`, `unseen.py` | the calls that Python, NumPy or unknown code runs |
| `pullbacks.py`, `products.py`, `solvers.py`, `sparse.py`, `transforms.py`, `filters.py` | their pullbacks |
| `spellings.py`, `numbers.py`, `formulas.py`, `special.py`, `distributions.py` | their spellings |
| `backward.py` | the way back, as further work of the same trace |
| `residuals.py` | the way back as a function of its own, for `vjp` |
"""

from lanewise.gradient.api import grad, value_and_grad, vjp

__all__ = ["grad", "value_and_grad", "vjp"]
