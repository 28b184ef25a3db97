"""A self-contained HTML page: it runs no script, loads nothing, and follows the system's theme."""

from functools import cache
from html import escape
from typing import TYPE_CHECKING

from greenbook.core.text.printable import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'"
)
_STYLE = """
:root { color-scheme: light dark; --paper: #fff; --ink: #1d2420; --faint: #5b675f;
  --panel: #f0f4f1; --rule: #d0d9d3; --accent: #17663c }
@media screen and (prefers-color-scheme: dark) { :root { --paper: #131815; --ink: #e1e8e3;
  --faint: #9aa89f; --panel: #1e2621; --rule: #37443c; --accent: #74d29f } }
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; background: var(--paper);
  color: var(--ink); font: 1rem/1.55 system-ui, sans-serif; overflow-wrap: break-word }
h1 { font-size: 1.5rem } h2 { font-size: 1.2rem } a { color: var(--accent) }
code, pre { font: .9rem/1.45 ui-monospace, monospace; background: var(--panel); border-radius: 4px }
pre { padding: .75rem; overflow-x: auto; tab-size: 4 }
blockquote { margin-left: 0; padding-left: 1rem; border-left: 3px solid var(--rule) }
table { display: block; overflow-x: auto; border-collapse: collapse }
th, td { padding: .3rem .7rem; border: 1px solid var(--rule) }
img, svg { max-width: 100% } .faint { color: var(--faint); font-size: .85rem }
"""


def page(title: str, body: str, style: str = "") -> str:
    """`title` is plain text.

    `body` is HTML, whose untrusted text this module has already escaped.
    """
    return (
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta http-equiv="x-dns-prefetch-control" content="off">\n'
        '<meta name="referrer" content="no-referrer">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{as_text(title)}</title>\n<style>{_STYLE}{style}</style>\n</head>\n"
        f'<body>\n<h1 dir="auto">{as_text(title)}</h1>\n{body}\n</body>\n</html>'
    )


def as_text(text: str) -> str:
    return escape(printable(text))


def from_markdown(text: str) -> str:
    """Convert Markdown to HTML. Raw HTML is shown as text, and an image as a link."""
    return printable(_renderer().render(printable(text)))  # an entity can name a control too


@cache
def _renderer() -> "MarkdownIt":
    from greenbook.core.text.markdown import document_parser

    # A reference definition would vanish from the page, and with it some of the text.
    return document_parser().enable(["table", "strikethrough"]).disable(["image", "reference"])
