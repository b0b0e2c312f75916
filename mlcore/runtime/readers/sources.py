"""Load and decompress the bytes of a file, within the size limit."""

import codecs
import gzip
import io
import mmap
import os
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..exceptions import InputError, Undecided, build_unknown_name_error
from ..formatting import quote_path, quote_value
from .size_limits import get_max_bytes, validate_byte_count

Content = bytes | mmap.mmap
MIN_MMAP_BYTES = 1 << 23  # Copying a larger file takes a notable fraction of the read time.
ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_GZIP_SIGNATURE = b"\x1f\x8b"
_SIGNATURE_SEARCH_BYTES = 200
WORKBOOK_MEMBER_NAMES = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
UNSUPPORTED_SIGNATURES = {
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb'\s*(?:\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(?:!doctype|html|table|\?xml)": "HTML or XML",
}


@dataclass(frozen=True)
class Upload:
    """A file that is held in memory."""

    name: str
    content: Content = field(repr=False)


def load_file(path: str | os.PathLike[str]) -> Upload:
    file_path = Path(path).expanduser()
    try:
        validate_byte_count(byte_count := file_path.stat().st_size)
        if byte_count < MIN_MMAP_BYTES:
            return Upload(file_path.name, file_path.read_bytes())
        with file_path.open("rb") as stream:
            return Upload(file_path.name, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise InputError(
            f"Cannot open {quote_path(path)}: {error.strerror}. Check the path."
        ) from None


def unpack_file(upload: Upload, member: str | None) -> tuple[str, Content]:
    """Return the container type (text, workbook or parquet) of `upload`, and its content."""
    content = upload.content
    validate_byte_count(len(content))
    try:
        if content[:2] == _GZIP_SIGNATURE:
            content = _decompress_gzip(content)
        elif content[:4] == ZIP_SIGNATURE and not _is_workbook(content):
            content = _extract_zip_member(content, member)
        if _is_workbook(content):
            return "workbook", content
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(
            f"{quote_value(upload.name)} cannot be decompressed ({error}). It may be corrupt or "
            "encrypted. Save it again, without a password."
        ) from None
    for signature, format_name in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, content[:_SIGNATURE_SEARCH_BYTES].removeprefix(codecs.BOM_UTF8)):
            raise InputError(
                f"{quote_value(upload.name)} is {format_name}, which is not a supported format. Use a "
                "CSV, Excel or Parquet file."
            )
    return ("parquet" if content[:4] == content[-4:] == b"PAR1" else "text"), content


def _decompress_gzip(content: Content) -> bytes:
    with gzip.open(io.BytesIO(content)) as stream:
        # The size field of a gzip file can be wrong, so measure by seeking, which buffers nothing.
        validate_byte_count(stream.seek(get_max_bytes() + 1))
        stream.seek(0)
        return stream.read()


def _is_workbook(content: Content) -> bool:
    if content[:4] != ZIP_SIGNATURE:
        return content[:4] == XLS_SIGNATURE
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        validate_byte_count(sum(member.file_size for member in archive.infolist()))
        return bool(WORKBOOK_MEMBER_NAMES & set(archive.namelist()))


def _extract_zip_member(content: Content, member: str | None) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        file_names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        if not file_names:
            raise InputError("The zip archive is empty. Add a CSV, Excel or Parquet file to it.")
        if len(file_names) > 1 and member is None:
            choices = dict.fromkeys(file_names, "read this one")
            raise Undecided(f"The zip archive contains {len(file_names)} files.", "sheet", choices)
        if len(file_names) > 1 and member not in file_names:
            raise build_unknown_name_error("zip member", member, file_names)
        name = member if member in file_names else file_names[0]
        return archive.read(name)[: archive.getinfo(name).file_size]
