"""The encoding of text that is not UTF-8, where chardet's answer can be trusted.

On a few words, or on names among numbers, chardet alone reads £5 as Ł5 and Perù as Perů. So a
reading needs a clear lead over Windows-1252, the usual one, and an unclear case gets no answer.
"""

import re

import chardet

_WESTERN = "cp1252"
_CODE_PAGES = (
    "cp1252 cp850 mac-roman cp1250 iso8859-2 cp1254 cp1257 cp1251 koi8-r cp866 cp1253 cp1255 "
    "cp1256 cp874 cp932 euc-jp gb18030 big5 cp949"
)
_MAX_LINES = 2000
# chardet's confidence, which is low even for a right reading unless the text is prose.
_FAINT, _NO_EVIDENCE, _EVIDENCE = 0.003, 0.035, 0.065
_CLOSE = 0.7  # a reading with this share of the best one's confidence is not ruled out
_FAR = 0.15  # with little evidence, every rival must be this far behind
# What other code pages look like as Windows-1252. Icelandic, which has ð and þ, must lead clearly.
_GARBLED = re.compile(
    r"""
      [\ufffdÐðÞþ¯]
    | [^\W\d_] [^\x00-\x7fÀ-ÿŒœŠšž’´·–—…\xa0] [^\W\d_]      # a sign inside a word
    | [£¥¹¾¼] [A-Za-zÀ-ÿ] | [a-zà-ÿ] [ŠŽŒŸ³¹] \b (?<!m³)    # or at an end of one
    | [^\x00-\x7f\xa0‘-…–—]{4} | \b [À-ÿ]{3} \b             # a word with no plain letter
    | È [a-z] | [èìòùû] [aiou] | [ñç] [b-df-hj-np-tv-z] | õ [a-df-z]  # no Western spelling
    """,
    re.VERBOSE,
)
_WIDE_ASCII = rb"(?:[ -~]\0){2}|(?:\0[ -~]){2}|[\n ]\0|\0[\n ]"


def code_page_of(data: bytes) -> str | None:
    # Lines of ASCII say nothing of the code page, and would drown those that do.
    sample = b"\n".join([line for line in data.splitlines() if not line.isascii()][:_MAX_LINES])
    readings: dict[str, tuple[str, float]] = {}  # code pages that read it alike are no rivals
    for found in chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_CODE_PAGES.split(),
        compat_names=False,
        max_bytes=len(sample),
    ):
        if name := found["encoding"]:
            readings.setdefault(sample.decode(name, "replace"), (name, found["confidence"]))
    western = sample.decode(_WESTERN, "replace")
    western_score = readings.pop(western, ("", 0))[1]
    (other, other_score), (_, third_score), *_ = [*readings.values(), ("", 0), ("", 0)]
    if max(western_score, other_score) >= _EVIDENCE:
        if western_score < _CLOSE * other_score:
            return other
        if other_score < _CLOSE * western_score:
            return _WESTERN
    if _GARBLED.search(western):
        return other if max(western_score, third_score, _FAINT) < _FAR * other_score else None
    is_doubtful = other_score > _NO_EVIDENCE and western_score < _CLOSE * other_score
    return None if is_doubtful else _WESTERN


def wide_encoding_of(data: bytes) -> str | None:
    """UTF-16 or UTF-32. Nearly any bytes are valid UTF-16, so with no mark it must show ASCII."""
    wide = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
    name = chardet.detect(data, include_encodings=wide, compat_names=False, no_match_encoding=None)[
        "encoding"
    ]
    has_no_mark = (name or "").endswith(("-le", "-be"))
    return None if has_no_mark and not re.search(_WIDE_ASCII, data) else name
