"""Runs one question or an interactive chat, as the flags ask."""

import os
import select
import sqlite3
import sys
from contextlib import ExitStack
from functools import partial
from stat import S_ISFIFO

from greenbook.chat.client.record import ChatRecorder
from greenbook.chat.client.session import Preferences, Session
from greenbook.chat.protocol import ASK_CATALOG, DEFINE
from greenbook.chat.terminal import endings, keyboard, notices
from greenbook.chat.terminal.display import Display
from greenbook.chat.terminal.state import ReplState, working_folder
from greenbook.chat.warm import CHAT_PARENT, DATA_PARENT
from greenbook.cli.flags import Flags
from greenbook.cli.model_choice import chosen_model, explain_missing_key
from greenbook.core.config import Config, load_config
from greenbook.core.config.settings import default_tools
from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.logbook.database import damaged
from greenbook.core.logbook.store import ChatInfo
from greenbook.core.paths import absolute, from_any_folder
from greenbook.core.records import dataclass, replace
from greenbook.core.scratch import choose_scratch, delete_scratch
from greenbook.core.text.decoding import (
    ENCODING_VARIABLE,
    MAX_INPUT_BYTES,
    codec_named,
    decode_text,
    from_system,
    tell_host,
    too_large,
)

_HINT_SECONDS = 1.5


@dataclass(frozen=True)
class ShippedBot:
    """A bot that comes with Greenbook, such as the one behind `metrics ask`.

    A resumed chat whose bot starts with `family` keeps its own catalog, unless the user named one.
    """

    family: str
    reference: str
    is_default: bool

    def used_in(self, chat: ChatInfo) -> ChatInfo:
        keeps_its_own = self.is_default and (chat.bot or "").startswith(self.family)
        return chat if keeps_its_own else replace(chat, bot=self.reference)


def converse_about(kind: str, path: str | None, flags: Flags, output: str | None = None) -> int:
    """Chat with a shipped bot.

    `path` is its catalog or data file, by default the working folder. `output` is a file
    for the answer's result.
    """
    if flags.bot:
        raise InputError("This command has a bot of its own. Leave out --bot.")
    if flags.execute:
        raise InputError("This command proposes no shell command. Leave out -e.")
    if flags.recall == "all":
        raise InputError("This command answers from its catalog alone. Leave out --recall.")
    if flags.save is not None and (path or output):
        raise InputError("A template cannot hold -C, --data or --output. Give them with -t.")
    family = DEFINE if kind == DEFINE else ASK_CATALOG
    return converse(
        flags, ShippedBot(family, f"{kind}:{absolute(path or '.')}", path is None), output
    )


def converse(flags: Flags, bot: ShippedBot | None = None, output: str | None = None) -> int:
    if flags.encoding:
        os.environ[ENCODING_VARIABLE] = codec_named(flags.encoding)
    config = load_config()
    if flags.save is not None:
        from greenbook.cli.template_flags import save

        return save(flags, _question(flags), config)
    if flags.execute:
        from greenbook.cli import execute

        execute.check_flags(flags)
    typed_tools = flags.tools
    flags, filled_template = _with_template(flags)
    has_question = bool(flags.question or filled_template or flags.execute)
    interactive = flags.interactive or (not has_question and sys.stdin.isatty())
    if output is not None and interactive:
        raise InputError("--output is for one answer. Pass a question, or use /save in the chat.")
    flags = _with_persona(flags, config)
    flags = replace(flags, tools=typed_tools) if flags.no_tools else flags
    preferences = _preferences(flags, interactive=interactive)
    if not bot and _takes_default_tools(flags, config):
        preferences.add_default_tools(default_tools(config))
    streams = interactive or not (flags.shapes_output or flags.execute)
    with ExitStack() as stack:
        choose_scratch(no_save=flags.no_save)
        stack.callback(delete_scratch)
        record = ChatRecorder(save=not flags.no_save, warn=notices.warn)
        choose = partial(chosen_model, config=config, book=record.on_disk)
        session = Session(config, record, preferences, choose, DATA_PARENT if bot else CHAT_PARENT)
        stack.callback(session.close)
        state = ReplState(
            session, Display(yes=flags.yes, thinking=config.show_thinking, text=streams)
        )
        stack.callback(state.release_documents)
        try:
            question = _question(flags) if filled_template is None else filled_template
            if interactive or flags.resume == "":
                keyboard.take_keyboard()
                stack.enter_context(keyboard.typing_ahead())
            chosen = _with_flags(_chosen_chat(flags, session, bot), flags)
            state.open(bot.used_in(chosen) if bot else chosen)
            if flags.files:
                state.attach(flags.files, flags.question)
            if not (bot or chosen.model or chosen.bot):
                explain_missing_key(config, record.on_disk)
            if flags.execute:
                outcome = execute.propose(state, question)
                stack.close()  # a command may run for hours, and needs no engine
                return execute.run(outcome) if isinstance(outcome, str) else outcome
            if not interactive:
                state.warn_of_earlier_tools(interactive=False)
                if output is None:
                    return _answer_once(state, question, flags)
                from greenbook.cli.output import with_file

                return with_file(state, output, lambda: _answer_once(state, question, flags))
            from greenbook.chat.terminal.repl import chat

            chat(state, question)
            return ExitStatus.COMPLETE
        except sqlite3.DatabaseError as error:
            raise damaged(record.on_disk.path, error) from error


def _with_template(flags: Flags) -> tuple[Flags, str | None]:
    """Apply `-t`, which also reads stdin.

    Return the flags, and the question if there is a template.
    """
    if flags.template is not None:
        from greenbook.cli.template_flags import apply

        return apply(flags, lambda: _question(flags))
    if flags.params:
        raise InputError("-p fills a template's variable. Add -t TEMPLATE, or --save NAME.")
    return flags, None


def _with_persona(flags: Flags, config: Config) -> Flags:
    if flags.persona is None:
        return flags
    persona = config.persona(from_system(flags.persona))
    return replace(
        flags,
        model=flags.model or persona.model,
        system=persona.system if flags.system is None else flags.system,
        tools=tuple(dict.fromkeys([*persona.tools, *flags.tools])),
    )


def _takes_default_tools(flags: Flags, config: Config) -> bool:
    """A persona's tools take their place, so that one which only reads stays so."""
    has_own = flags.persona is not None and config.persona(from_system(flags.persona)).tools
    return not (flags.no_tools or flags.execute or flags.bot or has_own)


def _preferences(flags: Flags, *, interactive: bool) -> Preferences:
    options, schema = tuple(map(from_system, flags.options)), None
    if options:
        from greenbook.core.config.options import model_settings

        model_settings({}, options)  # refuse a bad one before anything starts
    if flags.shapes_output:
        from greenbook.cli.output import check_forms
        from greenbook.cli.schemas import schema_from

        check_forms(flags, interactive=interactive)
        schema = schema_from(flags)
    if flags.recall not in (None, "chat", "all"):
        raise InputError(f"--recall takes chat or all, not '{flags.recall}'.")
    scope = ""
    if flags.scope:
        from greenbook.core.scope import scope_from_flags, scope_text

        scope = scope_text(scope_from_flags(map(from_system, flags.scope)))
    tools = () if flags.execute else flags.tools  # with -e nothing runs, whatever a persona has
    return Preferences(
        *(tools, options, schema, flags.context_window, flags.timeout, flags.recall),
        max_steps=flags.max_steps,
        reads_whole=flags.whole,
        scope=scope,
    )


def _answer_once(state: ReplState, question: str, flags: Flags) -> int:
    if not question and not state.attachments:
        raise InputError('There is no question. Pass one, as in: greenbook "What is a haiku?"')
    if flags.shapes_output:
        from greenbook.cli.output import answer_in_form

        return answer_in_form(state, question, flags)
    if not (state.record.chat.bot or state.session.preferences.tools):
        # The engine builds its bot while the question is saved. A user's code might load twice.
        state.session.prepare()
    turn = state.session.turn(question, tuple(state.attachments), state.display)
    if state.display.pipe_closed:
        raise BrokenPipeError
    endings.report(turn, interactive=False)
    return turn.exit_status


def _question(flags: Flags) -> str:
    piped = "" if {"-", "/dev/stdin"} & set(flags.files) else _piped_text()
    parts = (from_system(" ".join(flags.question)), piped.removesuffix("\n"))
    return "\n\n".join(part for part in parts if part.strip())


def _chosen_chat(flags: Flags, session: Session, bot: ShippedBot | None) -> ChatInfo:
    config, record = session.config, session.record
    if sum([flags.latest, bool(flags.chat), flags.resume is not None]) > 1:
        raise InputError("-c, --chat and --resume each choose a chat. Use one of them.")
    if flags.resume:
        reference = from_system(flags.resume)
        return record.find(reference) or record.on_disk.chat(reference)
    if flags.resume is not None:
        from greenbook.chat.terminal.picker import pick_chat

        if picked := pick_chat(record.on_disk):
            return picked
        raise KeyboardInterrupt
    new = ChatInfo(name=from_system(flags.chat) if flags.chat else None, system=config.system)
    if new.name:
        return record.find(new.name) or new
    if flags.latest:
        folder = working_folder() if session.acts_on_folder() else None
        if latest := record.latest(bot.family if bot else "", folder):
            return latest
        if (latest := record.latest(bot.family if bot else "")) and latest.folder is None:
            notices.warn(f"The chat '{latest.title}' had no folder, and now belongs to this one.")
            return replace(latest, folder=folder)
        where = " from this folder" if folder else ""
        notices.note(f"There is no earlier chat{where}, so this is a new one.")
    return new


def _with_flags(chat: ChatInfo, flags: Flags) -> ChatInfo:
    system = chat.system if flags.system is None else from_system(flags.system) or None
    bot = from_any_folder(flags.bot) if flags.bot else chat.bot
    return replace(chat, model=flags.model or chat.model, system=system, bot=bot)


def _piped_text() -> str:
    if sys.stdin.isatty():
        return ""
    if not select.select([0], [], [], _HINT_SECONDS)[0]:
        notices.note("Waiting for input on stdin. If none is coming, add </dev/null.")
    data = bytearray()
    while select.select([0], [], [])[0] and (block := os.read(0, 2**20)):
        data += block
        if len(data) > MAX_INPUT_BYTES:
            raise too_large("The piped input")
    text = decode_text(bytes(data), "The piped input", tell_host)
    if not text.strip() and S_ISFIFO(os.fstat(0).st_mode):
        notices.warn(
            "The pipe was empty, so nothing from it is sent. If the command printed to stderr, "
            "use 2>&1 before the |."
        )
    return text
