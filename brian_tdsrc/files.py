"""Write a file or a folder either whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete, and on the disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to {path}: it is a folder or a device. Name a file.")
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def filling(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft whose contents move to `folder`, which must be new or empty, once all are written."""
    target = Path(folder).expanduser()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target} is in use. Export to a new or empty folder.")
    with TemporaryDirectory() as draft:
        yield Path(draft)
        target.mkdir(parents=True, exist_ok=True)
        for entry in Path(draft).iterdir():
            shutil.move(entry, target)
