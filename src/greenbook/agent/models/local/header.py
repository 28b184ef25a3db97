"""Reads the start of a GGUF file. The gguf package takes seconds, as it parses the vocabulary."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

from greenbook.core.errors import InputError

_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9


def trained_window(path: Path) -> int | None:
    """The longest context that the model was trained for. Refuses a file that is no GGUF."""
    value = _value(path, b".context_length")
    return value if isinstance(value, int) else None


def model_title(path: Path) -> str:
    """The name that the file gives its model, whatever the file is called."""
    return str(_value(path, b"general.name") or "")


def _value(path: Path, key_ending: bytes) -> int | str | None:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{path} is not a GGUF file. Choose a model in GGUF format.")
            file.seek(12, os.SEEK_CUR)  # the version and the number of tensors
            for _ in range(_number(file)):
                key = file.read(min(_number(file), 65_535))
                kind = _number(file, "I")
                if key.endswith(key_ending) and kind in _FORMATS:
                    return _number(file, _FORMATS[kind])
                if key.endswith(key_ending) and kind == _STRING:
                    return file.read(min(_number(file), 65_535)).decode(errors="replace")
                _skip(file, kind)
    except FileNotFoundError:
        raise InputError(f"There is no model file at {path}. Check the path.") from None
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Choose a GGUF file.") from error
    except (struct.error, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is cut short or damaged. Download it again.") from error
    return None


def _number(file: BinaryIO, code: str = "Q") -> int:
    return int(struct.unpack(f"<{code}", file.read(struct.calcsize(f"<{code}")))[0])


def _skip(file: BinaryIO, kind: int, count: int = 1) -> None:
    if kind == _STRING:
        for _ in range(count):
            file.seek(_number(file), os.SEEK_CUR)
    elif kind == _ARRAY:
        for _ in range(count):
            _skip(file, _number(file, "I"), _number(file))
    else:
        file.seek(count * struct.calcsize(f"<{_FORMATS[kind]}"), os.SEEK_CUR)
