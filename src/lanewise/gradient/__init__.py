"""`lw.grad`, `lw.value_and_grad` and `lw.vjp`. The function is traced as under `jit`, and its graph is transposed.

| file | job |
|---|---|
| `api.py`, `transformed.py`, `arguments.py`, `trees.py` | the public functions and their arguments |
| `links.py`, `lending.py` | keep the graph whole where the trace evaluates it, or lends a value to other code |
| `steps.py`, `deriving.py`, `unseen.py` | the calls that Python, NumPy or unknown code runs |
| `pullbacks.py`, `products.py`, `solvers.py`, `sparse.py`, `transforms.py`, `filters.py` | those with a pullback |
| `decompositions.py`, `numbers.py`, `formulas.py`, `special.py`, `distributions.py` | those made of other calls |
| `backward.py` | the backward pass, as further work of the same trace |
| `residuals.py` | the backward pass as a function of its own, for `vjp` |

A value is *active* if it depends on an argument that is being differentiated. One object follows those through a trace.
Its class is built up in layers, one a file: `Links`, `Lending`, `Watching`, `Deriving` and `Follower`.
"""

from lanewise.gradient.api import grad, value_and_grad, vjp

__all__ = ["grad", "value_and_grad", "vjp"]
