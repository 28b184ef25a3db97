"""OpenAI chat completions."""

from tests.support.provider.answer import DONE, ERROR_MESSAGE, Answer, data
from tests.support.provider.replies import Failure, halves, words


class ChatAnswer(Answer):
    def whole(self):
        message = {"role": "assistant", "content": self.reply.whole_text or None}
        if self.reply.thinking:
            message["reasoning_content"] = self.reply.thinking
        if self.reply.calls:
            message["tool_calls"] = [self._call(*call) for call in self.reply.calls]
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason()}
        return {**self._head("chat.completion"), "choices": [choice], "usage": self._usage()}

    def events(self):
        reply, head = self.reply, self._head("chat.completion.chunk")

        def delta(finish=None, **fields):
            choice = {"index": 0, "delta": fields, "finish_reason": finish}
            return data({**head, "choices": [choice]})

        yield delta(role="assistant", content="")
        yield from self.paced(words(reply.thinking or ""), lambda t: delta(reasoning_content=t))
        yield from self.paced(reply.chunks, lambda text: delta(content=text))
        for index, (name, arguments) in enumerate(reply.calls):
            yield delta(tool_calls=[{"index": index, **self._call(name, "")}])
            for part in halves(arguments):
                yield delta(tool_calls=[{"index": index, "function": {"arguments": part}}])
        if reply.finished:
            yield delta(self._finish_reason())
            if (self.request.body.get("stream_options") or {}).get("include_usage"):
                yield data({**head, "choices": [], "usage": self._usage()})
        if reply.finished or reply.end == "done-only":
            yield DONE
        elif reply.end == "error":
            yield data(Failure(500, ERROR_MESSAGE).body("chat"))

    def _head(self, kind):
        chat_id = self.issued.new("chatcmpl-")
        return {"id": chat_id, "object": kind, "created": self.created, "model": self.model}

    def _call(self, name, arguments):
        function = {"name": name, "arguments": arguments}
        return {"id": self.issued.new("call_"), "type": "function", "function": function}

    def _finish_reason(self):
        stop = "tool_calls" if self.reply.calls else "stop"
        return {"stop": stop, "length": "length", "refusal": "content_filter"}.get(self.reply.end)

    def _usage(self):
        output = self.output_tokens
        return {
            "prompt_tokens": self.input_tokens,
            "completion_tokens": output,
            "total_tokens": self.input_tokens + output,
            "prompt_tokens_details": {"cached_tokens": self.reply.cached_tokens},
        }
