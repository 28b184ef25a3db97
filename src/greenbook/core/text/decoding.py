"""Bytes from a pipe or a file, read as the person meant them."""

from __future__ import annotations

import codecs
import os
from contextlib import suppress

from greenbook.core.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    Tell = Callable[[str, str], None]  # is given a file's name, and the encoding it was read in

MAX_INPUT_BYTES = 20 * 2**20

ENCODING_VARIABLE = "GREENBOOK_ENCODING"  # --encoding sets it, so the engine and its tools agree

# cp1250 and cp1254 are no candidates, since with them £5 is read as Ł5.
_LATIN = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252"
# These would turn café into cafй, so they are candidates only for text with a word in their style.
_OTHER_SCRIPTS = "cp1251 koi8-r cp1253 cp1255 cp1256 cp932 euc-jp gb18030 big5 cp949"
_WORD_BEYOND_ASCII = rb"[\xc0-\xff]{3}|[\xa1-\xff]{4}|(?:[\x81-\x9f][@-~\x80-\xfc]){2}"
_WIDE_ASCII = rb"(?:[ -~]\0){2}|(?:\0[ -~]){2}|[\n ]\0|\0[\n ]"


def read_bytes(path: Path, limit: int = MAX_INPUT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = b"" if path.stat().st_size > limit else file.read(limit + 1)
        if max(len(data), path.stat().st_size) > limit:
            raise too_large(str(path), limit)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return data


def read_text(path: Path, limit: int = MAX_INPUT_BYTES) -> str:
    return decode_text(read_bytes(path, limit), str(path), tell_host)


def tell_host(name: str, encoding: str) -> None:
    from greenbook.core.host import current_host
    from greenbook.core.text.printable import printable

    current_host.get().notice(printable(encoding_note(name, encoding)))


def encoding_note(name: str, encoding: str) -> str:
    return f"{name}: read as {encoding}. If that is wrong, name another with --encoding."


def too_large(name: str, limit: int = MAX_INPUT_BYTES) -> InputError:
    return InputError(f"{name} is too large: the limit is {limit // 2**20} MB. Send a part of it.")


def decode_text(data: bytes, name: str, tell: Tell | None = None, encoding: str = "") -> str:
    """Every kind of line end becomes a newline. `tell` hears of a reading that may be wrong."""
    encoding = encoding_of(data, name, encoding)
    try:
        text, is_sure = data.decode(encoding), encoding.startswith("utf-8") or is_marked(data)
    except UnicodeError:
        raise not_text(name) from None
    if _is_binary(text):
        raise not_text(name)
    if tell and not is_sure:
        tell(name, encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes, name: str, given: str = "") -> str:
    """UTF-8 and a byte-order mark speak for themselves, whatever is `given`."""
    with suppress(UnicodeDecodeError):  # chardet takes longer to load than a whole warm answer
        if "\0" not in data.decode():
            return "utf-8-sig"
    given = given or os.environ.get(ENCODING_VARIABLE, "")
    if given and not is_marked(data):
        return codec_named(given)
    if _is_mostly_utf8(data):
        return "utf-8-sig"
    import re

    import chardet

    candidates = f"{_LATIN} {_OTHER_SCRIPTS}" if re.search(_WORD_BEYOND_ASCII, data) else _LATIN
    found = chardet.detect(
        data, include_encodings=candidates.split(), compat_names=False, max_bytes=len(data)
    )
    # Nearly any bytes are valid UTF-16, so without a mark it must show some ASCII.
    is_wide = (found["encoding"] or "").endswith(("-le", "-be")) and not is_marked(data)
    if not found["encoding"] or (is_wide and not re.search(_WIDE_ASCII, data)):
        raise not_text(name)
    return found["encoding"]


def _is_mostly_utf8(data: bytes) -> bool:
    """For one stray byte chardet picks a code page, which garbles every other accent.

    As UTF-8 it is refused instead.
    """
    text = data.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "\0" not in text and beyond_ascii > 2 * text.count("\ufffd")


def is_marked(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE))


def codec_named(label: str) -> str:
    try:
        "a".encode(label)  # which refuses codecs that are not for text, such as base64
        return codecs.lookup(label).name
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding '{label}'. Name one such as cp1250, cp1251 or shift_jis."
        ) from None


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


class NotTextError(InputError, UnicodeError):
    pass


def not_text(name: str) -> InputError:
    return NotTextError(
        f"{name} is binary data, or text in an unknown or mixed encoding. Save it as UTF-8 text, "
        "or name its encoding with --encoding. Images and documents can be attached with -f."
    )


def _is_binary(text: str) -> bool:
    start = text[:8192]
    controls = sum(char < " " and char not in "\a\b\t\n\v\f\r\x1a\x1b" for char in start)
    return "\0" in text or controls > max(2, len(start) // 50)


def from_system(text: str) -> str:
    """An argument or typed line, whose undecodable bytes Python keeps as lone surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        try:
            return decode_text(text.encode(errors="surrogateescape"), "The text")
        except UnicodeEncodeError:
            return storable(text)
    return text


def storable(text: str) -> str:
    """Join surrogate pairs that arrived apart and replace strays: UTF-8 can hold neither."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
