"""Reads the parts of a zipped document within a limit: a small zip can unpack to any size."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

from greenbook.core.errors import GreenbookError, InputError

MAX_UNPACKED_BYTES = 100 * 2**20


class Archive:
    """Only the parts that are read count towards the limit, so pictures and films do not."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self._zip = zipfile.ZipFile(BytesIO(data))
        self._parts = {part.filename.lower(): part for part in self._zip.infolist()}
        self._unpacked = 0

    def __contains__(self, path: str) -> bool:
        return path.lower() in self._parts

    def read(self, path: str) -> bytes:
        return b"".join(self.chunks(path))

    def chunks(self, path: str) -> Iterator[bytes]:
        part = self._parts[path.lower()]
        self._unpacked += part.file_size  # zipfile gives no more than the size that is declared
        if self._unpacked > MAX_UNPACKED_BYTES:
            limit = MAX_UNPACKED_BYTES // 2**20
            raise InputError(
                f"{self.name} unpacks to over {limit} MB. Save it as text, or send a part."
            )
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(path)  # zipfile unpacks the other kinds with no bound
        with self._zip.open(part) as file:
            while chunk := file.read(2**16):
                yield chunk


@contextmanager
def opened(data: bytes, name: str, kind: str) -> Iterator[Archive]:
    """Any failure inside the block is reported as a damaged `kind`, such as "Word document"."""
    try:
        yield Archive(data, name)
    except GreenbookError:
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        raise InputError(f"{name} is a damaged {kind}. Save a new copy of it.") from error
