"""Text from users, models and files, made harmless for a terminal."""

_C0 = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t\r"}
_C1 = dict.fromkeys(range(0x80, 0xA0), 0xFFFD)
_BIDI_OVERRIDES = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)
_SURROGATES = dict.fromkeys(range(0xD800, 0xE000), 0xFFFD)
_HARMLESS = {**_C0, 0x0D: None, 0x7F: 0x2421, **_C1, **_BIDI_OVERRIDES, **_SURROGATES}


def printable(text: str) -> str:
    """Show each control character as a symbol. Newlines and tabs stay; carriage returns go.

    It works one character at a time, so a sequence split across two chunks is harmless too.
    """
    return text if text.isprintable() else text.translate(_HARMLESS)


def with_hidden_shown(text: str) -> str:
    """For what a user approves: a character that takes no room is written as in <U+200B>."""
    from unicodedata import category

    hidden = (char for char in set(text) if category(char) in ("Cf", "Zl", "Zp"))
    return printable(text.translate({ord(char): f"<U+{ord(char):04X}>" for char in hidden}))


def one_line(text: str, width: int = 60) -> str:
    """Printable text on one line of at most `width` characters."""
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def printable_json(value: object, indent: int | None = 2) -> str:
    """JSON that reads back exactly, with every control character escaped."""
    import json

    text = json.dumps(value, indent=indent, ensure_ascii=False, default=str)
    if text.isascii() and "\x7f" not in text:  # the table below takes long to make
        return text
    return text.translate({code: f"\\u{code:04x}" for code in _HARMLESS if code >= 0x7F})


def first_few(names: list[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
