"""An input file: its checksum, its compression and its text encoding."""

import codecs
import gzip
import hashlib
import io
import json
import re
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

import pydantic_core

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.wording import counted
from irisaudit.importers import limits

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".eval")
BLOCK = 2**18
_JSON = json.JSONDecoder(strict=False)
# Left to choose among all that it knows, chardet takes short files for DOS code pages.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "mac-roman",
    "gb18030", "big5", "cp932", "euc-jp", "cp949",
)  # fmt: skip


def legible(path: str) -> str:
    """A path as text that can be stored. Python keeps the bytes that it could not decode as half surrogates."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="ignore")
    except (LookupError, ValueError):
        raise IrisauditError(
            f"There is no encoding {excerpt(name)}. Give one such as utf-8, cp1252, mac-roman or gbk."
        ) from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


class InputFile:
    def __init__(self, path: Path, encoding: str | None = None, subfolders: tuple[str, ...] = ()) -> None:
        self.path, self._encoding = path, encoding and _known_encoding(encoding)
        self.subfolders = subfolders  # those between a folder that was imported and the file
        self.name = legible(path.name)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.question: str | None = None
        self.values_met: set[str | float] = set()  # those of --yes and --no
        self._raw: BinaryIO | None = None
        self._sha256: str | None = None
        self._hashing: threading.Thread | None = None
        try:
            self.size = path.stat().st_size
            with path.open("rb") as file:
                self._gzipped = file.read(2) == b"\x1f\x8b"
        except OSError as error:
            raise IrisauditError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
        if self.size > limits.FILE_BYTES:
            raise self.error(f"it is over {limits.FILE_BYTES >> 30} GB. Split it.")
        plain = Path(self.name.removesuffix(".gz"))
        self.suffix = plain.suffix.lower()
        self.stem = plain.stem if self.suffix in (*SUFFIXES, ".txt") else plain.name

    def error(self, problem: str, place: str | None = None) -> IrisauditError:
        return IrisauditError(f"{self.name}{f', {place}' if place else ''}: {problem}")

    def too_large(self, most_bytes: int) -> IrisauditError:
        return self.error(f"it unpacks to over {most_bytes >> 20:,} MB. Save it as CSV or JSON Lines.")

    def note(self, text: str) -> None:
        if text not in self.notes:  # a file may be read more than once
            self.notes.append(text)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def ask(self, question: str) -> None:
        """Stop the import, since the file has two meanings. A preview goes on, so that the app can take the answer."""
        self.question = self.question or question

    @property
    def share_read(self) -> float:
        """How far the newest reader has come."""
        return self._raw.tell() / max(1, self.size) if self._raw and not self._raw.closed else 0.0

    def open(self) -> BinaryIO:
        if not self._gzipped:
            self._raw = plain = self.path.open("rb", buffering=2**20)
            return plain
        unpacked = gzip.open(self.path)  # noqa: SIM115
        self._raw = cast(BinaryIO, unpacked.fileobj)
        return cast(BinaryIO, unpacked)

    def blocks(self, ceiling: int = limits.FILE_BYTES, size: int = BLOCK) -> Iterator[bytes]:
        most, total = limits.most_unpacked(self.size, ceiling), 0
        try:
            with self.open() as file:
                while block := file.read(size):
                    if (total := total + len(block)) > most:
                        advice = "Unpack it first" if most < ceiling else "Split it, or save it as JSON Lines"
                        raise self.error(f"it holds over {most >> 20:,} MB. {advice}.")
                    yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"the gzip data is damaged ({error}). Download or compress it again.") from None

    @cached_property
    def start(self) -> bytes:
        return next(self.blocks(), b"")

    def hash_meanwhile(self) -> None:
        """Work out `sha256` in a thread, which does not hold up the program's end."""
        self._hashing = threading.Thread(target=self._try_to_hash, daemon=True)
        self._hashing.start()

    def _try_to_hash(self) -> None:
        with suppress(IrisauditError, OSError):  # whoever needs the hash meets the same error
            self._sha256 = self._hash()

    @property
    def sha256(self) -> str:
        if self._hashing:
            self._hashing.join()
        self._sha256 = self._sha256 or self._hash()
        return self._sha256

    def _hash(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()

    @cached_property
    def encoding(self) -> str:
        if self._encoding:
            return self._encoding
        # ASCII tells nothing, and the first other character may come late in a file.
        telling = next((block for block in self.blocks() if not block.isascii() or b"\0" in block), None)
        if telling is None:
            return "utf-8"
        import chardet  # slow to load

        found = chardet.detect(telling, prefer_superset=True, include_encodings=_ENCODINGS, max_bytes=BLOCK)["encoding"]
        if found is None:
            raise self.error("it is no text file. Save it as CSV, JSON, JSON Lines, Parquet or .xlsx.")
        if not found.lower().startswith("utf"):
            accented = [line for line in telling.splitlines() if not line.isascii()]
            # A short line in another encoding can be valid UTF-8 by chance, but not one line in ten.
            if 10 * sum("\ufffd" not in line.decode(errors="replace") for line in accented) > len(accented):
                raise self.error(
                    "some of its lines are UTF-8 and others are not. Save it again as UTF-8 or, if it has one encoding "
                    f"after all, name that with {Option.ENCODING}."
                )
            words = re.findall(r"[a-zA-Z]{0,12}[^\0-\x7f]{1,12}[a-zA-Z]{0,12}", telling.decode(found, errors="ignore"))
            self.warn(
                f"it is not UTF-8, and was read as {found}, which gives {excerpt(' '.join(words[:4]))}. "
                f"If that looks wrong, name its encoding with {Option.ENCODING}."
            )
        return found

    def _undecodable(self) -> IrisauditError:
        return self.error(
            f"it is not valid {self.encoding}. Save it again as UTF-8, or name its encoding with {Option.ENCODING}."
        )

    def lines(self, *, keep_endings: bool = True) -> Iterator[str]:
        """Lines with their endings as they are, or else with line feeds, which is twice as fast."""
        encoding = self.encoding
        text: TextIO = io.TextIOWrapper(self.open(), encoding, newline="" if keep_endings else None)
        try:
            with text:
                while line := text.readline(limits.LINE_CHARS):
                    if len(line) == limits.LINE_CHARS:
                        raise self.error(f"a line has over {limits.LINE_CHARS:,} characters. Shorten it.")
                    yield line
        except UnicodeError:
            raise self._undecodable() from None

    @cached_property
    def opening(self) -> str:
        return self.start.decode(self.encoding, errors="ignore").lstrip()

    @cached_property
    def document(self) -> Any:
        """The whole file as JSON."""
        data = b"".join(self.blocks(limits.WHOLE_FILE_BYTES))
        try:
            return self.parse_json(data.decode(self.encoding))
        except UnicodeError:
            raise self._undecodable() from None

    def parse_json(self, text: str, place: str | None = None) -> Any:
        try:  # several times faster, but stricter than the files that people have, and less clear about a fault
            return pydantic_core.from_json(text, cache_strings="keys")
        except (ValueError, TypeError):
            pass
        try:
            return _JSON.decode(text)
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON ({error.msg}). Mend it there; the file may have been cut short."
            raise self.error(problem, place or f"line {error.lineno}") from None
        except RecursionError:
            raise self.error(f"it nests over {limits.NESTING} levels deep. Flatten it.", place) from None
        except ValueError:
            raise self.error("it holds a number with thousands of digits. Put that in quotes.", place) from None


class FileGroup(InputFile):
    """Many files of one record each, which make one table."""

    def __init__(self, members: Sequence[InputFile]) -> None:
        super().__init__(members[0].path)
        self._members = members
        self.notes = [note for member in members for note in member.notes]
        self.warnings = [warning for member in members for warning in member.warnings]
        self.question = next(filter(None, (member.question for member in members)), None)
        if len(members) > 1:
            self.name = f"{self.name} and {counted(len(members) - 1, 'more files')}"

    def _hash(self) -> str:
        return hashlib.sha256(" ".join(sorted(member.sha256 for member in self._members)).encode()).hexdigest()
