"""Signals that come after so much processor time, on any system. Windows has no `setitimer`."""

import contextlib
import signal
import sys
import threading
import time

SIGNAL = signal.SIGBREAK if sys.platform == "win32" else signal.SIGVTALRM


@contextlib.contextmanager
def alarm(handler, seconds, interval):
    """In the block, a signal calls `handler` after `seconds` of processor time, and then after each `interval`."""
    is_over = threading.Event()

    def send(due):
        while not is_over.wait(0.01):
            if time.process_time() >= due:
                signal.raise_signal(SIGNAL)
                due = time.process_time() + interval

    def handle(*_):
        if is_armed:
            handler()

    is_armed, sender = True, threading.Thread(target=send, args=[time.process_time() + seconds])
    before = signal.signal(SIGNAL, handle)
    sender.start()
    try:
        yield
    finally:
        is_armed = False
        is_over.set()
        sender.join()
        signal.signal(SIGNAL, before)
