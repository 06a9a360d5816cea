"""A *twin* is a copy of a jitted function, with replays of its own, for calls with another library's arrays.

A replay that was made for NumPy's arrays has not made the checks that such a call needs.
"""

import weakref

from lanewise.array.device import Device
from lanewise.capture.call import Subject
from lanewise.jitted.adapters import Function

TWINS: weakref.WeakKeyDictionary[Function, dict[Device, tuple[Subject, Function]]] = weakref.WeakKeyDictionary()


def twin_of(jitted: Function, subject: Subject, device: Device) -> Function:
    """The function's twin for the device. It is made again when IPython's autoreload gives `jitted` a new subject."""
    twins = TWINS.setdefault(jitted, {})
    if device not in twins or twins[device][0] is not subject:
        twins[device] = subject, jitted.on_device(device)
    return twins[device][1]
