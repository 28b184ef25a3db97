"""CSV, made by Arrow a batch at a time.

Arrow's and DuckDB's own writers cannot quote a semicolon or a tab without quoting all text.
"""

import string
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from greenbook.core.text.printable import printable

_BATCH_ROWS, _THREADS = 32_768, 2
_FORMULA = r"^([\t\r]|[\s\v\x1c-\x1f\x85\p{Z}]*[=+\-@＝＋－＠])"
_NEGATIVE = r"^-\p{Nd}+(\.\p{Nd}+)?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'  # some spreadsheets split at semicolons and tabs
_PLAIN = (string.ascii_letters + string.digits + " _.:|/#()").encode()
_MAYBE_CONTROL = r"[\p{Cc}\p{Cf}]"


def write_csv(table: pa.Table, stream: BinaryIO, *, show_controls: bool = False) -> bool:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    `show_controls` replaces control characters with symbols. Returns whether any were replaced.
    """
    cells = _Cells(show_controls)
    stream.write(",".join(cells.of(pa.array(table.column_names)).to_pylist()).encode() + b"\n")
    batches = list(filter(len, table.to_batches(_BATCH_ROWS)))
    with ThreadPoolExecutor(_THREADS) as pool:  # Arrow works without the GIL
        # A few at a time, so that text does not pile up behind a slow reader.
        for start in range(0, len(batches), _THREADS):
            for text in pool.map(cells.lines, batches[start : start + _THREADS]):
                stream.write(text)
                stream.write(b"\n")
    return cells.replaced_controls


class _Cells:
    def __init__(self, show_controls: bool) -> None:
        self._show_controls = show_controls
        self.replaced_controls = False

    def lines(self, batch: pa.RecordBatch) -> pa.Buffer:
        columns = map(self.of, batch.columns)
        lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
        as_list = pa.ListArray.from_arrays([0, len(lines)], lines)
        return pc.binary_join(as_list, "\n")[0].as_buffer()

    def of(self, column: pa.Array) -> pa.Array:
        kind = column.type
        if pa.types.is_dictionary(kind):
            return self.of(column.dictionary_decode())
        if pa.types.is_float64(kind):
            return _floats(column)
        if pa.types.is_integer(kind) or pa.types.is_date32(kind):
            return column.cast(pa.string())
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            texts = column.cast(pa.string())
            return texts if _is_plain(texts) else self._escaped(texts)
        others = [None if value is None else str(value) for value in column.to_pylist()]
        return _quoted(self._shown(pa.array(others, pa.string())))

    def _escaped(self, texts: pa.Array) -> pa.Array:
        """Most columns repeat a few values, and each of those is looked at only once."""
        encoded = texts.dictionary_encode()
        return _quoted(_guarded(self._shown(encoded.dictionary))).take(encoded.indices)

    def _shown(self, texts: pa.Array) -> pa.Array:
        if not self._show_controls:
            return texts
        shown = _replaced(texts, pc.match_substring_regex(texts, _MAYBE_CONTROL), texts, printable)
        if not shown.equals(texts):
            self.replaced_controls = True
        return shown


def _is_plain(texts: pa.Array) -> bool:
    """Whether no cell needs escaping, judged from one quick pass over all their bytes."""
    _, offsets, data = texts.buffers()
    bounds = memoryview(offsets).cast("i")
    start, end = bounds[texts.offset], bounds[texts.offset + len(texts)]
    return start == end or not data[start:end].to_pybytes().translate(None, _PLAIN)


def _guarded(texts: pa.Array) -> pa.Array:
    is_formula = pc.match_substring_regex(texts, _FORMULA)
    if not is_formula.true_count:
        return texts
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, _NEGATIVE))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)


def _quoted(texts: pa.Array) -> pa.Array:
    needs_quotes = pc.match_substring_regex(texts, _NEEDS_QUOTES)
    if not needs_quotes.true_count:
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, texts)


def _floats(values: pa.Array) -> pa.Array:
    """Format floats as Python does. Arrow drops the `.0`, and uses exponents at other sizes."""
    texts = values.cast(pa.string())
    is_whole = pc.equal(values, pc.floor(values))
    texts = pc.if_else(is_whole, pc.binary_join_element_wise(texts, ".0", ""), texts)
    size = pc.abs(values)
    is_small = pc.and_not(pc.less(size, 1e-4), is_whole)
    return _replaced(texts, pc.or_(is_small, pc.greater_equal(size, 1e10)), values, repr)


def _replaced(
    texts: pa.Array, mask: pa.Array, values: pa.Array, to_text: Callable[[Any], str]
) -> pa.Array:
    """Format the masked cells in Python, which is slow but rarely needed."""
    if not mask.true_count:
        return texts
    replacements = [to_text(value) for value in values.filter(mask).to_pylist()]
    return pc.replace_with_mask(texts, mask, pa.array(replacements, pa.string()))
