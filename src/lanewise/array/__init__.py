"""The lazy array, which records what is done to it. `tracer.py` is the place to start."""
