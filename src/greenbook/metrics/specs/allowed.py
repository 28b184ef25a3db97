"""Which nodes of a syntax tree an expression may hold. Anything not allowed here is refused."""

import re

from sqlglot import exp

# Functions that SQLGlot does not know, and that only compute from their arguments.
_SCALARS = """
    age array_to_string bar base64 bin bit_count btrim century char_length contains date_part
    datepart date_sub datesub dayname decade divide ends_with epoch epoch_ms epoch_ns epoch_us era
    even fdiv fmod format from_base64 gamma gcd hamming hash isfinite isinf isnan isodow isoyear
    jaccard jaro_similarity julian lcm left_grapheme length_grapheme lgamma list_avg list_count
    list_has list_has_all list_has_any list_position list_sum list_unique log10 log2 make_date
    make_time make_timestamp microsecond millennium millisecond monthname nfc_normalize now
    octet_length ord prefix printf regexp_escape regexp_split_to_array right_grapheme round_even
    roundbankers signbit strip_accents strlen suffix time_bucket timezone to_days to_hours
    to_minutes to_months to_seconds to_weeks to_years trunc try_strptime weekday weekofyear xor
    yearweek damerau_levenshtein days_in_month format_bytes get_current_timestamp list_extract
    list_first list_last list_median list_reverse nanosecond to_quarters transaction_timestamp
    to_json url_decode url_encode
"""
SCALARS = frozenset(_SCALARS.split())
AGGREGATES = frozenset(
    {"entropy", "geomean", "geometric_mean", "kurtosis_pop", "mad", "product", "sem"}
    | {"wavg", "weighted_avg"}
)
RENAMED: dict[str, type[exp.Func]] = {
    **dict.fromkeys(("mean", "favg"), exp.Avg),
    **dict.fromkeys(("fsum", "kahan_sum", "sumkahan"), exp.Sum),
    "arbitrary": exp.AnyValue,
}

_SYNTAX = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.Tuple),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.DPipe, exp.Not),
    *(exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseNot, exp.Predicate, exp.Escape),
    *(exp.BitwiseLeftShift, exp.BitwiseRightShift, exp.Bracket, exp.Slice, exp.AtTimeZone),
    *(exp.Interval, exp.Var, exp.DataType, exp.DataTypeParam, exp.JSONPath, exp.JSONPathPart),
    *(exp.Distinct, exp.Filter, exp.Where, exp.WithinGroup, exp.Order, exp.Ordered, exp.Star),
    *(exp.IgnoreNulls, exp.RespectNulls),
)
# Of the functions that SQLGlot knows: those that reach outside the row, make rows, or give a
# new value at each call.
_FORBIDDEN_FUNCTIONS = re.compile(
    r"AI[A-Z]|ML[A-Z]|XML|Read|Session|Generate|Rand|Seq\d|Current(?!Date|Time$|Timestamp)"
    r"|.*(Table|File|Search|Explod)|(NextValueFor|Uuid|Predict|Unnest|Inline|Stack|Columns|Repeat"
    r"|Space|NetFunc|SafeFunc|Apply|Grouping|GroupingId|Uniform|Normal|Zipf|FeaturesAtTime)$"
)
WINDOWS = (
    *(exp.Window, exp.Lag, exp.Lead, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist),
    *(exp.Ntile, exp.RowNumber, exp.NthValue, exp.FirstValue, exp.LastValue),
)
_WORDS = re.compile(r"[\w .:+-]*")


def describe_if_forbidden(node: exp.Expr) -> str | None:
    """Describe a node that is not allowed, for an error message. Return None if it is allowed."""
    match node:
        case exp.Query() | exp.Table() | exp.Values() | exp.Exists():
            return "a subquery"
        case exp.In() if node.args.get("field"):
            return "IN without a list in brackets"
        case exp.Placeholder() | exp.Parameter() | exp.PositionalColumn():
            return "a placeholder"
        case exp.Dot():
            return "a qualified name (write the name alone, in double quotes if it has a dot)"
        case exp.Anonymous() if is_marked(node):
            return None if len(node.expressions) == 1 else "REPEATED without exactly one value"
        case exp.Star() if not _is_counted(node) or any(node.args.values()):
            return "* outside COUNT(*)"
        case exp.Alias():
            return 'an alias (a name with spaces needs double quotes, as in "unit price")'
        case exp.DataType() if node.this is exp.DataType.Type.USERDEFINED:
            return f"the type {node.sql('duckdb')}"
        case _ if isinstance(node, WINDOWS):
            return "a window function (a metric can be `running` or `rolling` instead)"
        case exp.Anonymous() | exp.AnonymousAggFunc():
            is_known = any(node.name.lower() in names for names in (SCALARS, AGGREGATES, RENAMED))
            return None if is_known else f"the function {node.name}"
        case exp.Func():
            is_forbidden = _FORBIDDEN_FUNCTIONS.match(type(node).__name__)
            name = "unnest" if isinstance(node, exp.Explode) else node.sql_name().lower()
            return f"the function {name}" if is_forbidden else None
        case _ if not isinstance(node, _SYNTAX):
            return f"'{node.sql('duckdb')}'"
    return None if _WORDS.fullmatch(_unescaped(node)) else f"the text '{_unescaped(node)}' there"


def is_marked(node: exp.Expr | None) -> bool:
    """Whether this is `REPEATED(...)`."""
    return isinstance(node, exp.Anonymous) and node.name.lower() == "repeated"


def _is_counted(star: exp.Star) -> bool:
    call = star.parent
    return isinstance(call.parent if call and is_marked(call) else call, exp.Count)


def _unescaped(node: exp.Expr) -> str:
    """Text that SQLGlot may write into a query as it is."""
    if isinstance(node, exp.Interval):
        return node.name if node.this and node.this.is_string else ""
    is_bare = isinstance(node, exp.Var | exp.JSONPathPart) and isinstance(node.this, str)
    return node.this if is_bare else ""
