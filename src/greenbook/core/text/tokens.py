"""A token estimate that needs no tokenizer, and errs on the high side."""

import re

MESSAGE_OVERHEAD = 5
MEDIA_TOKENS = 1600  # about what providers charge for one image
PAGE_TOKENS = 3000  # a PDF's page is read twice, as text and as an image

# Common words are one token. Digits, symbols, indentation and the humps of identifiers or hashes
# split much finer, which is why code costs more than its length suggests.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}|[0-9]{1,2}|[!-/:-@\[-`{-~\n\t]| {2,4}")


def estimate_tokens(text: str) -> int:
    pieces = _PIECE.subn("", text)[1]
    if not text.isascii():
        # Two bytes (Cyrillic, Arabic) make 0.7 of a token, three (CJK) 1.4, four (emoji) 2.1.
        pieces += (len(text.encode(errors="replace")) - len(text)) * 7 // 10 + 1
    return max(pieces, (len(text) + 3) // 4)
