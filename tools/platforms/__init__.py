"""Runs the tests on other systems, CPUs and Pythons. Each module is one `make` target."""
