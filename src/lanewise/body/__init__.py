"""The trace of a loop's body. It is made once for all rounds, so it has no values and runs nothing.

| file | job |
|---|---|
| `trace.py` | sorts each operation: hoisted out of the loop, lowered as usual, or refused |
| `values.py`, `checks.py` | the layers under it: what its arrays and numbers are, and what must hold of them |
| `memory.py`, `code.py` | the variables, their pending values, and the statements so far |
| `facts.py` | the bounds on counters and lengths, and proofs from them |
| `numbers.py`, `arithmetic.py` | Python's arithmetic with its checks, and the nodes for it, which graphs use too |
| `indexing.py`, `lengths.py` | views that move, and the lengths that each operation can take |
| `outlines.py`, `joins.py`, `head.py` | what a value is where paths meet |
| `exits.py`, `running.py` | the finished body as a node of the trace around it, and its values afterwards |

Whatever is rare or raises is a *check*. When one fails, the loop ends, and Python goes on from a recent statement.
"""
