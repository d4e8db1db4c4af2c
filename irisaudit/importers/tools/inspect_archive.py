"""Inspect's .eval file: a zip with a header and a member per sample, packed with Deflate or Zstandard."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import zstandard

from irisaudit.core.errors import excerpt, first_problem
from irisaudit.importers.files import workbooks
from irisaudit.importers.files.input_file import InputFile

_ZSTANDARD = 93  # the zip format's number for it; zipfile reads it only from Python 3.14
_HEADERS = ("header.json", "_journal/start.json")  # a run that has not ended has only the second
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def matches(file: InputFile) -> bool:
    first_name = file.start[_LOCAL_HEADER.size :]
    return file.suffix == ".eval" or first_name.startswith((b"_journal/", b"samples/", b"header.json"))


def read(file: InputFile) -> tuple[Any, Iterator[Any]]:
    """The header, and the samples one at a time, since their events can be large."""
    archive = workbooks.open_archive(file)
    members = {member.filename: member for member in archive.infolist()}  # a retried sample is written again
    header = next((members[name] for name in _HEADERS if name in members), None)
    if header is None:
        raise file.error("it is no Inspect log, since it has no header.json. Import the .eval file as it was written.")
    samples = [member for name, member in members.items() if name.startswith("samples/") and name.endswith(".json")]
    if any(member.filename.endswith("/skeleton.json") for member in samples):
        raise file.error("its samples are stored in chunks. Import the log that it was converted from.")
    return _load(file, archive, header), (_load(file, archive, member) for member in samples)


def _load(file: InputFile, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    place = excerpt(member.filename)
    try:
        text = _unpacked(archive, member).decode()
    except (
        zipfile.BadZipFile, zstandard.ZstdError, zlib.error, struct.error, EOFError, RuntimeError, ValueError
    ) as error:  # fmt: skip
        raise file.error(f"it cannot be unpacked ({first_problem(error)}). Copy the log again.", place) from None
    return file.parse_json(text, place)


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Never more than the declared size, which `open_archive` has checked against the limits."""
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    if member.compress_type != _ZSTANDARD:
        raise zipfile.BadZipFile("it is packed with neither Deflate nor Zstandard")
    assert archive.fp is not None
    archive.fp.seek(member.header_offset)
    archive.fp.read(sum(_LOCAL_HEADER.unpack(archive.fp.read(_LOCAL_HEADER.size))))
    packed = archive.fp.read(member.compress_size)
    with zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True) as reader:
        data = reader.read(member.file_size + 1)
    if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile("its size or checksum is wrong")
    return data
