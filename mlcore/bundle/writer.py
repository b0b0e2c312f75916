"""Assemble the files of a bundle, and write them to a directory or a zip."""

import contextlib
import functools
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Collection, Iterator, Mapping
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib

from mlcore.bundle.privacy import validate_model_privacy
from mlcore.bundle.train_script import build_train_script
from mlcore.bundle.verification import verify_in_background
from mlcore.cache import CacheKey, get_cache, with_card_metadata
from mlcore.option_specs import Stage
from mlcore.plan import list_options
from mlcore.reporting.json_report import report
from mlcore.reporting.model_card.rendering import (
    build_card_html,
    build_card_markdown,
    build_summary_html,
)
from mlcore.reporting.model_card.summary_sections import CardContext
from mlcore.run import Run
from mlcore.runtime.atomic_write import report_write_errors, write_file_atomically
from mlcore.runtime.cli import BUNDLE_FILES
from mlcore.runtime.exceptions import InputError, build_unknown_name_error
from mlcore.runtime.formatting import quote_path
from mlcore.runtime.predictor import is_bundle, open_bundle
from mlcore.training.trainer import RECORDED_PACKAGES
from mlcore.utils.directory_write import is_writable_target, write_directory, write_files

CARD_RENDERERS = {
    "model_card.html": build_card_html,
    "model_card.md": build_card_markdown,
    "model_summary.html": build_summary_html,
}
RUNTIME_DIRECTORY = "runtime"
# What the runtime package imports, beside the packages that the model needs.
READER_PACKAGES = (
    "babel",
    "chardet",
    "clevercsv",
    "openpyxl",
    "pyarrow",
    "pydantic",
    "python-calamine",
    "xlsxwriter",
)


def _serialize_json(content: Any) -> bytes:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def _build_requirements(run: Run) -> bytes:
    lines = [
        f"# Trained with Python {run.versions['python']}. model.joblib needs these packages:",
        *(f"{name}=={run.versions[name]}" for name in RECORDED_PACKAGES),
        "# The scripts also need these, to read and write files:",
        *(f"{name}=={version(name)}" for name in READER_PACKAGES),
    ]
    return "".join(f"{line}\n" for line in lines).encode()


@functools.cache
def _read_script_files() -> dict[str, bytes]:
    """Return predict.py and the runtime package, by their paths in the bundle."""
    package = Path(str(resources.files("mlcore")))
    files = {"predict.py": (package / "bundle" / "templates" / "predict.py").read_bytes()}
    for path in sorted((package / RUNTIME_DIRECTORY).rglob("*.py")):
        files[path.relative_to(package).as_posix()] = path.read_bytes()
    return files


@contextlib.contextmanager
def _build_and_verify_model_files(run: Run, refit: bool) -> Iterator[dict[str, bytes]]:
    """Yield the model and its scripts, which a subprocess verifies during the `with` block.

    They are cached only once they are verified. They depend on no card metadata but `refit`.
    """
    cache = get_cache(run)
    key = CacheKey(__name__, build_model_files.__qualname__, (refit,))
    if key in cache:
        yield cache[key]
        return
    run = with_card_metadata(run, refit=refit)
    deployed = run.deployed
    validate_model_privacy(deployed)
    script, script_arrays = build_train_script(run)
    model_buffer = io.BytesIO()
    joblib.dump(deployed.model, model_buffer, compress=1)
    files = {
        "model.joblib": model_buffer.getvalue(),
        "schema.json": _serialize_json(deployed.predictor.schema.model_dump(mode="json")),
        "requirements.txt": _build_requirements(run),
        "train.py": script.encode(),
        "rows.npz": script_arrays,
        **_read_script_files(),
    }
    with verify_in_background(files, deployed.predictor):
        yield files
    cache[key] = files


def build_model_files(run: Run, refit: bool) -> dict[str, bytes]:
    """Return the verified model and its scripts, by their paths in the bundle."""
    with _build_and_verify_model_files(run, refit) as model_files:
        return model_files


def build_bundle_files(run: Run, context: CardContext) -> dict[str, bytes]:
    """Return every file of the bundle. The card is rendered while the model is verified."""
    with _build_and_verify_model_files(run, run.plan.refit) as model_files:
        return {
            "report.json": _serialize_json(report(run)),
            "plan.json": _serialize_json(run.plan.to_dict()),
            **{name: render(run, context).encode() for name, render in CARD_RENDERERS.items()},
            **model_files,
        }


def serialize_zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _is_replaceable(destination: Path) -> bool:
    """Return whether writing a bundle to the existing `destination` destroys nothing else."""
    is_zip = destination.suffix.lower() == ".zip"
    if not (destination.is_file() if is_zip else destination.is_dir()):
        return False
    if not (is_bundle(destination) and (open_bundle(destination) / "report.json").exists()):
        return not is_zip and is_writable_target(destination)
    if is_zip:  # It is replaced whole.
        with zipfile.ZipFile(destination) as archive:
            names = {name for name in archive.namelist() if not name.endswith("/")}
        return all(name in BUNDLE_FILES or _is_runtime_file(name, names) for name in names)
    # A bundle of format 1 has no runtime package, so files at its paths are the user's.
    return (destination / RUNTIME_DIRECTORY / "predictor.py").exists() or not any(
        (destination / name).exists() for name in _read_script_files() if name not in BUNDLE_FILES
    )


def _is_runtime_file(name: str, archive_names: Collection[str]) -> bool:
    is_module = name.startswith(f"{RUNTIME_DIRECTORY}/") and name.endswith(".py")
    return is_module and f"{RUNTIME_DIRECTORY}/predictor.py" in archive_names


def validate_destination(output_path: str | os.PathLike[str]) -> Path:
    """Return `output_path` resolved. Raise an `InputError` if a write would fail or destroy data."""
    with report_write_errors(output_path):
        destination = Path(os.path.expanduser(output_path)).resolve()  # noqa: PTH111 (Path's can raise)
        with contextlib.suppress(FileNotFoundError):
            destination.stat()  # `exists` suppresses the error for a name that is too long.
        if destination.exists() and not _is_replaceable(destination):
            raise InputError(
                f"The output path {quote_path(output_path)} contains "
                "something other than a bundle, so it is left as it is. Choose another path."
            )
        existing_path = next(path for path in (destination, *destination.parents) if path.exists())
        if destination.is_file():
            existing_path = destination.parent
        tempfile.TemporaryFile(dir=existing_path).close()
    return destination


def export(
    run: Run, folder: str | os.PathLike[str], *, against: Run | None = None, **card_metadata: Any
) -> Path:
    """Write the bundle of `run` atomically.

    Parameters
    ----------
    run : Run
        The run to export.
    folder : str or path-like
        The output directory, or a zip file if the name ends in ".zip".
    against : Run, optional
        Another run, which the model card compares `run` with.
    **card_metadata
        Card metadata: `name`, `owner`, `purpose`, `excluded_uses`, `favourable` and `refit`.

    Returns
    -------
    pathlib.Path
        The absolute path of the bundle.
    """
    for option in card_metadata:
        if option not in list_options(Stage.EXPORT):
            raise build_unknown_name_error("export option", option, list_options(Stage.EXPORT))
    destination = validate_destination(folder)
    files = build_bundle_files(with_card_metadata(run, **card_metadata), CardContext(against))
    with report_write_errors(folder):
        if destination.suffix.lower() == ".zip":
            write_file_atomically(destination, serialize_zip(files))
        else:
            write_directory(destination, functools.partial(write_files, files), "schema.json")
    return destination
