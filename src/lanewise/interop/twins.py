"""Calls with another library's arrays have replays of their own: one that was made for NumPy's was never checked."""

import weakref

from lanewise.array.device import Device
from lanewise.capture.call import Subject
from lanewise.jitted.adapters import Function

TWINS: weakref.WeakKeyDictionary[Function, dict[Device, tuple[Subject, Function]]] = weakref.WeakKeyDictionary()


def twin_of(jitted: Function, subject: Subject, device: Device) -> Function:
    """IPython's autoreload may give `jitted` a new subject."""
    twins = TWINS.setdefault(jitted, {})
    if device not in twins or twins[device][0] is not subject:
        twins[device] = subject, jitted.on_device(device)
    return twins[device][1]
