"""Replace a file atomically."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from .exceptions import InputError
from .formatting import quote_path

PRIVATE_FILE_MODE = 0o600


@contextlib.contextmanager
def report_write_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    """Convert an `OSError` into an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {quote_path(path)}: {error.strerror or error}. "
            "Check that the directory is writable and that the disk is not full."
        ) from None


def build_hidden_path(destination: Path) -> Path:
    return destination.with_name(f".{destination.name}.{uuid.uuid4().hex[:8]}")


def copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the mode of `source` and, where that is permitted, its group and owner."""
    status = source.stat()
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(destination, -1, status.st_gid)
            os.chown(destination, status.st_uid, -1)
    shutil.copymode(source, destination)


def write_file_atomically(destination: Path, content: bytes) -> None:
    """Write `content`, keeping the permissions of an existing file and any link to it."""
    if destination.exists() and not destination.is_file():  # A device or a pipe.
        destination.write_bytes(content)
        return
    destination = destination.resolve()
    temporary_path = build_hidden_path(destination)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.exists():
            temporary_path.touch(PRIVATE_FILE_MODE)
            temporary_path.write_bytes(content)
            copy_permissions(destination, temporary_path)
        else:
            temporary_path.write_bytes(content)
        try:
            temporary_path.replace(destination)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            destination.write_bytes(content)  # A mount point cannot be replaced.
    finally:
        temporary_path.unlink(missing_ok=True)
