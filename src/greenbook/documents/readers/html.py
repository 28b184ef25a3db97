"""The text of a web page."""

import re

from greenbook.core.errors import InputError
from greenbook.text.decoding import storable


def html_text(html: str | bytes, name: str, encoding: str | None = None) -> str:
    """Return the page as Markdown, without scripts, menus or the addresses of links."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(
        heading_style="ATX",
        strip=["a", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        sub_symbol="<sub>",  # or else 10 with a raised 3 would read as 103
        sup_symbol="<sup>",
    )
    try:
        page = BeautifulSoup(html, "html.parser", from_encoding=encoding)
        for element in page(["script", "style", "template", "svg", "nav"]):
            element.extract()
        text = converter.convert_soup(page)
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply to read. Save it as text.") from error
    return storable(re.sub(r"\n\s*\n", "\n\n", text).replace("\0", "").strip())
