"""Queries on a catalog and their stored results, for the bots and for the MCP server.

catalog, values   The specs, with what has been read from the data.
request, execute  A query as a model writes it, and running it.
result, ad_hoc    A stored result of a query, or of a SELECT.
coverage          Where the data starts or ends within a result's days.
display/          Results as tables, charts and files.
tools, search     What a model may call.
report/           Files of panels, which run with no model.
narration/        Results in words.
english/          Words, numbers, days and comparisons, for all code that reads English.
"""

from importlib.util import find_spec

from greenbook.core.errors import MissingExtraError

if not all(map(find_spec, ("babel", "rapidfuzz", "spellchecker", "inflection", "pytz"))):
    raise MissingExtraError("Asking about data", "metrics")
