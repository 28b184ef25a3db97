"""An MCP tool's result as a value for the model. pydantic-ai's own mapping drops parts of it."""

import json
from base64 import b64decode
from contextlib import suppress
from typing import Any

from fastmcp.client.client import CallToolResult
from mcp import types
from pydantic_ai import BinaryContent
from pydantic_ai.exceptions import ToolFailed


def result_value(result: CallToolResult) -> Any:
    """Every block and the structured content, with nothing twice. An error raises ToolFailed."""
    parts: list[Any] = [_block_value(block) for block in result.content]
    if (whole := result.structured_content) is not None:
        # Servers wrap a value that is no object, and may repeat a list as a block for each item.
        value = whole["result"] if isinstance(whole, dict) and set(whole) == {"result"} else whole
        repeats = [whole, value, *(value if isinstance(value, list) else ())]
        parts = [part for part in parts if part not in repeats and _parsed(part) not in repeats]
        parts.append(value)
    if result.is_error:
        raise ToolFailed("\n".join(map(_as_text, parts)) or "The tool failed, and gave no reason.")
    parts = [_parsed(p) if isinstance(p, str) and p.startswith(("[", "{")) else p for p in parts]
    return parts[0] if len(parts) == 1 else parts


def _block_value(block: types.ContentBlock) -> str | BinaryContent:
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.TextContent | types.TextResourceContents):
        return content.text
    if isinstance(content, types.ResourceLink):
        return str(content.uri)
    data = content.blob if isinstance(content, types.BlobResourceContents) else content.data
    media_type = content.mime_type or "application/octet-stream"
    return BinaryContent.narrow_type(BinaryContent(b64decode(data), media_type=media_type))


def _parsed(part: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(part)
    return part


def _as_text(part: Any) -> str:
    if isinstance(part, BinaryContent):
        return f"[{part.media_type}, {len(part.data)} bytes]"
    return part if isinstance(part, str) else json.dumps(part, ensure_ascii=False)
