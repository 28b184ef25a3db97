"""What the real services refuse. Each check yields failures; the first is the answer."""

import json
import re
from contextlib import suppress

from tests.support.provider.replies import Failure
from tests.support.provider.request import blocks_of, items_of

_NAME = re.compile(r"[a-zA-Z0-9_-]+")
_BIND_THINKING = ("claude-sonnet-5-5", "claude-haiku-5-5", "claude-opus-5-5")


def key_failure(wire, headers, key):
    given = headers.get("authorization", "").removeprefix("Bearer").strip()
    if wire == "messages":
        given = headers.get("x-api-key", given)
    if given == key:
        return None
    if wire == "messages":
        return Failure(401, "invalid x-api-key" if given else "x-api-key header is required")
    if not given:
        return Failure(401, "You didn't provide an API key.")
    # Unmasked, as some compatible servers send it, so that a leak is plain to see.
    return Failure(401, f"Incorrect API key provided: {given}.", code="invalid_api_key")


def body_failure(request, issued, window):
    wire_rules = {"chat": _chat, "responses": _responses, "messages": _messages}[request.wire]
    for rules in (_common(request), wire_rules(request, issued), _overflow(request, window)):
        for failure in rules:
            return Failure(400, failure) if isinstance(failure, str) else failure
    return None


def _common(request):
    anthropic = request.wire == "messages"
    model = request.body.get("model")
    if not model:
        yield "model: Field required" if anthropic else "you must provide a model parameter"
    if model == "no-such-model":
        missing = f"The model `{model}` does not exist or you do not have access to it."
        yield Failure(404, f"model: {model}" if anthropic else missing, code="model_not_found")
    if not items_of(request):
        yield {
            "chat": "Invalid 'messages': empty array. Expected an array with minimum length 1.",
            "responses": 'One of "input" or "previous_response_id" must be provided.',
            "messages": "messages: at least one message is required",
        }[request.wire]
    if len(set(request.tools)) < len(request.tools):
        yield "tools: Tool names must be unique."
    for name in request.tools:
        if name == "openrouter:web_search":  # a type, and no name
            continue
        if not _NAME.fullmatch(name):
            yield f"Invalid tool name {name!r}: string does not match pattern '^{_NAME.pattern}$'."
    for name, arguments in request.tool_calls:
        try:
            json.loads(arguments)
        except (TypeError, ValueError):
            yield f"Invalid 'arguments' for function {name!r}: expected a string of valid JSON."


def _chat(request, issued):
    waiting = []
    for index, message in enumerate([*items_of(request), {"role": "user", "content": ""}]):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                yield (
                    "Invalid parameter: messages with role 'tool' must be a response to a "
                    "preceeding message with 'tool_calls'."
                )
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            yield (
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'. The following tool_call_ids did not have "
                f"response messages: {', '.join(waiting)}"
            )
        waiting = [call["id"] for call in message.get("tool_calls") or []]
        if message.get("content") is None and not waiting:
            yield f"Invalid value for 'messages[{index}].content': expected a string, got null."


def _responses(request, issued):
    prefixes = {"message": "msg", "function_call": "fc", "reasoning": "rs"}
    waiting = []
    for index, item in enumerate(items_of(request)):
        kind, item_id = item.get("type", "message"), item.get("id")
        if item_id is not None and not item_id.startswith(prefixes.get(kind, "")):
            yield (
                f"Invalid 'input[{index}].id': '{item_id}'. "
                f"Expected an ID that begins with '{prefixes[kind]}'."
            )
        if (item_id is not None or kind == "reasoning") and not issued.knows(item_id):
            yield Failure(404, f"Item with id '{item_id}' not found.", param="input")
        if kind == "function_call":
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in waiting:
                yield f"No tool call found for function call output with call_id {item['call_id']}."
            waiting.remove(item["call_id"])
    if waiting:
        yield f"No tool output found for function call {waiting[0]}."


def _messages(request, issued):
    messages = items_of(request)
    if "max_tokens" not in request.body:
        yield "max_tokens: Field required"
    if messages[0]["role"] != "user":
        yield 'messages: first message must use the "user" role'
    if (marks := _cache_marks(request.body)) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
    for block in blocks_of(request.body.get("system") or None):
        yield from _block("system", block, issued)
    for index, message in enumerate(messages):
        if not message["content"]:
            yield f"messages.{index}: all messages must have non-empty content"
        for place, block in enumerate(blocks_of(message["content"])):
            yield from _block(f"messages.{index}.content.{place}", block, issued)
    yield from _tool_pairs(messages)
    yield from _media(request)
    if request.body["model"].startswith(_BIND_THINKING):
        yield from _bound_thinking(request, issued)


def _media(request):
    """The limits for a model with a window under a million tokens."""
    if request.pages > 100:
        yield "messages: A maximum of 100 PDF pages may be provided."
    if len(request.images) > 100:
        yield f"Too much media: 0 document pages + {len(request.images)} images > 100"
    limit, which = (2000, " for many-image requests") if len(request.images) > 20 else (8000, "")
    with suppress(OSError):  # some tests send a few bytes in place of an image
        if any(max(size) > limit for size in request.image_sizes):
            yield (
                f"At least one of the image dimensions exceed max allowed size{which}: "
                f"{limit} pixels"
            )


def _bound_thinking(request, issued):
    thinking = request.body.get("thinking") or {}
    binding = thinking.get("block_binding") or {}
    if binding and thinking["type"] != "adaptive":
        yield f"thinking.{thinking['type']}.block_binding: Extra inputs are not permitted"
    if binding.get("prefix_mismatch_behavior") == "drop_block":
        return
    for index, message in enumerate(items_of(request)):
        for place, block in enumerate(blocks_of(message["content"])):
            if block["type"] == "thinking" and not issued.has_same_prefix(
                block["signature"], request, index
            ):
                yield (
                    f"messages.{index}.content.{place}: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation."
                )


def _block(where, block, issued):
    match block["type"]:
        case "text" if not block["text"]:
            yield f"{where}: text content blocks must be non-empty"
        case "text" if block["text"].isspace():
            yield f"{where}: text content blocks must contain non-whitespace text"
        case "thinking" if not issued.knows(block.get("signature"), block["thinking"]):
            yield f"{where}: Invalid `signature` in `thinking` block"
        case "tool_use" if not _NAME.fullmatch(block["id"]):
            yield f"{where}.tool_use.id: String should match pattern '^{_NAME.pattern}$'"
        case "tool_use" if not isinstance(block["input"], dict):
            yield f"{where}.tool_use.input: Input should be a valid dictionary"


def _tool_pairs(messages):
    # The service joins neighbouring messages of one role before it pairs calls with results.
    waiting, seen, role = [], set(), "user"
    for index, message in enumerate(messages):
        if waiting and (role, message["role"]) == ("user", "assistant"):
            break
        role = message["role"]
        for block in blocks_of(message["content"]):
            if block["type"] == "tool_use":
                if block["id"] in seen:
                    yield f"messages.{index}: `tool_use` ids must be unique"
                seen.add(block["id"])
                waiting.append(block["id"])
            elif block["type"] == "tool_result":
                if block["tool_use_id"] not in waiting:
                    yield (
                        f"messages.{index}: unexpected `tool_use_id` found in `tool_result` "
                        f"blocks: {block['tool_use_id']}. Each `tool_result` block must have a "
                        "corresponding `tool_use` block in the previous message."
                    )
                waiting.remove(block["tool_use_id"])
            elif waiting and role == "user":
                yield _unanswered(waiting)
    if waiting:
        yield _unanswered(waiting)


def _unanswered(ids):
    return (
        "messages: `tool_use` ids were found without `tool_result` blocks immediately after: "
        + ", ".join(ids)
    )


def _cache_marks(body):
    marked = [body, *(body.get("tools") or []), *blocks_of(body.get("system"))]
    marked += [block for message in body["messages"] for block in blocks_of(message["content"])]
    return sum(bool(item.get("cache_control")) for item in marked)


def _overflow(request, window):
    if window is None or request.tokens <= window:
        return
    message = {
        "chat": f"This model's maximum context length is {window} tokens. However, your messages "
        f"resulted in {request.tokens} tokens. Please reduce the length of the messages.",
        "responses": "Your input exceeds the context window of this model. "
        "Please adjust your input and try again.",
        "messages": f"prompt is too long: {request.tokens} tokens > {window} maximum",
    }[request.wire]
    param = "input" if request.wire == "responses" else "messages"
    yield Failure(400, message, code="context_length_exceeded", param=param)
