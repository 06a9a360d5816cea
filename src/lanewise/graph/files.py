"""Output files that are written whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well."""
    path = path.resolve()  # through a link, not over it
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        cause = "it is not a regular file" if path.exists() else f"there is no folder {path.parent}"
        raise OSError(f"cannot write {path}: {cause}")
    # Not `tempfile`: its files are private, and on Windows it tries two billion names in a folder that refuses them.
    draft = path.with_name(f".lanewise-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
