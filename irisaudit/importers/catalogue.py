"""Public sets by name: where they are, their licence and columns, and their download."""

import hashlib
import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from irisaudit.core import paths
from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.wording import counted
from irisaudit.importers import limits
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import Table

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str | None = None

    def __post_init__(self) -> None:
        if urlsplit(self.url).scheme not in ("http", "https") or not self.name.strip("."):
            raise ValueError(f"{self.url} is no http(s) address of a file")

    @property
    def name(self) -> str:
        return Path(urlsplit(self.url).path).name

    def accepts(self, data: bytes) -> bool:
        """Git may have changed the line ends, which changes no label."""
        forms = (data, data.replace(b"\r\n", b"\n"))
        return self.sha256 is None or any(hashlib.sha256(form).hexdigest() == self.sha256 for form in forms)


@dataclass(frozen=True)
class PublicSet:
    name: str
    title: str
    credit: str
    licence: str
    files: list[Download]
    table: dict[str, Any] = field(default_factory=dict)  # how to read it, if it is a plain table

    @property
    def terms(self) -> str:
        return f"{self.title}, by {self.credit}. Licence: {self.licence}."


def built_in() -> dict[str, PublicSet]:
    return _load(paths.DATASETS / "catalogue.toml")


def sets() -> dict[str, PublicSet]:
    """The built-in sets, overlaid by those of the file that IRISAUDIT_CATALOGUE names, such as a mirror's."""
    own = os.environ.get("IRISAUDIT_CATALOGUE")
    return built_in() | (_load(Path(own)) if own else {})


def with_defaults(table: Table) -> Table:
    """A set that is a plain table is known by its columns. Its judges are taken as far as a file has them."""
    for name, public in built_in().items():
        options = Options(**public.table)
        needed = replace(options, judge=()).named_columns
        if needed and all(table.find(column) is not None for column in needed):
            judges = [column for column in options.judge if table.find(column) is not None]
            return replace(table, format=name, defaults=replace(options, judge=judges))
    return table


def _load(path: Path) -> dict[str, PublicSet]:
    try:
        return {
            name: PublicSet(name, **entry | {"files": [Download(**file) for file in entry["files"]]})
            for name, entry in tomllib.loads(path.read_text(encoding="utf-8-sig")).items()
        }
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise IrisauditError(
            f"The catalogue {path} cannot be read ({first_problem(error)}). Give each set a title, credit, licence "
            "and files."
        ) from None


def cache_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("IRISAUDIT_CACHE") or shared / "irisaudit")


def fetch(public: PublicSet) -> list[InputFile]:
    """The set's files, downloaded unless they are in the cache. The first one's notes give the licence."""
    folder = cache_folder() / public.name
    for download in public.files:
        path = folder / download.name
        try:
            if not (path.is_file() and download.accepts(path.read_bytes())):
                path.unlink(missing_ok=True)
                _download(public, download, folder)
        except OSError as error:
            raise IrisauditError(
                f"{path} cannot be saved ({error.strerror}). Set IRISAUDIT_CACHE to a folder that you can write to."
            ) from None
    files = [InputFile(folder / download.name) for download in public.files]
    unchecked = [download.name for download in public.files if not download.sha256]
    files[0].note(public.terms)
    files[0].note(
        f"Checksums match for {len(files) - len(unchecked)} of {counted(len(files), 'files')}"
        + (f"; none is known for {', '.join(unchecked)}." if unchecked else ".")
    )
    return files


def _download(public: PublicSet, download: Download, folder: Path) -> None:
    """pooch saves a file whole or not at all, and one without a checksum is trusted once it is there."""
    import pooch  # slow to load
    import requests

    def refuse_web_page(reply: requests.Response, **_: Any) -> None:
        if reply.status_code == 200 and "text/html" in reply.headers.get("Content-Type", ""):
            raise requests.RequestException("a web page came instead, perhaps a network's sign-in")

    def limit_size(reply: requests.Response, **_: Any) -> None:
        """A server's own word on the size may be absent or wrong, so the bytes are counted as they come."""
        too_large = IrisauditError(
            f"{download.url} is over {limits.DOWNLOAD_BYTES >> 20:,} MB, which is the limit for a download. Download "
            "it yourself, and import the file."
        )
        pieces = reply.iter_content

        def counted_pieces(chunk_size: int) -> Iterator[bytes]:
            total = 0
            for piece in pieces(chunk_size):
                if (total := total + len(piece)) > limits.DOWNLOAD_BYTES:
                    raise too_large
                yield piece

        if (stated := reply.headers.get("Content-Length", "")).isdecimal() and int(stated) > limits.DOWNLOAD_BYTES:
            raise too_large
        vars(reply)["iter_content"] = counted_pieces

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(
        timeout=TIMEOUT_SECONDS, hooks={"response": [refuse_web_page, limit_size]}, chunk_size=2**16
    )
    try:
        # pooch's own check of the checksum would refuse a file whose line ends Git has changed.
        saved = Path(pooch.retrieve(download.url, None, download.name, folder, downloader=downloader))
    except requests.RequestException as error:
        cause = "It may have moved." if isinstance(error, requests.HTTPError) else "Are you offline?"
        raise IrisauditError(
            f"{download.url} could not be downloaded ({first_problem(error)}). {cause} Try again, or get the file "
            f"another way and put it in {folder}."
        ) from None
    if not download.accepts(saved.read_bytes()):
        saved.unlink()
        raise IrisauditError(
            f"{download.url} does not have the checksum that the catalogue lists for {public.name}, so nothing was "
            "imported. If its authors have changed it, download it yourself and import the file."
        )
