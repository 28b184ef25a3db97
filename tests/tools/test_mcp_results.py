"""What the model gets of an MCP tool's result."""

import pytest
from fastmcp.client.client import CallToolResult
from mcp.types import ImageContent, TextContent
from pydantic_ai import BinaryImage
from pydantic_ai.exceptions import ToolFailed

from greenbook.agent.tools.mcp_results import result_value

IMAGE = ImageContent(type="image", data="cG5n", mime_type="image/png")


def result(blocks, structured=None, is_error=False):
    content = [TextContent(type="text", text=b) if isinstance(b, str) else b for b in blocks]
    return CallToolResult(content, structured, None, is_error=is_error)


@pytest.mark.parametrize(
    ("blocks", "structured", "value"),
    [
        (["Only 2 of 90 rows."], {"rows": [1, 2]}, ["Only 2 of 90 rows.", {"rows": [1, 2]}]),
        (['{ "n": 1 }', "Stale."], {"n": 1}, ["Stale.", {"n": 1}]),
        (['{"n": 1}'], {"n": 1}, {"n": 1}),
        (["7"], {"result": 7}, 7),
        (["7"], {"result": "7"}, "7"),
        (["a", "b"], {"result": ["a", "b"]}, ["a", "b"]),
        ([], {"result": []}, []),
        ([IMAGE], {"n": 1}, [BinaryImage(b"png", media_type="image/png"), {"n": 1}]),
        (["[draft] one", "two"], None, ["[draft] one", "two"]),
    ],
)
def test_nothing_is_lost_and_nothing_comes_twice(blocks, structured, value):
    assert result_value(result(blocks, structured)) == value


def test_an_error_keeps_every_block():
    with pytest.raises(ToolFailed) as failure:
        result_value(result([IMAGE, "Failed.", "No column x."], {"line": 3}, is_error=True))
    assert str(failure.value) == '[image/png, 3 bytes]\nFailed.\nNo column x.\n{"line": 3}'
