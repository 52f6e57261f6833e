"""The files of a platform's download, a folder or a zip. Nothing is unpacked to disk."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from course.delivery.teaching.platforms import name_on_receipt, stamp_of
from course.errors import CourseError
from course.plumbing.spreadsheets import decoded

LARGEST_FILE_MB = 50  # And the notebooks in one student's zip, together.
LARGEST_DOWNLOAD_MB = 5000
MAX_FILES = 50_000
MAX_NOTEBOOKS_IN_A_ZIP = 50
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError)


@dataclass(frozen=True)
class Upload:
    file: str  # Its path inside the download.
    modified: float
    content: bytes = b""
    problem: str = ""  # Why it could not be read.
    sender: str = ""  # The name on the platform's receipt, if there is one.


@dataclass(frozen=True)
class _Entry:
    file: str
    modified: float
    size: int
    read: Callable[[], bytes]


def uploads_in(download: Path) -> Iterator[Upload]:
    entries = _listed(download)
    if not entries:
        raise CourseError(f"{download} is empty. Give the download that holds the submissions.")
    if any(e.file.endswith("gradebook.db") and not stamp_of(e.file) for e in entries):
        raise CourseError(
            f"{download} holds a class's folder, whose handouts would become attempts. Give only "
            "the submissions."
        )
    if len(entries) > MAX_FILES or sum(map(_readable_size, entries)) > LARGEST_DOWNLOAD_MB * 10**6:
        raise CourseError(
            f"{download} is over the limit of {MAX_FILES:,} files or {LARGEST_DOWNLOAD_MB:,} MB. "
            "Mark it in parts."
        )
    stamps = {entry.file: stamp_of(entry.file) for entry in entries}
    receipts = {e.file: (s, e) for e in entries if (s := stamps[e.file]) and s.rest == ".txt"}
    senders = {(s.account, s.order): _sender(entry) for s, entry in receipts.values()}
    for entry in entries:
        if entry.file not in receipts:
            stamp = stamps[entry.file]
            sender = senders.get((stamp.account, stamp.order), "") if stamp else ""
            yield from (replace(found, sender=sender) for found in _unpacked(_read(entry)))


def _readable_size(entry: _Entry) -> int:
    return entry.size * (entry.size <= LARGEST_FILE_MB * 10**6)


def _listed(download: Path) -> list[_Entry]:
    if download.is_dir():
        paths = {p.relative_to(download).as_posix(): p for p in sorted(download.rglob("*"))}
        return [e for name, path in paths.items() if _matters(name) for e in _on_disk(name, path)]
    if not download.exists():
        raise CourseError(f"{download} does not exist. Give a folder, a zip or a notebook.")
    if download.suffix.lower() != ".zip":
        return _on_disk(download.name, download.resolve())
    try:
        return _members(zipfile.ZipFile(download), "")
    except _BAD_ZIP as error:
        raise CourseError(f"{download} is damaged ({error}). Download it again.") from error


def _matters(name: str) -> bool:
    litter = ("__MACOSX", "Thumbs.db", "desktop.ini")
    return not any(p in litter or p.startswith(".") and p.strip(".") for p in name.split("/"))


def _on_disk(name: str, path: Path) -> list[_Entry]:
    name = name.encode(errors="replace").decode()
    if path.is_symlink():  # It might lead to the answers.
        return [_Entry(name, 0, 0, _refuse_link)]
    if not path.is_file():
        return []
    if path.suffix.lower() == ".zip" and not stamp_of(name) and zipfile.is_zipfile(path):
        try:
            members = _members(zipfile.ZipFile(path), f"{name}/")
            if any(stamp_of(member.file) for member in members):  # A whole download.
                return members
        except _BAD_ZIP:
            pass  # It is reported when it is read as a student's.
    return [_Entry(name, path.stat().st_mtime, path.stat().st_size, path.read_bytes)]


def _refuse_link() -> bytes:
    raise CourseError("it is a link, not a file")


def _members(archive: zipfile.ZipFile, prefix: str) -> list[_Entry]:
    """zipfile never reads more than a member's stated size."""
    names = {member: member.filename.replace("\\", "/") for member in archive.infolist()}
    return [
        _Entry(prefix + name, _time_of(member), member.file_size, partial(archive.read, member))
        for member, name in names.items()
        if not name.endswith("/") and _matters(name)
    ]


def _time_of(member: zipfile.ZipInfo) -> float:
    try:
        return datetime(*member.date_time).timestamp()
    except ValueError:
        return 0


def _read(entry: _Entry) -> Upload:
    try:
        if entry.size != _readable_size(entry):
            raise CourseError(f"it is larger than {LARGEST_FILE_MB} MB")
        return Upload(entry.file, entry.modified, entry.read())
    except _BAD_ZIP as error:
        return Upload(entry.file, entry.modified, problem=f"It could not be read: {error}.")


def _sender(receipt: _Entry) -> str:
    try:
        return name_on_receipt(decoded(_read(receipt).content, receipt.file))
    except CourseError:
        return ""


def _unpacked(upload: Upload) -> list[Upload]:
    """The notebooks in a student's zip, or else the file itself."""
    if not upload.content.startswith(b"PK\x03\x04"):
        return [upload]
    try:
        members = _members(zipfile.ZipFile(io.BytesIO(upload.content)), f"{upload.file}/")
    except _BAD_ZIP:
        return [replace(upload, problem="It is a damaged zip.")]
    notebooks = [member for member in members if member.file.lower().endswith(".ipynb")]
    is_large = sum(member.size for member in notebooks) > LARGEST_FILE_MB * 10**6
    if is_large or len(notebooks) > MAX_NOTEBOOKS_IN_A_ZIP:
        limits = f"{MAX_NOTEBOOKS_IN_A_ZIP} notebooks or {LARGEST_FILE_MB} MB"
        return [replace(upload, problem=f"It is a zip of over {limits}. Unpack it yourself.")]
    return list(map(_read, notebooks)) or [replace(upload, problem="It holds no notebook.")]
