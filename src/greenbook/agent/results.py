"""Large results, kept beside the chat so that the model needs only a summary and an id."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from pydantic_core import to_json

from greenbook.core.errors import GreenbookError, InputError, MissingExtraError
from greenbook.core.turn import RESULT_PREFIX, Result

if TYPE_CHECKING:
    import pyarrow as pa

RESULT_ID = re.compile(rf"{RESULT_PREFIX}[0-9a-f]{{12}}")
_ARROW = "application/vnd.apache.arrow.stream"
# A saved result's metadata follows its content type as JSON, so whatever keeps results keeps it.
_METADATA = "; greenbook-metadata="


class WrongEntryKindError(GreenbookError, TypeError):
    """A text was asked for as a table, or a table as a text."""


class UnknownResultError(GreenbookError, KeyError):
    __str__ = Exception.__str__  # KeyError would put the message in quotes


@dataclass(frozen=True)
class TabularEntry:
    id: str
    arrow: "pa.Table"
    ibis_ref: Any = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    kind: ClassVar[Literal["tabular"]] = "tabular"


@dataclass(frozen=True)
class TextEntry:
    id: str
    text: str
    content_type: str
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    kind: ClassVar[Literal["text"]] = "text"


Entry = TabularEntry | TextEntry
_EntryT = TypeVar("_EntryT", TabularEntry, TextEntry)


class ResultStore:
    def __init__(self, max_results: int | None = None) -> None:
        self.max_results = max_results
        """With a number, storing a result drops the oldest ones beyond that many."""

        # Until a saved result is read, its value here is the mapping that it will be read from.
        self._own_entries: dict[str, Entry | Mapping[str, Result]] = {}

    def store_tabular(
        self, arrow: "pa.Table", ibis_ref: Any = None, metadata: Mapping[str, Any] | None = None
    ) -> str:
        """Keep a table, or anything that pyarrow can make one from, and give its id.

        `metadata` is saved with it, and so is kept as JSON values: a date becomes text.
        """
        pyarrow = _pyarrow()
        table = arrow if isinstance(arrow, pyarrow.Table) else pyarrow.table(arrow)
        return self._add(TabularEntry(_new_id(), table, ibis_ref, _as_json_values(metadata)))

    def store_text(
        self, text: str, content_type: str = "text/plain", metadata: Mapping[str, Any] | None = None
    ) -> str:
        if not isinstance(text, str) or content_type == _ARROW:
            raise WrongEntryKindError("store_text() keeps a str. For a table, use store_tabular().")
        if _METADATA in content_type:
            raise InputError(f"A content type cannot hold {_METADATA!r}. Pass metadata= instead.")
        return self._add(TextEntry(_new_id(), text, content_type, _as_json_values(metadata)))

    def get(self, result_id: str) -> Entry:
        if result_id not in self._entries:
            latest = ", ".join(self.ids()[-5:]) or "none"
            raise UnknownResultError(f"There is no result '{result_id}'. The latest: {latest}.")
        entry = self._entries[result_id]
        if isinstance(entry, Mapping):
            entry = self._entries[result_id] = _entry_of(entry[result_id])
        return entry

    def get_tabular(self, result_id: str) -> TabularEntry:
        return self._of_kind(result_id, TabularEntry)

    def get_text(self, result_id: str) -> TextEntry:
        return self._of_kind(result_id, TextEntry)

    def get_arrow(self, result_id: str) -> "pa.Table":
        return self.get_tabular(result_id).arrow

    def get_ibis(self, result_id: str) -> Any:
        """None after a restore: an Ibis expression lives only as long as its connection."""
        return self.get_tabular(result_id).ibis_ref

    def ids(self) -> list[str]:
        """Oldest first."""
        return list(self._entries)

    def __contains__(self, result_id: object) -> bool:
        return result_id in self._entries

    def __len__(self) -> int:
        return len(self._entries)

    def __bool__(self) -> bool:
        """True even when empty, so that `store or ResultStore()` keeps the store it was given."""
        return True

    def clear(self) -> None:
        self._entries.clear()

    def export(self, result_id: str) -> Result:
        entry = self.get(result_id)
        suffix = _METADATA + json.dumps(_as_json_values(entry.metadata)) if entry.metadata else ""
        match entry:
            case TextEntry(text=text, content_type=content_type):
                data = text.encode(errors="surrogatepass")
                return Result(result_id, content_type + suffix, data)
            case TabularEntry(arrow=table):
                pyarrow = _pyarrow()
                sink = pyarrow.BufferOutputStream()
                with pyarrow.ipc.new_stream(sink, table.schema) as writer:
                    writer.write_table(table)
                return Result(result_id, _ARROW + suffix, sink.getvalue().to_pybytes())

    def restore(self, results: Iterable[Result]) -> None:
        for result in results:
            self._add(_entry_of(result))

    def follow(self, saved: Mapping[str, Result]) -> None:
        """Hold just these results. Each is read when it is first asked for."""
        read = {key: e for key, e in self._entries.items() if not isinstance(e, Mapping)}
        self.clear()
        self._entries.update((result_id, read.get(result_id, saved)) for result_id in saved)

    def _active(self) -> "ResultStore":
        return self

    @property
    def _entries(self) -> dict[str, Entry | Mapping[str, Result]]:
        return self._active()._own_entries

    def _add(self, entry: Entry) -> str:
        self._entries[entry.id] = entry
        if limit := self._active().max_results:
            for result_id in self.ids()[:-limit]:
                self._entries.pop(result_id, None)
        return entry.id

    def _of_kind(self, result_id: str, kind: type[_EntryT]) -> _EntryT:
        entry = self.get(result_id)
        if not isinstance(entry, kind):
            getter = "get_text" if isinstance(entry, TextEntry) else "get_tabular"
            raise WrongEntryKindError(
                f"The result '{result_id}' is a {type(entry).__name__}, not a {kind.__name__}. "
                f"Use {getter}()."
            )
        return entry


class SharedResultStore(ResultStore):
    """A bot's own store.

    During a chat's turn it forwards to that chat's store, so a tool may keep a reference to it.
    """

    def __init__(self, active: Callable[[], ResultStore]) -> None:
        super().__init__()
        self._get_active = active

    def _active(self) -> ResultStore:
        return self._get_active()


def _entry_of(result: Result) -> Entry:
    content_type, _, saved = result.content_type.partition(_METADATA)
    metadata = dict(json.loads(saved or "{}"))
    if content_type == _ARROW:
        table = _pyarrow().ipc.open_stream(result.data).read_all()
        table.validate(full=True)
        return TabularEntry(result.id, table, metadata=metadata)
    return TextEntry(result.id, result.data.decode(errors="surrogatepass"), content_type, metadata)


def _as_json_values(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy that reads the same before and after it is saved."""
    try:
        return dict(json.loads(to_json(dict(metadata or {}))))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A result's metadata must be a dict of values that JSON can hold. {error}"
        ) from error


def _new_id() -> str:
    return RESULT_PREFIX + os.urandom(6).hex()


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise MissingExtraError("Storing tables", "agent-core") from error
    return pyarrow
