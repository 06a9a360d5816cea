"""The sets of sizes that a lowering serves.

| file | job |
|---|---|
| `conditions.py`, `derived.py` | a condition on sizes, and sizes that are computed through floats |
| `path.py` | the conditions that one lowering has relied on |
| `points.py`, `search.py` | sample sizes, and the search for those that no region has |
| `description.py`, `words.py` | a few short conditions for a set of sizes, and their text |
"""
