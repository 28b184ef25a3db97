"""The names of `greenbook.agent`."""

from greenbook.agent.base import Bot
from greenbook.agent.bot_turn import BotTurn
from greenbook.agent.bundle import HistoryError
from greenbook.agent.chat import Chat, ChatOptions
from greenbook.agent.documents.tools import Documents
from greenbook.agent.messages.trim import trim_history
from greenbook.agent.recorder import pending_in
from greenbook.agent.requests.file_limits import takes_files
from greenbook.agent.requests.retry import Retry
from greenbook.agent.response import Approver, BotResponse, PayloadT, PendingCall, Status
from greenbook.agent.results import Entry, ResultStore, TabularEntry, TextEntry, WrongEntryKindError
from greenbook.agent.run.approval import ask_user
from greenbook.agent.stores.logbook import LogbookStore
from greenbook.agent.stores.opening import WaitingChat, list_chats, open_store, waiting_chats
from greenbook.agent.stores.protocol import (
    ChatQuery,
    ChatStore,
    ListedChat,
    MemoryStore,
    SavedChat,
    UnmanagedStoreError,
)
from greenbook.agent.tools.mcp_server import McpServer
from greenbook.agent.tools.register import Tools, register_tool
from greenbook.agent.trace import NO_MODEL, RunTrace, ToolCall, Usage, assemble_trace, result_id_in
from greenbook.agent.window.capability import Window
from greenbook.agent.window.summary import summarise
from greenbook.core.events import BotEvent, TextDelta, ThinkingDelta, ToolFinished, ToolStarted
from greenbook.core.scope import ScopeError, current_scope
from greenbook.core.source import Source
from greenbook.core.turn import Ending, Result, Turn

__all__ = [
    "NO_MODEL",
    "Approver",
    "Bot",
    "BotEvent",
    "BotResponse",
    "BotTurn",
    "Chat",
    "ChatOptions",
    "ChatQuery",
    "ChatStore",
    "Documents",
    "Ending",
    "Entry",
    "HistoryError",
    "ListedChat",
    "LogbookStore",
    "McpServer",
    "MemoryStore",
    "PayloadT",
    "PendingCall",
    "Result",
    "ResultStore",
    "Retry",
    "RunTrace",
    "SavedChat",
    "ScopeError",
    "Source",
    "Status",
    "TabularEntry",
    "TextDelta",
    "TextEntry",
    "ThinkingDelta",
    "ToolCall",
    "ToolFinished",
    "ToolStarted",
    "Tools",
    "Turn",
    "UnmanagedStoreError",
    "Usage",
    "WaitingChat",
    "Window",
    "WrongEntryKindError",
    "ask_user",
    "assemble_trace",
    "current_scope",
    "list_chats",
    "open_store",
    "pending_in",
    "register_tool",
    "result_id_in",
    "summarise",
    "takes_files",
    "trim_history",
    "waiting_chats",
]
