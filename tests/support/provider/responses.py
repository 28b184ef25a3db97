"""OpenAI Responses."""

import itertools

from tests.support.provider.answer import DONE, ERROR_MESSAGE, Answer, event
from tests.support.provider.replies import halves, words

_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


class ResponsesAnswer(Answer):
    def __init__(self, request, reply, issued):
        super().__init__(request, reply, issued)
        self._id = issued.new("resp_")
        self._sequence = itertools.count()
        self._output = list(self._items())

    def whole(self):
        output, reason = self.output_tokens, _INCOMPLETE.get(self.reply.end)
        return {
            **self._response("incomplete" if reason else "completed"),
            "incomplete_details": reason and {"reason": reason},
            "output": self._output,
            "usage": {
                "input_tokens": self.input_tokens,
                "input_tokens_details": {"cached_tokens": self.reply.cached_tokens},
                "output_tokens": output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": self.input_tokens + output,
            },
        }

    def events(self):
        reply = self.reply
        yield self._event("created", response=self._response("in_progress"))
        yield self._event("in_progress", response=self._response("in_progress"))
        streams = {"reasoning": self._thinking, "message": self._text, "function_call": self._call}
        for index, item in enumerate(self._output):
            closes = reply.finished or index < len(self._output) - 1
            at = {"item_id": item["id"], "output_index": index}
            yield from streams[item["type"]](item, at, closes)
            if closes:
                yield self._event("output_item.done", output_index=index, item=item)
        if reply.finished:
            response = self.whole()
            yield self._event(response["status"], response=response)
        elif reply.end == "done-only":
            yield DONE
        elif reply.end == "error":
            error = {"code": "server_error", "message": ERROR_MESSAGE}
            detail = {"type": "server_error", "param": None, **error}
            yield event("error", sequence_number=next(self._sequence), error=detail)
            yield self._event("failed", response={**self._response("failed"), "error": error})

    def _thinking(self, item, at, closes):
        yield self._added(at, {**item, "summary": []})
        at, part = {**at, "summary_index": 0}, item["summary"][0]
        yield self._event("reasoning_summary_part.added", **at, part={**part, "text": ""})
        yield from self._deltas("reasoning_summary_text", words(part["text"]), at)
        if closes:
            yield self._event("reasoning_summary_text.done", **at, text=part["text"])
            yield self._event("reasoning_summary_part.done", **at, part=part)

    def _text(self, item, at, closes):
        yield self._added(at, {**item, "content": [], "status": "in_progress"})
        at, part = {**at, "content_index": 0}, item["content"][0]
        yield self._event("content_part.added", **at, part={**part, "text": ""})
        yield from self._deltas("output_text", self.reply.chunks, {**at, "logprobs": []})
        if closes:
            yield self._event("output_text.done", **at, text=part["text"], logprobs=[])
            yield self._event("content_part.done", **at, part=part)

    def _call(self, item, at, closes):
        yield self._added(at, {**item, "arguments": "", "status": "in_progress"})
        yield from self._deltas("function_call_arguments", halves(item["arguments"]), at)
        if closes:
            yield self._event("function_call_arguments.done", **at, arguments=item["arguments"])

    def _items(self):
        reply, new = self.reply, self.issued.new
        if reply.thinking:
            yield {
                "type": "reasoning",
                "id": new("rs_"),
                "summary": [{"type": "summary_text", "text": reply.thinking}],
                "encrypted_content": new("gAAAA"),
            }
        if reply.chunks:
            yield {
                "type": "message",
                "id": new("msg_"),
                "role": "assistant",
                "status": "incomplete" if reply.end in _INCOMPLETE else "completed",
                "content": [{"type": "output_text", "text": reply.whole_text, "annotations": []}],
            }
        for name, arguments in reply.calls:
            yield {
                "type": "function_call",
                "id": new("fc_"),
                "call_id": new("call_"),
                "name": name,
                "arguments": arguments,
                "status": "completed",
            }

    def _response(self, status):
        return {
            "id": self._id,
            "object": "response",
            "created_at": self.created,
            "model": self.model,
            "status": status,
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def _added(self, at, item):
        return self._event("output_item.added", output_index=at["output_index"], item=item)

    def _deltas(self, kind, chunks, at):
        return self.paced(chunks, lambda text: self._event(f"{kind}.delta", **at, delta=text))

    def _event(self, kind, **fields):
        return event(f"response.{kind}", sequence_number=next(self._sequence), **fields)
