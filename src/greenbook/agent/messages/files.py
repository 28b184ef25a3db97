"""The images and documents in messages: finding, measuring and replacing them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

from pydantic_ai.messages import BinaryContent, ModelMessage

from greenbook.agent.messages.parts import items_of, with_changed
from greenbook.core.documents.readers.pdf import count_pages
from greenbook.core.errors import MissingExtraError

_USUAL_PAGE_BYTES = 50_000
_page_counts: dict[tuple[int, int], int] = {}  # by length and hash, so that no file is kept alive


def files_in(messages: Iterable[ModelMessage]) -> Iterator[BinaryContent]:
    """What the user attached and what tools returned, oldest first, except for plain text."""
    items = (item for message in messages for part in message.parts for item in items_of(part))
    return filter(_is_file, items)


def replace_files(
    messages: Iterable[ModelMessage], change: Callable[[BinaryContent], BinaryContent | str]
) -> list[ModelMessage]:
    """Copies of the messages, with `change` applied in the order of `files_in`."""

    def changed(part: Any) -> Any:
        items = items_of(part)
        if not any(map(_is_file, items)):
            return part
        return replace(part, content=[change(item) if _is_file(item) else item for item in items])

    return with_changed(messages, object, changed)


def page_count(pdf: bytes) -> int:
    """Counts a PDF's pages, or estimates them from its size if it cannot be read."""
    key = (len(pdf), hash(pdf))
    if key not in _page_counts:
        _page_counts[key] = count_pages(pdf) or 1 + len(pdf) // _USUAL_PAGE_BYTES
    return _page_counts[key]


def scaled_down(image: BinaryContent, *, if_over: int, to: int) -> BinaryContent:
    """Both sizes are pixels on the longer side. An image that cannot be read is left as it is."""
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise MissingExtraError("Sending an image", "media") from error

    try:
        with Image.open(BytesIO(image.data), formats=("PNG", "JPEG", "GIF", "WEBP")) as opened:
            if max(opened.size) <= if_over:
                return image
            kind = {"JPEG": "jpeg", "MPO": "jpeg", "WEBP": "webp"}.get(opened.format or "", "png")
            picture = ImageOps.exif_transpose(opened)  # the copy will have no EXIF data
        if picture.mode in ("P", "1"):  # scaled in these modes, thin lines would vanish
            picture = picture.convert("RGBA")
        elif picture.mode == "I;16":  # 16-bit grey, which thumbnail() does not take
            picture = picture.point(lambda value: value / 256).convert("L")
        picture.thumbnail((to, to))
        picture.save(output := BytesIO(), kind, quality=90)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return image
    return BinaryContent(
        output.getvalue(),
        media_type=f"image/{kind}",
        identifier=image.identifier,
        vendor_metadata=image.vendor_metadata,
    )


def _is_file(item: object) -> bool:
    return isinstance(item, BinaryContent) and not item.media_type.startswith("text/")
