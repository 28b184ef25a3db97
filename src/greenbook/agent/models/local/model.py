"""The local model, as pydantic-ai sees it."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import httpx2
from openai import AsyncOpenAI
from pydantic_ai import BinaryContent, ImageUrl, RunContext
from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelContextWindowExceededError,
    ModelFeatureUnsupportedError,
    ModelHTTPError,
)
from pydantic_ai.messages import ModelMessage, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles import merge_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings

from greenbook.agent.models.http import ModelTransport
from greenbook.agent.models.local import weights
from greenbook.agent.models.local.catalog import STAND_IN
from greenbook.agent.models.local.header import trained_window
from greenbook.agent.models.local.launch import (
    LlamaServer,
    ModelFeatures,
    OwnedServer,
    ServerConfig,
    Thinking,
)
from greenbook.agent.models.local.machine import llama_problem
from greenbook.agent.models.local.settings import (
    request_settings,
    unsupported_effort_notice,
    with_progress,
)
from greenbook.agent.models.local.shared import SharedServer
from greenbook.core.errors import ModelError
from greenbook.core.host import current_host

# Memory grows with the window, and many models are trained for far more than a laptop holds.
DEFAULT_WINDOW = 8192
_SERVER_DIED = (
    "The local model's server died before the reply was complete, perhaps for lack of memory. "
    "Ask again to restart it, or lower --context-window."
)


class LocalModel(OpenAIChatModel):
    """llama.cpp on this machine. `spec` is what follows 'local:'; empty is the default model.

    With `keep_minutes`, the server is shared with other processes, and stays that long unused.
    """

    def __init__(
        self,
        spec: str = "",
        *,
        context_window: int | None = None,
        keep_minutes: float | None = None,
        confirm_small_download: bool = False,
    ) -> None:
        self._keep_minutes = keep_minutes
        self._confirm_small_download = confirm_small_download
        self.spec = spec
        self.supports_tools = False
        self.supports_images = False
        self._wanted_window = context_window
        self._weights: Path | None = None
        self._features = ModelFeatures(context_window or DEFAULT_WINDOW, True, True)  # assumed
        self._last_notice = ""
        self._has_warned_of_stand_in = False
        self._transport = _ServerTransport()
        self._preparing = threading.Lock()  # an asyncio lock would be tied to one event loop
        client = AsyncOpenAI(
            base_url="http://localhost/v1",
            api_key="set-for-each-server",
            max_retries=0,
            timeout=None,
            http_client=httpx2.AsyncClient(
                transport=ModelTransport(self._transport), trust_env=False, timeout=None
            ),
        )
        super().__init__(
            spec or "default",
            provider=OpenAICompatibleProvider("local", openai_client=client),
            profile=_profile(self._features),
        )

    @cached_property
    def profile(self) -> OpenAIModelProfile:
        """Much of the profile is known only after the server has loaded the model."""
        return cast("OpenAIModelProfile", merge_profile(super().profile, _profile(self._features)))

    @property
    def server(self) -> LlamaServer | None:
        return self._transport.server

    async def prepare(self) -> None:
        """Finds or downloads the weights, and starts the server unless it is running."""
        while not self._preparing.acquire(blocking=False):
            await asyncio.sleep(0.03)
        try:
            if not (self.server and self.server.alive):
                await self._start()
        finally:
            self._preparing.release()

    async def weights_file(self) -> Path:
        """Finds or downloads the weights, without loading them."""
        if self._weights is None or not self._weights.exists():
            self._weights = await weights.find(
                self.spec, confirm_small=self._confirm_small_download
            )
        return self._weights

    def use_best_download(self) -> None:
        """Switches plain 'local' to better weights, if any have been downloaded since."""
        if not self.spec and self._weights not in (None, weights.best_on_disk()):
            self.close()
            self._weights = self._transport.server = None

    def close(self) -> None:
        """Stops the server now, unless it is shared. The next request starts it again."""
        if self.server:
            self.server.release()

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with await self._acquire_server(), _translated_errors():
            settings = self._checked_settings(messages, model_settings, model_request_parameters)
            return await super().request(messages, settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        with await self._acquire_server(), _translated_errors():
            settings = self._checked_settings(messages, model_settings, model_request_parameters)
            async with super().request_stream(
                messages, with_progress(settings), model_request_parameters, run_context
            ) as stream:
                yield stream

    async def _acquire_server(self) -> ExitStack:
        """Starts the server if need be, and keeps it loaded until the returned stack is closed."""
        while True:
            await self.prepare()
            assert self.server
            with ExitStack() as stack:
                stack.enter_context(self.server.in_use())
                if self.server.alive:  # it may have unloaded just before the claim
                    return stack.pop_all()

    async def _start(self) -> None:
        self.close()
        if problem := llama_problem():
            raise ModelError(problem)
        host = current_host.get()
        file = await self.weights_file()
        if not self.spec and file.parent == STAND_IN.folder and not self._has_warned_of_stand_in:
            self._has_warned_of_stand_in = True
            host.notice(weights.STAND_IN_NOTICE)
        window = self._wanted_window or DEFAULT_WINDOW
        window = min(window, trained_window(file) or window)
        config = ServerConfig(file.absolute(), window, weights.projector_for(file))
        shared = SharedServer.join(config, self._keep_minutes * 60) if self._keep_minutes else None
        server = shared or OwnedServer(config)
        try:
            with server.in_use():
                features = await server.ready(
                    lambda: host.progress(f"Loading {config.weights.stem}")
                )
        except BaseException:
            server.release()
            raise
        self._transport.server, self._features = server, features
        self.supports_tools, self.supports_images = features.tools, features.images
        host.progress("")
        vars(self).pop("profile", None)  # the cached one describes the earlier features

    def _checked_settings(
        self,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> ModelSettings:
        """Refuses what the model cannot take, and fills in its sampling settings."""
        assert self._weights
        with suppress(ModelFeatureUnsupportedError):  # the refusals below also name the fix
            _, parameters = self.prepare_request(settings, parameters)
        if (parameters.function_tools or parameters.output_tools) and not self.supports_tools:
            raise ModelError(
                f"The local model {self._weights.stem} cannot call tools. Get one that can with "
                "'greenbook models pull', or choose another with -m."
            )
        if not self.supports_images and _has_image(messages):
            raise ModelError(
                f"The local model {self._weights.stem} cannot see images. Choose another with -m."
            )
        given = settings or ModelSettings()
        notice = unsupported_effort_notice(self._weights, self._features, given)
        if notice and notice != self._last_notice:
            self._last_notice = notice
            current_host.get().notice(notice)
        # Allowed several calls in one reply, a small model may repeat one until the window is full.
        given = ModelSettings(parallel_tool_calls=False) | given
        return request_settings(self._weights, self._features, given)


def _profile(features: ModelFeatures) -> OpenAIModelProfile:
    return OpenAIModelProfile(
        context_window=features.window,
        supports_tools=features.tools,
        supports_image_input=features.images,
        supports_document_input=False,
        supports_audio_file_input=False,
        supports_thinking=features.thinking is not Thinking.NEVER,
        supports_json_schema_output=True,
        supports_json_object_output=True,
        default_structured_output_mode="tool" if features.tools else "native",
        # llama.cpp holds the reply to the schema, but does not show the schema to the model.
        native_output_requires_schema_in_instructions=True,
        openai_supports_strict_tool_definition=False,
        openai_chat_supports_max_completion_tokens=False,
        openai_chat_supports_multiple_system_messages=False,
        openai_chat_streaming_requires_finish_reason=True,
    )


def _has_image(messages: list[ModelMessage]) -> bool:
    return any(
        isinstance(item, ImageUrl) or (isinstance(item, BinaryContent) and item.is_image)
        for message in messages
        for part in message.parts
        if isinstance(part, UserPromptPart) and not isinstance(part.content, str)
        for item in part.content
    )


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except ModelHTTPError as error:
        # pydantic-ai does not know llama.cpp's name for an overflow.
        if "exceed_context_size_error" not in str(error.body):
            raise
        raise ModelHTTPError.for_category(
            ModelContextWindowExceededError,
            status_code=error.status_code,
            model_name=error.model_name,
            body=error.body,
        ) from error
    except ModelAPIError as error:
        # The SDK may hide what its transport raises behind a bare "Connection error".
        cause = error.__cause__
        while cause and not isinstance(cause, ModelError):
            cause = cause.__cause__
        if cause:
            raise ModelError(str(cause)) from error
        raise


class _ServerTransport(httpx2.AsyncBaseTransport):
    """Carries each request to whichever server is running now."""

    server: LlamaServer | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self.server is None:
            raise ModelError("The local model is not running. Call prepare() first.")
        request.headers["Authorization"] = f"Bearer {self.server.key}"
        try:
            response = await self.server.transport.handle_async_request(request)
        except httpx2.TimeoutException:  # a slow server has not died
            raise
        except httpx2.TransportError as error:
            raise _server_died(self.server) from error
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _ServerStream(response.stream, self.server)
        return response


class _ServerStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, server: LlamaServer) -> None:
        self._stream = stream
        self._server = server
        self._closed = False

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield chunk
        except httpx2.TransportError as error:
            if self._closed or isinstance(error, httpx2.TimeoutException):  # ended from this side
                raise
            raise _server_died(self._server) from error

    async def aclose(self) -> None:
        self._closed = True
        await self._stream.aclose()


def _server_died(server: LlamaServer) -> ModelError:
    server.stop()  # a process that is still on its way out would look alive
    return ModelError(_SERVER_DIED)
