"""Lets IPython's `%autoreload` update a jitted function that was imported by name, as it does a plain one."""

import sys

from lanewise.runtime._native import Dispatcher


def teach_autoreload() -> None:
    """Adds our rule to the extension, if that is loaded.

    Each new jitted function calls this. That is soon enough, since a reload makes them before it updates the old ones.
    """
    autoreload = sys.modules.get("IPython.extensions.autoreload")
    if autoreload is not None and _RULE not in autoreload.UPDATE_RULES:
        autoreload.UPDATE_RULES.append(_RULE)


def _update(old: Dispatcher, new: Dispatcher) -> None:
    vars(old).update(vars(new))
    old._replays, old._lender = (), None


_RULE = (lambda old, new: isinstance(old, Dispatcher) and isinstance(new, Dispatcher)), _update
