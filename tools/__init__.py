"""Commands for developers, run from the root of the checkout as `python -m tools.<name>`."""
