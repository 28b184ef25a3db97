"""A chat in progress: its record, its engine, and the turn that joins the two."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from greenbook.chat.client.engine import Engine, EngineGoneError, launch
from greenbook.chat.client.record import ChatRecorder
from greenbook.chat.protocol import (
    Answer,
    Ask,
    Cancel,
    Checkpoint,
    Command,
    Done,
    Event,
    Failure,
    LastEvent,
    Notice,
    Output,
    Prepare,
    Saved,
    Setup,
)
from greenbook.chat.warm import CHAT_PARENT, connect
from greenbook.core.config import Config
from greenbook.core.config.models import ModelChoice, default_model
from greenbook.core.config.settings import TOOL_SETS, expand_sets
from greenbook.core.errors import GreenbookError, InterruptError
from greenbook.core.events import Confirm, FileChanged, TextDelta
from greenbook.core.paths import from_any_folder
from greenbook.core.records import dataclass, replace
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Attachment, Ending, Result, Turn, now

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Protocol

    class View(Protocol):
        def show(self, event: Event | None) -> None:
            """None is a tick: time has passed with no event."""

        def confirm(self, question: Confirm) -> Answer: ...
else:
    import _signal as signal  # the signal module spends over a millisecond on making enums


TICK_SECONDS = 0.03
_SECONDS_TO_STOP = 1.5
_DIED = "The engine stopped unexpectedly. A new one starts with the next message."


class Interrupt:
    """Turns Ctrl-C into a flag, so that it never cuts short a write to the screen or logbook."""

    def __init__(self) -> None:
        self.seen = False
        self._raises = False

    def __enter__(self) -> Interrupt:
        self._before = signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, self._before)

    @contextmanager
    def raising(self) -> Iterator[None]:
        """Let Ctrl-C end the block at once. Use this while waiting for the keyboard."""
        self._raises = True
        try:
            yield
        except KeyboardInterrupt:
            self.seen = True
        finally:
            self._raises = False

    def _handle(self, *_: object) -> None:
        self.seen = True
        if self._raises:
            raise KeyboardInterrupt


@dataclass
class Preferences:
    """Settings for this run only. The model, system prompt and bot are saved with the chat."""

    tools: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    schema: str | None = None
    context_window: int | None = None
    timeout: float | None = None
    recall: str | None = None
    max_steps: int | None = None
    reads_whole: bool = False
    scope: str = ""  # as JSON; without it, a chat keeps the one that it began with
    default_tools: tuple[str, ...] = ()  # those of `tools` that only the config asked for

    def add_default_tools(self, names: tuple[str, ...]) -> None:
        self.default_tools = tuple(name for name in names if name not in self.tools)
        self.tools = (*self.default_tools, *self.tools)


class Session:
    def __init__(
        self,
        config: Config,
        record: ChatRecorder,
        preferences: Preferences,
        choose: Callable[[str], ModelChoice],
        parent: str = CHAT_PARENT,
    ) -> None:
        """`parent` is the kind of warm parent that suits the chat."""
        self.config, self.record, self.preferences = config, record, preferences
        self.last: Done | None = None
        self._choose, self._parent = choose, parent
        self._engine: Engine | None = launch(config, parent)
        self._choices: dict[str, ModelChoice] = {}

    def turn(self, question: str, attachments: tuple[Attachment, ...], view: View) -> Turn:
        """Save the question, stream the reply, and save the turn however it ends."""
        setup = self.setup()
        turn = Turn(
            question,
            asked_at=now(),
            model=setup.model.name,
            attachments=attachments,
            scope=setup.scope,
        )
        chunks: list[str] = []
        results: tuple[Result, ...] = ()
        with Interrupt() as interrupt:
            self.record.begin(turn)
            request = Ask(setup, self.record.place(setup), turn, self.preferences.reads_whole)
            for event in self._exchange(request, view, interrupt):
                if isinstance(event, TextDelta):
                    chunks.append(event.text)
                elif isinstance(event, Checkpoint):
                    turn, results = _completed(event.turn, turn, chunks), results + event.results
                    self.record.save_checkpoint(turn, results, chunks)
                    continue
                elif isinstance(event, FileChanged):
                    self.record.save_file_change(turn, event)
                self.record.save_reply(chunks)
                view.show(event)
            if not isinstance(event, Done):
                ending = Ending.INTERRUPTED if interrupt.seen else Ending.UNFINISHED
                reason = event.reason if isinstance(event, Failure) else ""
                event = Done(replace(turn, reply=None, ending=ending, reason=reason))
            elif not event.turn.trace:  # the engine failed outside the chat, so ours is further on
                event = replace(
                    event,
                    turn=replace(
                        turn, reply=None, ending=event.turn.ending, reason=event.turn.reason
                    ),
                )
            turn = _completed(event.turn, turn, chunks)
            self.last = replace(event, turn=turn, results=results + event.results)
            self.record.finish(self.last, setup, self.absolute_tool_names())
        return turn

    def command(self, name: str, argument: str, view: View) -> Output:
        setup = self.setup()
        request = Command(setup, self.record.place(setup), name, argument)
        with Interrupt() as interrupt:
            for event in self._exchange(request, view, interrupt):
                view.show(event)
        if isinstance(event, Output):
            return event
        kind = InterruptError if interrupt.seen else GreenbookError
        raise kind(event.reason if isinstance(event, Failure) else "No answer came.")

    def prepare(self) -> None:
        self._live_engine().send(Prepare(self.setup()))

    def choose(self, name: str) -> ModelChoice:
        """Resolve a model's name. The result is cached, as a key command may ask for a password."""
        if name not in self._choices:
            choice = self._choose(name)
            self._choices[name] = self._choices[choice.name] = choice
        return self._choices[name]

    def setup(self) -> Setup:
        chat, wanted = self.record.chat, self.preferences
        model = self.choose(chat.model or default_model(self.config))
        self.record.chat = replace(chat, model=model.name)
        return Setup(
            model,
            chat.system,
            chat.bot,
            self.tools,
            wanted.options,
            wanted.schema,
            wanted.context_window or model.context_window or self.config.context_window,
            wanted.timeout or self.config.timeout,
            self.record.memories(),
            (wanted.recall or self.config.recall) == "all",
            max_steps=wanted.max_steps or self.config.max_steps,
            scope=wanted.scope or self.record.branch().scope(),
        )

    @property
    def tools(self) -> tuple[str, ...]:
        """The tools that are on. A bot, such as the one for data, gets none by default."""
        unwanted = self.preferences.default_tools if self.record.chat.bot else ()
        return tuple(name for name in self.preferences.tools if name not in unwanted)

    def absolute_tool_names(self) -> list[str]:
        """Return the enabled tools with absolute paths, which mean the same in any folder."""
        return [
            name if name in self.config.mcpServers else from_any_folder(name) for name in self.tools
        ]

    def acts_on_folder(self) -> bool:
        """Whether a file tool or the shell is on."""
        are_on = expand_sets(self.preferences.tools, self.config)
        return not {*TOOL_SETS["files"], "shell"}.isdisjoint(are_on)

    def earlier_tools(self) -> list[str]:
        """Return the tools that the chat last had, and that are off now."""
        if not (had := self.record.tools()):
            return []
        are_on = set(expand_sets(self.absolute_tool_names(), self.config))
        return [name for name in had if not are_on.issuperset(expand_sets([name], self.config))]

    def close(self) -> None:
        self.warm_up()
        self._drop_engine(graceful=True)
        self.record.close()

    def warm_up(self) -> None:
        """Start the warm parent for later runs.

        Call this after a turn, so that no reply waits for it.
        """
        if self.config.warm and not (self._engine and self._engine.parent == self._parent):
            connect.start(self._parent, self.config.warm_minutes)

    def _exchange(
        self, request: Ask | Command, view: View, interrupt: Interrupt
    ) -> Iterator[Event | None]:
        """Send a request and yield the engine's events.

        The last is a `LastEvent`. Taking the event after a `Checkpoint` says that it is saved.
        """
        engine = self._live_engine(view)
        engine.send(request)
        stop_by = None
        while True:
            if interrupt.seen and stop_by is None:
                engine.send(Cancel())
                stop_by = time.monotonic() + (_SECONDS_TO_STOP if engine.ready else 0)
            try:
                if stop_by is not None and time.monotonic() >= stop_by:
                    raise EngineGoneError  # it is still loading, or stuck in a tool
                event = engine.receive(TICK_SECONDS)
            except EngineGoneError:
                self._drop_engine(graceful=False)
                event = Failure("Interrupted." if interrupt.seen else _DIED)
            if isinstance(event, Confirm):
                with interrupt.raising():
                    engine.send(view.confirm(event))
                continue
            yield event
            if isinstance(event, Checkpoint):
                engine.send(Saved())
            elif isinstance(event, LastEvent):
                return

    def _live_engine(self, view: View | None = None) -> Engine:
        if self._engine and not self._engine.is_alive():
            self._drop_engine(graceful=False)
            if view:
                view.show(Notice("The engine had stopped, so a new one is starting."))
        self._engine = self._engine or launch(self.config, self._parent)
        return self._engine

    def _drop_engine(self, *, graceful: bool) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.close(graceful=graceful)


def _completed(reported: Turn, own: Turn, chunks: list[str]) -> Turn:
    """Add what the front has to a turn from the engine: the files' bytes, and any text shown."""
    files = own.attachments
    if reported.attachments:
        pairs = zip(reported.attachments, files, strict=True)
        files = tuple(replace(sent, data=file.data) for sent, file in pairs)
    reply = reported.reply or storable("".join(chunks)) or None
    return replace(reported, reply=reply, replied_at=now(), attachments=files)
