"""The file: a ZIP archive of one JSON document, and of the arrays that it names."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from .. import __version__
from ..checks import whole_number, within_limit
from ..files import replacing

FORMAT = "brian_tdsrc"
VERSION = 2
MAX_BYTES = 16_000_000_000  # of all arrays together
MAX_DOCUMENT_BYTES = 100_000_000
_DOCUMENT = "model.json"


class ModelFileError(ValueError):
    """A file is not a model that this release can open, or a model cannot be saved."""


def write_archive(
    path: str | os.PathLike[str], model: Any, arrays: Mapping[str, np.ndarray]
) -> None:
    """Write the encoded `model` and its `arrays`."""
    document = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": model}
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    within_limit("bytes of labels and settings", len(text), MAX_DOCUMENT_BYTES, "Use arrays.")
    with replacing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


@contextmanager
def read_archive(
    path: str | os.PathLike[str],
) -> Iterator[tuple[dict[str, Any], Callable[[str], np.ndarray]]]:
    """The document, and a function that reads an array. Any failure is a `ModelFileError`."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with ZipFile(file) as archive:
                yield _read_document(archive, path), _ArrayReader(archive)
        except ModelFileError, MemoryError:
            raise
        except Exception as error:  # a damaged file can upset any step, in any way
            cause = f"it lacks {error}." if isinstance(error, KeyError) else error
            raise ModelFileError(f"{path} is damaged, or is not a saved model: {cause}") from error


def _read_document(archive: ZipFile, path: str | os.PathLike[str]) -> Any:
    document = json.loads(_read_member(archive, _DOCUMENT, MAX_DOCUMENT_BYTES))
    if document["format"] != FORMAT:
        raise ValueError("another program wrote it.")
    if whole_number("version", document["version"]) > VERSION:
        raise ModelFileError(
            f"{path} has format version {document['version']}, and brian_tdsrc {__version__} "
            f"reads up to version {VERSION}. Upgrade with: pip install --upgrade brian_tdsrc"
        )
    return document


class _ArrayReader:
    def __init__(self, archive: ZipFile) -> None:
        self.archive, self.room = archive, MAX_BYTES

    def __call__(self, name: str) -> np.ndarray:
        content = _read_member(self.archive, name, self.room)
        self.room -= len(content)
        header = io.BytesIO(content)
        npy.read_magic(header)
        shape, by_column, dtype = npy.read_array_header_1_0(header)
        if dtype.kind not in "biufUSMm":
            raise ValueError(f"{name} holds {dtype}.")
        # Unlike np.load, this allocates only what is there, whatever the header claims.
        values = np.frombuffer(content, dtype, offset=header.tell())
        shaped = values.reshape(shape, order="F" if by_column else "C")
        return shaped.astype(dtype.newbyteorder("="))


def _read_member(archive: ZipFile, name: str, limit: int) -> bytes:
    """`ZipFile` compares the content with its checksum."""
    member = archive.getinfo(name)
    if member.compress_type != ZIP_STORED:
        raise ValueError(f"{name} is compressed.")
    if max(member.file_size, member.compress_size) > limit:
        raise ValueError(f"{name} goes past the limit of {limit:,} bytes.")
    assert archive.fp is not None
    if member.compress_size > os.fstat(archive.fp.fileno()).st_size:
        raise ValueError(f"{name} is cut short.")
    return archive.read(member)
