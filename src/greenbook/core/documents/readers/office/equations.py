"""Office's equations, as LaTeX."""

from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.office.package import attribute, is_on

_FORMS = {
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "{{}}_{sub}^{sup}{e}",
    "limLow": "\\underset{lim}{e}",
    "limUpp": "\\overset{lim}{e}",
    "func": "\\operatorname{fName}{e}",
}
_ACCENTS = {
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0305": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u20d7": "vec",
    "⏟": "underbrace",
    "⏞": "overbrace",
}
_ESCAPES = str.maketrans({char: f"\\{char}" for char in "{}%#$_"})


def equation(node: Element) -> str:
    return f"${text}$" if (text := _latex(node).strip()) else ""


def _latex(node: Element) -> str:
    def part(tag: str) -> str:
        return "".join(map(_latex, node.findall(tag)))

    def setting(tag: str, default: str) -> str:
        return attribute(node, f"{node.tag}Pr/{tag}", default=default)

    match node.tag:
        case "t":
            return (node.text or "").translate(_ESCAPES)
        case "del" | "moveFrom":
            return ""
        case "f":
            command = "genfrac{}{}{0pt}{}" if setting("type", "") == "noBar" else "frac"
            return f"\\{command}{{{part('num')}}}{{{part('den')}}}"
        case "rad":
            degree = "" if is_on(node, "radPr/degHide") else part("deg")
            return f"\\sqrt{degree and f'[{degree}]'}{{{part('e')}}}"
        case "d":
            inside = setting("sepChr", "|").join(map(_latex, node.findall("e")))
            left, right = setting("begChr", "("), setting("endChr", ")")
            return left.translate(_ESCAPES) + inside + right.translate(_ESCAPES)
        case "nary":
            limits = {"_": part("sub"), "^": part("sup")}
            bounds = "".join(f"{sign}{{{limit}}}" for sign, limit in limits.items() if limit)
            return f"{setting('chr', '∫')}{bounds}{{{part('e')}}}"
        case "acc" | "groupChr":
            sign = setting("chr", "\u0302" if node.tag == "acc" else "⏟")
            return f"\\{_ACCENTS.get(sign, f'overset{{{sign}}}')}{{{part('e')}}}"
        case "bar":
            return f"\\{'over' if setting('pos', '') == 'top' else 'under'}line{{{part('e')}}}"
        case "phant" if setting("show", "1") in ("0", "off", "false"):
            return ""
        case "m" | "eqArr":
            rows = " \\\\ ".join(map(_latex, node.findall("mr" if node.tag == "m" else "e")))
            return f"\\begin{{matrix}}{rows}\\end{{matrix}}"
        case "mr":
            return " & ".join(map(_latex, node.findall("e")))
        case tag if tag in _FORMS:
            parts = {child.tag: f"{{{_latex(child)}}}" for child in node}
            empty = dict.fromkeys(("e", "sub", "sup", "lim", "fName"), "{}")
            return _FORMS[tag].format_map(empty | parts)
    return "".join(map(_latex, node))
