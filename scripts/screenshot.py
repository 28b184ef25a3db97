"""Retake docs/page.png from a real run:  .venv/bin/python -m scripts.screenshot"""

import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.browser import chromium
from tests.support.command import Greenbook
from tests.support.provider import Provider
from tests.support.server import HOTEL, Server

PICTURE = Path(__file__).resolve().parents[1] / "docs/page.png"
EARLIER = ["bookings by channel in December 2025", "monthly revenue by hotel in 2025"]
QUESTION = "top 3 countries by revenue in 2025"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Provider() as provider,
        closing(Greenbook(Path(folder), provider)) as greenbook,
        chromium() as browser,
    ):
        server = Server(greenbook, ["-C", HOTEL])
        for number, question in enumerate(EARLIER):
            server.run(str(number), question)
        page = browser.new_page(viewport={"width": 1160, "height": 760})
        page.goto(server.url)
        page.get_by_role("textbox", name="Question").fill(QUESTION)
        page.keyboard.press("Enter")
        page.locator(".chart img").evaluate("image => image.decode()")
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
