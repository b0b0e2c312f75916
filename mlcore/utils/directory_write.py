"""Write a set of files to a directory, atomically."""

import contextlib
import errno
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import filelock

from mlcore.runtime.atomic_write import build_hidden_path, copy_permissions

STAGING_PREFIX = ".mlcore-staging-"
PRIVATE_DIRECTORY_MODE = 0o700


def write_directory(destination: Path, populate: Callable[[Path], None], marker: str) -> None:
    """Publish in `destination` the files that `populate` writes to the directory it is given.

    An existing directory is never renamed, so it keeps its mode, may be a mount point, and none
    of its other files is touched. `marker` names a file without which readers reject the
    directory. It is present only while all the other files are, and are of the same write.
    """
    if destination.exists() or not _create_directory(destination, populate):
        _update_directory(destination, populate, marker)


def is_writable_target(directory: Path) -> bool:
    """Return whether `directory` is empty, or holds a write that is running or was killed."""
    # A newly formatted volume has a lost+found directory.
    names = {path.name for path in directory.iterdir()} - {"lost+found"}
    return not names or any(name.startswith(STAGING_PREFIX) for name in names)


def _create_directory(destination: Path, populate: Callable[[Path], None]) -> bool:
    """Return False if another writer created `destination` first."""
    staging_directory = build_hidden_path(destination)
    try:
        staging_directory.mkdir(parents=True)
        populate(staging_directory)
        try:
            staging_directory.rename(destination)
        except OSError:
            if not destination.is_dir():
                raise
            return False
        return True
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _update_directory(destination: Path, populate: Callable[[Path], None], marker: str) -> None:
    staging_directory = destination / f"{STAGING_PREFIX}{uuid.uuid4().hex[:8]}"
    new_directory = staging_directory / "new"
    old_directory = staging_directory / "old"
    with _lock_directory(destination):
        moves: list[tuple[Path, Path]] = []
        try:
            staging_directory.mkdir(PRIVATE_DIRECTORY_MODE)
            new_directory.mkdir()
            populate(new_directory)
            for source, target in _plan_moves(destination, new_directory, old_directory, marker):
                moves.append((source, target))  # First, as an interrupt may follow the rename.
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
        except BaseException:
            # If a rollback fails too, the earlier files stay in the staging directory.
            for source, target in reversed(moves):
                if os.path.lexists(target) and not os.path.lexists(source):
                    target.rename(source)
            shutil.rmtree(staging_directory, ignore_errors=True)
            raise
        # Under the lock, any other staging directory is that of a killed writer.
        for directory in destination.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(directory, ignore_errors=True)


def _plan_moves(
    destination: Path, new_directory: Path, old_directory: Path, marker: str
) -> list[tuple[Path, Path]]:
    """Return the renames that take the old files out, `marker` first, and bring the new ones in."""
    names = [path.relative_to(new_directory) for path in new_directory.rglob("*") if path.is_file()]
    names.sort(key=lambda name: name != Path(marker))
    replaced_names = [name for name in names if os.path.lexists(destination / name)]
    for name in replaced_names:
        if (destination / name).is_dir():
            raise IsADirectoryError(errno.EISDIR, f"{name} is a directory")
        if (destination / name).exists():
            copy_permissions(destination / name, new_directory / name)
    return [
        *((destination / name, old_directory / name) for name in replaced_names),
        *((new_directory / name, destination / name) for name in reversed(names)),
    ]


@contextlib.contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other writers, without leaving a lock file."""
    if sys.platform == "win32":  # It cannot open a directory, but removes a released lock file.
        with filelock.FileLock(directory / f"{STAGING_PREFIX}lock"):
            yield
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        filelock.lock_descriptor(descriptor)
        yield
    finally:
        os.close(descriptor)


def write_files(files: Mapping[str, bytes], directory: Path) -> None:
    """Write each of `files` at its relative path in `directory`."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
