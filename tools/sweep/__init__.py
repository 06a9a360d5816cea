"""Measures the error of every math function against its bound. Run `python -m tools.sweep --help`."""
