"""A provider's failure in plain words: the cause and the fix, and never a key."""

import json
import re
from contextlib import suppress

from pydantic_ai import exceptions as errors
from pydantic_ai.models import Model

from greenbook.agent.models.members import members_of
from greenbook.agent.models.overflow import Exceeded, overflow_in
from greenbook.core.config.models import SERVICES
from greenbook.core.errors import GreenbookError, did_you_mean
from greenbook.core.secrets import mask_secrets
from greenbook.core.text.printable import one_line

_OVERFLOW_FIXES = {
    Exceeded.WINDOW: "Send less, or use a model with a larger context window.",
    Exceeded.RATE: "Waiting will not help. Send less, lower max_tokens, or have the limit raised.",
    Exceeded.BYTES: "Send less, or attach smaller files.",
    Exceeded.FILES: "Attach fewer images or pages.",
}


def explain(error: BaseException, model: Model) -> str:
    while isinstance(error, BaseExceptionGroup):
        error, model = error.exceptions[-1], members_of(model)[-1]
    # The model's own key is masked even if it is too short to count as a known key.
    key = str(getattr(getattr(model, "client", None), "api_key", None) or "").strip()
    return mask_secrets(_cause_and_fix(error, model), key if len(key) >= 4 else "")


def provider_message(error: errors.ModelAPIError) -> str:
    # For an error inside a stream, pydantic-ai keeps only the message, and the SDK's has the rest.
    body = getattr(error.__cause__, "body", None) if error.in_stream else None
    message = _message_in(body) or _message_in(error.body) or error.message
    return one_line(message, 600).rstrip(".")


def is_retryable(error: errors.ModelHTTPError) -> bool:
    """Follows the SDKs' rule for retrying, except for failures that waiting cannot fix."""
    if isinstance(error, errors.ModelQuotaExceededError) or overflow_in(error):
        return False
    if error.provider_retry_hint is not None:
        return error.provider_retry_hint
    if error.status_code >= 500:
        return not isinstance(error, errors.ModelRequestRejectedError)
    return error.status_code in (408, 409, 429)


def _message_in(body: object) -> str:
    """The message in an error's body. Gemini wraps its error in a list, and FastAPI has several."""
    match body:
        case None:
            return ""
        case str():
            return body
        case list():
            return "; ".join(filter(None, map(_message_in, body)))
        case {"message": str(message), "metadata": {"raw": raw}} if raw:
            # OpenRouter says only "Provider returned error", and quotes that provider's body.
            with suppress(TypeError, ValueError):
                raw = json.loads(raw)
            return f"{message.rstrip('.')}: {_message_in(raw)}"
        case dict():
            for name in ("error", "message", "detail", "msg"):
                if isinstance(inner := body.get(name), str | list | dict) and inner:
                    return _message_in(inner)
    return json.dumps(body, ensure_ascii=False, default=str)


def _cause_and_fix(error: BaseException, model: Model) -> str:
    where = _host(model) or "the provider"
    match error:
        case GreenbookError():
            return str(error)
        case errors.ModelTimeoutError(phase=phase) if phase not in ("connect", None):
            return (
                f"The request timed out: {where} sent no data for too long. Try again, or allow "
                "more time with --timeout."
            )
        case errors.ModelHTTPError(in_stream=False):
            return (
                f"{where} answered {error.status_code}: {provider_message(error)}. "
                f"{_http_fix(error, model)}"
            )
        case errors.ModelConnectionError(phase="read" | "write"):
            return f"The connection to {where} was cut ({_root_text(error)}). Try again."
        case errors.ModelConnectionError():
            return (
                f"Cannot connect to {where} ({_root_text(error)}). Check the network, the address, "
                "and any proxy or certificate variables. -m local needs no network once downloaded."
            )
        case errors.ModelEmptyResponseError() | errors.ModelInvalidResponseError():
            problem = one_line(error.message, 300).rstrip(".")
            return f"{where} sent no usable reply: {problem}. Try again, or check the base URL."
        case errors.ModelRequestRejectedError() | errors.ModelQuotaExceededError():
            return f"The request was turned down: {provider_message(error)}. {_advice(error)}"
        case errors.ModelAPIError() if overflow_in(error):
            return f"{where} reported an error: {provider_message(error)}. {_advice(error)}"
        case errors.ModelAPIError():
            return f"{where} reported an error: {provider_message(error)}. Try again."
        case errors.UsageLimitExceeded():
            limit = error.message.split(". ")[0]
            if "tokens_limit" in limit or "cost_limit" in limit:
                return f"The turn was stopped at its usage limit. {limit}. Ask for a smaller step."
            return f"The model kept calling tools and was stopped. {limit}. Ask for a smaller step."
        case errors.AgentRunError():
            return f"The model's reply could not be used: {error.message.rstrip('.')}. Try again."
        case _:
            return f"{type(error).__name__}: {error}"


def _http_fix(error: errors.ModelHTTPError, model: Model) -> str:
    if error.status_code in (401, 403):
        service = next((n for n, url in SERVICES.items() if url == model.base_url), model.system)
        variable = f"{service.upper().replace('-', '_')}_API_KEY"
        return f"Check the API key ({variable}, or the one that the config names) and its rights."
    if error.status_code == 404:
        return (
            f"Check the model name '{model.model_name}' and the base URL.{_name_hint(model)} A "
            "compatible server needs openai-chat:NAME. `greenbook models` lists what works here."
        )
    if is_retryable(error):
        wait = f"in {error.retry_after:.0f} s" if error.retry_after else "in a while"
        return f"Try again {wait}, or use another model."
    return _advice(error)


def _name_hint(model: Model) -> str:
    from greenbook.agent.models.names import current_models, priced_models

    prefix, name = f"{model.system}:", model.model_name
    current, priced = (
        [each.removeprefix(prefix) for each in models if each.startswith(prefix)]
        for models in (current_models(), priced_models())
    )
    if name in current + priced:
        return ""
    longer = [each for each in current if name in each]
    return f" Did you mean '{longer[-1]}'?" if longer else did_you_mean(name, current + priced)


def _advice(error: errors.ModelAPIError) -> str:
    if isinstance(error, errors.ModelQuotaExceededError):
        return "Check the account's plan and credit."
    if overflow := overflow_in(error):
        return _OVERFLOW_FIXES[overflow.exceeded]
    if isinstance(error, errors.ModelHTTPError) and error.status_code >= 500:
        return "The provider says that another try would fail too. Use another model."
    return "Check the model name, the options and any attachments."


def _host(model: Model) -> str:
    found = re.match(r"\w+://(?:[^/]*@)?([^/?]+)", model.base_url or "")
    return found[1] if found else ""


def _root_text(error: BaseException) -> str:
    text = str(error)
    while cause := error.__cause__ or error.__context__:
        error, text = cause, str(cause) or text
    return one_line(text, 200)
