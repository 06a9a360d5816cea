"""The disk cache, which keeps the object code of kernels between processes.

The linker runs whatever it is given, so an entry counts only if it is this user's and its checksum is right. Any
trouble with the folder costs a compile and nothing else.
"""

import contextlib
import functools
import hashlib
import os
import stat
import sys
from pathlib import Path

import platformdirs

MOST_BYTES = 128 << 20
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    folder = os.environ.get("LANEWISE_CACHE_DIR") or platformdirs.user_cache_dir("lanewise", appauthor=False)
    return Path(os.path.expanduser(folder))


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def read(key: str) -> bytes | None:
    try:
        with open(_path(key), "rb") as file:
            status, content = os.fstat(file.fileno()), file.read()
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if not _is_private(status) or checksum != _checksum(key, code):
        return None
    with contextlib.suppress(OSError):
        os.utime(_path(key))
    return code


def write(key: str, code: bytes) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):
        for folder in (cache_folder(), path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        # No fsync: the checksum catches what a crash leaves. `prune` clears the draft of a killed process.
        # Not `mkstemp`: on Windows it tries two billion names in a folder that refuses new files.
        draft = path.with_stem(os.urandom(16).hex())
        try:
            with open(draft, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
                file.write(_checksum(key, code) + code)
            os.replace(draft, path)  # Windows refuses while a reader has the entry open, and the entry then stays
        finally:
            draft.unlink(missing_ok=True)
    if int(key, 16) % 64 == 0:  # listing the folder is too slow to do at every write
        prune()


def prune() -> None:
    """Deletes the least recently used entries, down to `MOST_BYTES`."""
    with contextlib.suppress(OSError):
        entries = sorted(os.scandir(cache_folder() / "kernels"), key=lambda entry: -entry.stat().st_mtime_ns)
        total = 0
        for entry in entries:
            total += entry.stat().st_size
            if total > MOST_BYTES and entry.name.endswith(".kernel"):
                os.unlink(entry)


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written the file. On Windows that is left to the folder's access list."""
    if sys.platform == "win32":
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _path(key: str) -> Path:
    return cache_folder() / "kernels" / f"{key}.kernel"


def _checksum(key: str, code: bytes) -> bytes:
    """A hash of the code and the key, so that one entry cannot pass for another."""
    return hashlib.sha256(key.encode() + code).digest()
