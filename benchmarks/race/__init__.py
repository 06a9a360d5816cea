"""Times Lanewise beside its peers, on the same inputs, in one run. `python -m benchmarks.race --help` says how."""
