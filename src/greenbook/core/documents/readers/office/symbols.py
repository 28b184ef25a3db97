"""Symbol fonts draw other signs for ordinary letters: the m of "5 mg" may be shown as μ."""

from functools import cache

from greenbook.core.documents.readers.unread import unread

_PRIVATE = 0xF000  # Office also stores such a sign at this offset
_UNKNOWN = "\0"
_SYMBOL = dict(
    enumerate(
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
        "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
        start=0x20,
    )
) | dict(
    enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑", start=0xA0)
)
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": dict(zip(b'"(*JKLlnopqrx\x9f\xa1\xa7\xa8', "✂☎✉☺😐☹●■☐☐☐☐☒•○▪☐", strict=True))
    | dict(zip(b"\xab\xd8\xdf\xe0\xe1\xe2\xe7\xe8\xf0", "★➢←→↑↓←→⇨", strict=True))
    | dict(zip(b"\xfb\xfc\xfd\xfe", "✗✓☒☑", strict=True)),
    "wingdings 2": dict(zip(b"OPQRST\xa3", "✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {},
    "webdings": dict(zip(b"ar", "✓✗", strict=True)),
}


def in_font(text: str, font: str) -> str:
    if font.lower() not in _FONTS:
        return text
    signs = text.translate(_translation(font.lower()))
    return signs.replace(_UNKNOWN, unread("a symbol"), 1).replace(_UNKNOWN, "")


def symbol(code: int, font: str) -> str:
    """A sign that is named by its number in a font."""
    if font.lower() not in _FONTS and code >> 8 == _PRIVATE >> 8:
        return unread("a symbol")
    return in_font(chr(code), font)


def bullet(text: str, font: str) -> str:
    """Only a tick, a cross or a box says more than a dash."""
    return sign if (sign := in_font(text, font)) in set("☐☑☒✓✔✗✘") else "-"


@cache
def _translation(font: str) -> dict[int, str]:
    signs = dict.fromkeys(range(0x21, 0x100), _UNKNOWN) | {0x20: " "} | _FONTS[font]
    return signs | {_PRIVATE + code: sign for code, sign in signs.items()} | {0xA0: " "}
