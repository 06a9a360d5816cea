"""Output files that are written whole or not at all."""

import contextlib
import shutil
import tempfile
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
    # In a folder of its own the draft gets the usual permissions, which a temporary file does not.
    with tempfile.TemporaryDirectory(prefix=".lanewise-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
