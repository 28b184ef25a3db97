"""A text file of any size, copied as UTF-8 with plain line ends."""

import gzip
import io
import re
import zlib
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.text.decoding import encoding_of, is_unicode
from greenbook.metrics.sources.files.sidecar import SUFFIX

_CHUNK = 2**22
# Files joined with cat may go on in UTF-8, and one name would then count as two.
_MISREAD_UTF8 = re.compile("Ã[\xa0-\xbf]|â[€‚]")
_MARKUP = re.compile(rb"\W*<(\?xml|!doctype|html|head|meta|style|table)\b", re.IGNORECASE)


def transcode(path: Path, target: Path, given: str) -> list[str]:
    """Return notes for the user. `given` is the `encoding` setting."""
    try:
        with _open(path) as file:
            head = file.read(2**16)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
            raise InputError(
                f"{path} is not text. If it is xlsx, xls or Parquet, name it so. "
                "Save any other workbook as xlsx."
            )
        if _MARKUP.match(head.replace(b"\0", b"")):
            raise InputError(
                f"{path} is a web page or XML. Open it in a spreadsheet and save it as xlsx or CSV."
            )
        encoding = encoding_of(_first_block_beyond_ascii(path), str(path), given)
        _copy(path, target, encoding)
    except UnicodeError as error:
        raise _unknown(path) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Get it again.") from error
    if given or is_unicode(encoding):
        return []
    return [f"read as {encoding}. If that is wrong, set `encoding` in {path.name}{SUFFIX}"]


def _open(path: Path) -> io.BufferedReader | gzip.GzipFile:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if packed else path.open("rb")


def _first_block_beyond_ascii(path: Path) -> bytes:
    """Empty if the whole file is ASCII."""
    with _open(path) as file:
        while block := file.read(_CHUNK):
            if not block.isascii() or b"\0" in block:
                return block + file.readline(_CHUNK)  # so that no character is cut in two
    return b""


def _copy(path: Path, target: Path, encoding: str) -> None:
    host, size = current_host.get(), path.stat().st_size
    with (
        _open(path) as raw,
        io.TextIOWrapper(raw, encoding) as text,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        while chunk := text.read(_CHUNK):
            if "\0" in chunk or (encoding == "cp1252" and _MISREAD_UTF8.search(chunk)):
                raise _unknown(path)
            # Files joined with cat keep a byte-order mark before each header.
            copy.write(chunk.replace("\ufeff", "").replace("\x1a", ""))
            if size > _CHUNK:
                host.progress(f"Reading {path.name}", min(raw.tell(), size), size)


def _unknown(path: Path) -> InputError:
    return InputError(
        f"{path} is binary data, or text in an unknown or mixed encoding. Save it as UTF-8 text, "
        f"or set `encoding` in {path.name}{SUFFIX}."
    )
