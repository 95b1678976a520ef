"""From a path to the bytes of each file that it stands for: through folders, links, gzip and zip, within the limits."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import IO, NamedTuple

from quiesce.traces import limits
from quiesce.traces.errors import NotATrace, TraceError

STANDARD_INPUT = "<stdin>"
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_UNSEARCHED = (".git", "node_modules")
_PROGRAMS = (".jar", ".whl")
"""Zip archives that hold no run."""
_CHUNK_BYTES = 2**20
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError, ValueError)
"""zipfile raises RuntimeError for an encrypted file, and NotImplementedError for an unknown compression."""

_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class File(NamedTuple):
    name: str
    """One in an archive is named as if the archive were a folder."""
    data: bytearray
    named: bool
    """The user gave its own path."""
    whole: bool = True
    """If not, it goes on past the limit."""


def files_of(path: str) -> Iterator[File | TraceError]:
    if path == "-":
        yield from _Unpacking().files(STANDARD_INPUT, partial(_open, 0), True)
    elif not os.path.isdir(path):
        yield from _Unpacking().files(path, partial(_open, path), True)
    else:
        yield from _under(path)


def _open(file: str | int) -> IO[bytes]:
    return open(file, "rb", closefd=isinstance(file, str))


def _under(folder: str) -> Iterator[File | TraceError]:
    failures: list[OSError] = []
    seen = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=failures.append, followlinks=True):
        places = {
            os.path.realpath(os.path.join(parent, name)): name for name in sorted(folders) if name not in _UNSEARCHED
        }
        folders[:] = [name for place, name in places.items() if place not in seen]
        seen.update(places)
        for file in (os.path.join(parent, name) for name in sorted(names)):
            if os.path.exists(file) and not os.path.isfile(file):
                yield NotATrace(file, "not a regular file")
            else:
                yield from _Unpacking().files(file, partial(_open, file), False)
    yield from (TraceError(str(error.filename), f"cannot be read: {error.strerror}") for error in failures)


class _Unpacking:
    """The limits cover one file with all that is packed in it."""

    def __init__(self) -> None:
        self._bytes, self._files = limits.MAX_FILE_BYTES, limits.MAX_ARCHIVED_FILES

    def files(self, name: str, opener: _Opener, named: bool, depth: int = 0) -> Iterator[File | TraceError]:
        try:
            with opener() as stream:
                start = stream.peek(4)[:4]  # type: ignore[attr-defined]
                if start == _ZIP and not name.endswith(_PROGRAMS):
                    source = stream if stream.seekable() and not depth else io.BytesIO(self._read(stream))
                    yield from self._archive(name, zipfile.ZipFile(source), depth)
                    return
                if start.startswith(_GZIP):
                    data = self._read(gzip.GzipFile(fileobj=stream))
                elif not depth and os.fstat(stream.fileno()).st_size > self._bytes:
                    data, self._bytes = bytearray(stream.read(_CHUNK_BYTES)), -1
                else:
                    data = self._read(stream)
            yield File(name, data, named, whole=self._bytes >= 0)
        except _DAMAGE as error:
            yield TraceError(name, f"the gzip or zip data is damaged, cut short or encrypted ({type(error).__name__})")
        except OSError as error:
            yield TraceError(name, f"cannot be read: {error.strerror or error}")
        except MemoryError:
            yield TraceError(name, "too large for the memory that this process may use")

    def _archive(self, name: str, archive: zipfile.ZipFile, depth: int) -> Iterator[File | TraceError]:
        members = [
            m for m in archive.infolist() if not m.is_dir() and set(m.filename.split("/")).isdisjoint(_UNSEARCHED)
        ]
        self._files -= len(members)
        too_large = TraceError(name, f"what it holds is larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB")
        if depth >= limits.MAX_ARCHIVE_DEPTH:
            yield TraceError(name, f"archives are nested deeper than the limit of {limits.MAX_ARCHIVE_DEPTH}")
        elif self._files < 0:
            yield TraceError(name, f"it holds more files than the limit of {limits.MAX_ARCHIVED_FILES:,}")
        elif sum(member.file_size for member in members) > self._bytes:
            yield too_large
        elif len({os.path.normpath("/" + member.filename) for member in members}) < len(members):
            yield TraceError(name, "two of the files in it have one name")
        else:
            for member in sorted(members, key=lambda member: member.filename):
                inner = name + os.path.normpath("/" + member.filename)
                yield from self.files(inner, partial(archive.open, member), False, depth + 1)
                if self._bytes < 0:
                    yield too_large
                    return

    def _read(self, stream: IO[bytes] | gzip.GzipFile) -> bytearray:
        data = bytearray()
        while self._bytes >= 0 and (chunk := stream.read(_CHUNK_BYTES)):
            data += chunk
            self._bytes -= len(chunk)
        return data
