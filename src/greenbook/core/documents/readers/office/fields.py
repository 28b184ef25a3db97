"""Word's fields: an instruction, which is not shown, and then its saved result, which is."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.office.package import attribute, is_on
from greenbook.core.documents.readers.office.symbols import symbol
from greenbook.core.documents.readers.unread import unread

_SHOW_NOTHING = {
    *("", "ADDIN", "ADVANCE", "ASK", "FORMTEXT", "IF", "NEXT", "PRIVATE", "RD", "SEQ", "SET"),
    *("TA", "TC", "XE", "PAGE", "NUMPAGES"),
}


@dataclass
class _Field:
    start: Element
    instruction: str = ""
    has_result: bool = False


class Fields:
    """Fields can hold each other, and can run over many paragraphs."""

    def __init__(self) -> None:
        self._open: list[_Field] = []
        self._instructions = 0

    @property
    def in_instruction(self) -> bool:
        return self._instructions > 0

    def follow(self, node: Element) -> str:
        """Take a fldChar or instrText, and return what a field shows in place of a result."""
        step = node.get("fldCharType")
        if step == "begin":
            self._open.append(_Field(node))
            self._instructions += 1
        elif self._open and not step:
            self._open[-1].instruction += node.text or ""
        elif self._open:
            field = self._open.pop() if step == "end" else self._open[-1]
            had_result, field.has_result = field.has_result, True
            if not had_result:
                self._instructions -= 1
                if control := _control(field.start):
                    return control
                return without_result(field.instruction) if step == "end" else ""
        return ""


def without_result(instruction: str) -> str:
    kind, *words = instruction.split() or [""]
    if kind.upper() in ("MACROBUTTON", "GOTOBUTTON"):
        return " ".join(words[1:])
    if found := re.match(r'\s*SYMBOL (\d{1,4}) .*\\f "([^"]+)"', instruction, re.IGNORECASE):
        return symbol(int(found[1]), found[2])
    return "" if kind.upper() in _SHOW_NOTHING else unread("a field with no saved result")


def _control(start: Element) -> str:
    if (box := start.find("ffData/checkBox")) is not None:
        return "☒" if is_on(box, "default" if box.find("checked") is None else "checked") else "☐"
    if (menu := start.find("ffData/ddList")) is not None:
        chosen = int(attribute(menu, "result") or attribute(menu, "default") or 0)
        return attribute(menu, f"listEntry[{chosen + 1}]")
    return ""
