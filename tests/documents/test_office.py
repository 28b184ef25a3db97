import re
import zipfile
from datetime import date
from io import BytesIO

import docx
import openpyxl
import pytest
import xlsxwriter
from openpyxl.comments import Comment
from openpyxl.styles import Font

from greenbook.chat.terminal.attachments import gather
from greenbook.core.documents.files import attachment_of
from greenbook.core.documents.readers import archive
from greenbook.core.documents.readers.office import WORKBOOK_NOTE
from greenbook.core.documents.readers.unread import unread, unread_parts
from greenbook.core.errors import InputError

SCHEMAS = "http://schemas.openxmlformats.org"
LINKS = f"{SCHEMAS}/officeDocument/2006/relationships"
STRICT_LINKS = "http://purl.oclc.org/ooxml/officeDocument/relationships"


def package(main, parts, links, namespace=LINKS):
    """`parts` holds each file's XML, and `links` its (kind, path) pairs, both by path."""
    with zipfile.ZipFile(data := BytesIO(), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("[Content_Types].xml", "<Types/>")
        for path, xml in parts.items():
            zipped.writestr(path, re.sub(r"<\w+", rf'\g<0> xmlns:r="{namespace}"', xml, count=1))
        for path, pairs in {"": [("officeDocument", main)], **links}.items():
            folder, _, name = path.rpartition("/")
            each = (
                f'<R Id="{to}" Type="{namespace}/{kind}" Target="/{to}"/>' for kind, to in pairs
            )
            zipped.writestr(f"{folder}/_rels/{name}.rels".lstrip("/"), f"<Rs>{''.join(each)}</Rs>")
    return data.getvalue()


def word(body, namespace=LINKS, **parts):
    main = "word/document.xml"
    xml = {main: f"<document><body>{body}</body></document>"}
    xml |= {kind: f"<{kind}>{content}</{kind}>" for kind, content in parts.items()}
    return read(package(main, xml, {main: [(kind, kind) for kind in parts]}, namespace))


def read(data):
    return attachment_of("file", data).text


def saved(document):
    document.save(data := BytesIO())
    return data.getvalue()


def r(text, settings=""):
    return f"<r><rPr>{settings}</rPr><t>{text}</t></r>"


def p(text, settings=""):
    return f"<p><pPr>{settings}</pPr>{text if '<' in text else r(text)}</p>"


def field(instruction, result=None, data=""):
    end = "" if result is None else f'<r><fldChar fldCharType="separate"/></r>{result}'
    start = f'<r><fldChar fldCharType="begin"><ffData>{data}</ffData></fldChar></r>'
    code = instruction if "<" in instruction else f"<r><instrText>{instruction}</instrText></r>"
    return f'{start}{code}{end}<r><fldChar fldCharType="end"/></r>'


def test_merged_cells_keep_their_columns_and_no_figure_stands_twice():
    document = docx.Document()
    table = document.add_table(4, 3)
    values = ["", "Sales", "", "East", "1", "2", "", "3", "4", "All", "10", ""]
    for at, value in enumerate(values):
        table.cell(*divmod(at, 3)).text = value
    for first, last in [((0, 1), (0, 2)), ((1, 0), (2, 0)), ((3, 1), (3, 2))]:
        table.cell(*first).merge(table.cell(*last))
    inner = table.cell(0, 0).add_table(1, 2)
    inner.cell(0, 0).text, inner.cell(0, 1).text = "a", "b|c"
    assert read(saved(document)).splitlines() == [
        "| <table><tr><td>a</td><td>b\\|c</td></tr></table> | Sales | Sales |",
        "| --- | --- | --- |",
        "| East | 1 | 2 |",
        "| East | 3 | 4 |",
        "| All | 10 | 10 (merged) |",
    ]


def test_a_row_may_start_late_and_a_deleted_row_is_gone():
    a, b = f"<tc>{p('a')}</tc>", f"<tc>{p('b')}</tc>"
    rows = f'<tr>{a}{b}</tr><tr><trPr><del/></trPr>{a}</tr><tr><trPr><gridBefore val="1"/></trPr>'
    assert word(f"<tbl>{rows}{b}</tr></tbl>") == "| a | b |\n| --- | --- |\n|  | b |"


def level(depth, form, pattern, more=""):
    settings = f'<start val="1"/><numFmt val="{form}"/><lvlText val="{pattern}"/>{more}'
    return f'<lvl ilvl="{depth}">{settings}</lvl>'


NUMBERING = (
    '<abstractNum abstractNumId="0">'
    + level(0, "upperRoman", "Article %1")
    + level(1, "decimal", "%1.%2", '<isLgl/><pStyle val="Clause"/>')
    + level(2, "lowerLetter", "(%3)")
    + level(3, "decimal", "[%4]", '<lvlRestart val="0"/>')
    + '</abstractNum><num numId="1"><abstractNumId val="0"/></num>'
    '<num numId="2"><abstractNumId val="0"/></num><num numId="3"><abstractNumId val="0"/>'
    '<lvlOverride ilvl="0"><startOverride val="9"/></lvlOverride></num>'
)


def item(depth, list_id=1, more=""):
    return p("x", f'<numPr><ilvl val="{depth}"/><numId val="{list_id}"/></numPr>{more}')


@pytest.mark.parametrize(
    ("items", "labels"),
    [
        ([(0,), (1,), (2,), (2,), (1,), (2,)], "Article I,1.1,(a),(b),1.2,(a)"),
        ([(0,), (0, 2), (0, 3), (0, 3), (1, 3)], "Article I,Article II,Article IX,Article X,10.1"),
        ([(0,), (3,), (0,), (3,)], "Article I,[1],Article II,[2]"),
        ([(1,), (0,)], "1.1,Article II"),
    ],
)
def test_clauses_are_numbered_as_word_shows_them(items, labels):
    text = word(p("prose").join(item(*each) for each in items), numbering=NUMBERING)
    found = [line.strip().removesuffix(" x") for line in text.splitlines() if line.endswith("x")]
    assert found == labels.split(",")


def test_a_heading_is_numbered_through_its_style_and_a_deleted_clause_takes_no_number():
    styles = (
        '<style styleId="Clause"><pPr><numPr><numId val="1"/></numPr><outlineLvl val="1"/></pPr>'
        '</style><style styleId="Own"><basedOn val="Clause"/></style>'
    )
    gone = p(f"<del>{r('old')}</del>", '<pStyle val="Clause"/><rPr><del/></rPr>')
    body = p("Rent", '<pStyle val="Clause"/>') + gone + p("Term", '<pStyle val="Own"/>')
    body += p("Annex", '<pStyle val="Own"/><numPr><numId val="0"/></numPr>')
    assert (
        word(body, numbering=NUMBERING, styles=styles) == "## 1.1 Rent\n\n## 1.2 Term\n\n## Annex"
    )


BOX = f"<txbxContent>{p('boxed')}</txbxContent>"
MENU = '<ddList><result val="1"/><listEntry val="no"/><listEntry val="yes"/></ddList>'


@pytest.mark.parametrize(
    ("xml", "shown"),
    [
        (f"<oMath><f><num>{r('35w')}</num><den>{r('12')}</den></f></oMath>", r"$\frac{35w}{12}$"),
        (f"<oMath><rad><deg>{r('3')}</deg><e>{r('x')}</e></rad></oMath>", r"$\sqrt[3]{x}$"),
        (
            f"<oMath><sSup><e><d><e>{r('a+b')}</e></d></e><sup>{r('2')}</sup></sSup></oMath>",
            "${(a+b)}^{2}$",
        ),
        (f'<fldSimple instr="DATE">{r("1 May")}</fldSimple>', "1 May"),
        (field("DATE", r("1 May")), "1 May"),
        (field(field("MERGEFIELD sex", r("f")), r("Madam")), "Madam"),
        (r("a") + field("XE rent") + field("DATE"), "a" + unread("a field with no saved result")),
        (field("FORMCHECKBOX", data='<checkBox><default val="0"/><checked/></checkBox>'), "☒"),
        (field("FORMCHECKBOX", data='<checkBox><default val="0"/></checkBox>'), "☐"),
        (field("FORMDROPDOWN", data=MENU), "yes"),
        (f"<sdt><sdtPr><t>no</t></sdtPr><sdtContent>{r('Ann')}</sdtContent></sdt>", "Ann"),
        (f"<moveFrom>{r('a')}</moveFrom><ins>{r('b')}</ins><moveTo>{r('a')}</moveTo>", "ba"),
        (r("a", "<vanish/>") + r("b", '<vanish val="0"/>'), "b"),
        (r("$", "<strike/>") + r("40 ", "<dstrike/>") + r("$30"), "~~$40~~ $30"),
        (r("due", '<highlight val="yellow"/>'), "<mark>due</mark>"),
        ('<r><fldChar fldCharType="begin"/><t>a</t></r>', unread("the text after a broken field")),
        (r("10") + r("3", '<vertAlign val="superscript"/>'), "10<sup>3</sup>"),
        (r("5 ") + r("m", '<rFonts ascii="Symbol"/>') + r("g"), "5 μg"),
        ('<r><sym font="Symbol" char="F0B3"/><sym font="Wingdings" char="F0FE"/></r>', "≥☑"),
        ('<r><sym font="Webdings" char="F021"/></r>', unread("a symbol")),
        ("<r><t>3</t><noBreakHyphen/><t>5</t></r>", "3-5"),
        (
            f"<r><AlternateContent><Choice>{BOX}</Choice><Fallback>{BOX}</Fallback>"
            "</AlternateContent></r>",
            "boxed",
        ),
        (
            '<r><drawing><inline><docPr descr="A map"/><pic><blip/></pic></inline></drawing></r>',
            f"{unread('a picture')} (described as: A map)",
        ),
        ("<r><object><imagedata/><OLEObject/></object></r>", unread("an embedded object")),
    ],
)
def test_a_paragraph_reads_as_it_is_shown(xml, shown):
    assert word(p(xml)) == shown


@pytest.mark.parametrize("namespace", [LINKS, STRICT_LINKS])
def test_notes_comments_and_the_headers_that_are_shown_are_read(namespace):
    marks = '<r><t>$250</t><footnoteReference id="7"/><commentReference id="0"/></r>'
    section = '<headerReference type="default" r:id="header"/>'
    section += '<footerReference type="first" r:id="footer"/>'
    text = word(
        f"{p(marks)}<sectPr>{section}</sectPr>",
        namespace,
        header=p("Draft"),
        footer=p("Never shown"),
        footnotes=f'<footnote id="6">{p("Old")}</footnote><footnote id="7">{p("Net")}</footnote>',
        comments=f'<comment id="0" author="Legal">{p("Too low")}</comment>',
    )
    assert text.split("\n\n") == [
        "Page header: Draft",
        "$250[^1][^comment 1]",
        "[^1]: Net",
        "[^comment 1]: (Legal) Too low",
    ]


def shape(*lines, role="", settings=""):
    place = f'<ph type="{role}"/>' if role else ""
    body = "".join(f"<p><pPr>{settings}</pPr><r><t>{line}</t></r></p>" for line in lines)
    return f"<sp><nvSpPr><nvPr>{place}</nvPr></nvSpPr><txBody>{body}</txBody></sp>"


def slide(*shapes):
    return f"<sld><cSld><spTree>{''.join(shapes)}</spTree></cSld></sld>"


def test_each_slide_is_a_page_in_the_order_of_the_show():
    def points(code, value):
        return f'<numRef><formatCode>{code}</formatCode><pt idx="0"><v>{value}</v></pt></numRef>'

    east, one, two = (
        f"<tc><txBody><p><r><t>{text}</t></r></p></txBody></tc>" for text in ("East", 1, 2)
    )
    steps = shape("Mix", "Bake", settings='<buAutoNum type="alphaLcParenR" startAt="2"/>')
    main = "ppt/presentation.xml"
    parts = {
        main: '<presentation><sldIdLst><sldId id="9" r:id="2"/><sldId id="8" r:id="1"/>'
        "</sldIdLst></presentation>",
        "2": slide(f"<grpSp>{steps}<pic><blip/></pic></grpSp>", shape("Plan", role="title")),
        "1": slide(
            f'<graphicFrame><tbl><tr>{east}{one}</tr><tr><tc vMerge="1"/>{two}</tr></tbl>'
            '</graphicFrame><graphicFrame><chart r:id="chart"/></graphicFrame>'
        ),
        "notes": slide(shape("Smile", role="body"), shape("1", role="sldNum")),
        "layout": slide(shape("Click to add a title", role="title"), shape("Confidential")),
        "chart": f"<chartSpace><ser><tx><v>Share</v></tx><cat>{points('mmm yyyy', 45352)}</cat>"
        f"<val>{points('0%', 0.25)}</val></ser></chartSpace>",
    }
    links = {
        main: [("slide", "1"), ("slide", "2")],
        "2": [("notesSlide", "notes"), ("slideLayout", "layout")],
        "1": [("chart", "chart")],
    }
    assert attachment_of("a", package(main, parts, links)).as_prompt().split("\n\n") == [
        '<file name="a">\n[Page 1]\n# Plan',
        "b) Mix\nc) Bake",
        unread("a picture"),
        "Confidential",
        "Speaker's notes: Smile",
        "[Page 2]\n| East | 1 |\n| --- | --- |\n| East | 2 |",
        "Chart",
        "|  | Share |\n| --- | --- |\n| 2024-03-01 | 25% |\n</file>",
    ]


def test_a_slide_takes_its_numbering_from_its_layout():
    own = shape("Costs", "Risks", role="body").replace("<ph", '<ph idx="1"')
    numbers = '<txBody><lstStyle><lvl1pPr><buAutoNum type="arabicPeriod"/></lvl1pPr></lstStyle>'
    main = "ppt/presentation.xml"
    parts = {
        main: '<presentation><sldIdLst><sldId r:id="1"/></sldIdLst></presentation>',
        "1": slide(own),
        "layout": slide(own.replace("<txBody>", numbers)),
    }
    links = {main: [("slide", "1")], "1": [("slideLayout", "layout")]}
    assert read(package(main, parts, links)) == "1. Costs\n2. Risks"


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (0.256, "0.0%", "25.6%"),
        (date(2024, 3, 1), "mm-dd-yy", "2024-03-01"),
        (-1234.5, '"£"#,##0.00;("£"#,##0.00)', "(£1,234.50)"),
        (-5, "0.00;[Red]0.00", "-5.00"),
        (-5, "0.00;[Red]-0.00", "-5.00"),
        (7, "00000", "00007"),
        (1.5, "[h]:mm", "36:00:00"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        ("#DIV/0!", "General", "#DIV/0!"),
        ("=1+1", "General", f"{unread('a formula with no saved result')} =1+1"),
    ],
)
@pytest.mark.parametrize("year", [1900, 1904])
def test_a_cell_reads_as_it_is_shown(value, form, shown, year):
    book = openpyxl.Workbook()
    if year == 1904:
        book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    book.active["C5"] = value
    book.active["C5"].number_format = form
    assert read(saved(book)) == f"{WORKBOOK_NOTE}\n\n## Sheet\n\n| {shown} |\n| --- |"


def test_a_sheet_keeps_its_layout_and_says_what_is_hidden(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["Area", "Sales"], ["East", 1], [None, 2], ["West", 3]]:
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    sheet.row_dimensions[4].hidden = True
    sheet["B2"].font = Font(strike=True)
    sheet["B3"].comment = Comment("Late", "")
    sheet["XFD1048576"] = "far"
    book.create_sheet("Secret").sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    (attached,) = gather([str(tmp_path / "a.xlsx")])
    text = attached.attachments[0].text
    assert "| East | ~~1~~ |  |  |\n| East | 2 |  |  |\n|  |  |  | far |" in text
    assert "Comment on B3 (2): Late" in text
    assert unread_parts(text) == ["hidden rows or columns", "a hidden sheet"]
    assert "greenbook metrics ask --data" in attached.report


@pytest.mark.parametrize(
    ("stored", "shown"), [(0, f"{unread('a formula with no saved result')} =1+1"), (2, "2")]
)
def test_the_zero_that_a_program_saves_for_every_formula_is_no_result(stored, shown):
    with xlsxwriter.Workbook(data := BytesIO()) as book:
        book.add_worksheet().write_formula("A1", "=1+1", None, stored)
    assert f"| {shown} |" in read(data.getvalue())


@pytest.mark.parametrize(
    "body",
    [
        '<tbl><tr><tc><tcPr><gridSpan val="2000000000"/></tcPr></tc></tr></tbl>',
        '<tbl><tr><trPr><gridBefore val="2000000000"/></trPr></tr></tbl>',
        "<p/>" * 2_000_001,
    ],
    ids=["span", "skip", "elements"],
)
def test_a_tiny_file_that_stands_for_a_huge_one_is_refused(body):
    with pytest.raises(InputError, match="too large to read"):
        word(body)


@pytest.mark.slow
def test_a_sheet_with_a_huge_grid_is_refused_with_the_way_to_query_it():
    with xlsxwriter.Workbook(data := BytesIO()) as book:
        sheet = book.add_worksheet()
        for at in range(3000):
            sheet.write(2 * at, 2 * at, "x")
    with pytest.raises(InputError, match=r"too large to read.*metrics ask"):
        read(data.getvalue())


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to over 1 MB"):
        word(" " * 2**20)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "old Office format"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage".encode("utf-16-le"), "password"),
        (b"PK\x03\x04" + bytes(26) + b"mimetypeapplication/vnd.oasis.opendocument.text", "OpenDoc"),
        (rb"{\rtf1 hello}", "Rich Text"),
    ],
    ids=["doc", "locked", "odt", "rtf"],
)
def test_another_office_format_is_refused_with_the_fix(data, cause):
    with pytest.raises(InputError, match=rf"{cause}.*Save a copy as \.docx"):
        read(data)
