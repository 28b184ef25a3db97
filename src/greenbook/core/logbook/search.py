"""Searching every chat.

The main index ranks all the turns that match. It holds no text, so a scratch index of the best few
marks their matches, and scores the names and titles among them.
"""

import re
import sqlite3
from contextlib import closing
from unicodedata import normalize

from greenbook.core.logbook.database import snapshot
from greenbook.core.logbook.index import TOKENIZER
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.records import dataclass
from greenbook.core.text.decoding import storable
from greenbook.core.text.search_terms import STOP_WORDS, phrase, spaced, words
from greenbook.core.turn import Turn

_CANDIDATES, _MAX_WORDS, _EXCERPT, _LEAD, _SNIPPET = 60, 24, 2000, 30, 200
_PHRASE_BOOST, _TITLE_BOOST, _SPELLING_BOOST = 3.0, 1.5, 1.5
_BOOSTED_TITLES = 200  # a word that is in more titles than this says little about a chat
_START, _END, _SPACE = "\x02", "\x03", "\x1f"


@dataclass(frozen=True)
class SearchHit:
    """`turn` is None if the chat's name or title matched.

    Odd items of `snippet` are the matches.
    """

    chat: ChatInfo
    turn: Turn | None
    snippet: tuple[str, ...]
    is_undone: bool = False


def search(book: Logbook, text: str, limit: int) -> list[SearchHit]:
    """Return the best hits first. A hit has all the words or, failing that, all but stop words."""
    text = normalize("NFC", storable(text)).strip()[:1000]
    asked = words(text)[:_MAX_WORDS]
    if not asked:
        return _literal_hits(book, text, limit) if text else []
    with snapshot(book.db):  # another process may delete a chat between two queries
        hits = _word_hits(book, text, asked, limit)
        keywords = [word for word in asked if word not in STOP_WORDS]
        if not hits and keywords and keywords != asked:
            return _word_hits(book, text, keywords, limit)
        return hits


def _word_hits(book: Logbook, text: str, asked: list[str], limit: int) -> list[SearchHit]:
    whole = " ".join(text.lower().split())
    titled = _titled(book, asked)
    named = book.find(text)
    candidates = max(limit, _CANDIDATES)
    best_turns = _best_turns(book, whole, asked, titled[:_BOOSTED_TITLES], candidates)
    found: list[tuple[int, Turn | None, str]] = []
    for turn_id in best_turns:
        (chat_id,) = book.db.execute("SELECT chat FROM turns WHERE id = ?", (turn_id,)).fetchone()
        turn = book.turn(turn_id)
        found.append((chat_id, turn, _excerpt(turn.searchable, text, asked)))
    with_turns = {chat_id for chat_id, _, _ in found}
    only_titled = [key for key in ([named.id] if named else []) + titled if key not in with_turns]
    for key in dict.fromkeys(only_titled[:limit]):
        if chat := book.chat_where("id", key):
            found.append((key, None, _heading(chat)))
    scored = _scored([body for _, _, body in found], " OR ".join(map(phrase, asked)))
    # The two indexes score on different scales. The best turn, which is in both, gives the ratio.
    scale = next(iter(best_turns.values())) / (scored[0][0] or 1) if best_turns else 1

    def rank(position: int) -> tuple[bool, float]:
        chat_id, turn, body = found[position]
        score = best_turns[turn.id] if turn else scored[position][0] * scale * _TITLE_BOOST
        is_named = named is not None and named.id == chat_id
        return is_named, score * (_SPELLING_BOOST if whole in body.lower() else 1)

    best = sorted(range(len(found)), key=rank, reverse=True)[:limit]
    return [hit for at in best if (hit := _hit(book, found[at][0], found[at][1], scored[at][1]))]


def _best_turns(
    book: Logbook, whole: str, asked: list[str], titled: list[int], limit: int
) -> dict[int, float]:
    """Return the scores of the best matching turns, by id. The later turn wins a tie."""
    with_phrase = "SELECT rowid FROM turn_index WHERE turn_index MATCH :phrase"
    signs = whole.rstrip("?!.")
    if has_signs := re.search(r"[!-/:-@[-`{-~]", signs):  # the index reads "c++" as "c"
        with_phrase = (
            f"SELECT id FROM turns WHERE id IN ({with_phrase}) "
            "AND (instr(lower(question), :signs) OR instr(lower(reply), :signs))"
        )
    factors = ["-bm25(turn_index, 0, 1)"]
    if has_signs or len(asked) > 1:
        factors.append(f"iif(rowid IN ({with_phrase}), {_PHRASE_BOOST}, 1)")
    if titled:
        in_titled = f"SELECT id FROM turns WHERE chat IN ({', '.join(map(str, titled))})"
        factors.append(f"iif(rowid IN ({in_titled}), {_TITLE_BOOST}, 1)")
    rows = book.db.execute(
        f"SELECT rowid, {' * '.join(factors)} AS score FROM turn_index "
        "WHERE turn_index MATCH :words ORDER BY score DESC, rowid DESC LIMIT :limit",
        {
            "words": f"text:({' '.join(map(phrase, dict.fromkeys(asked)))})",
            "phrase": f"text:({phrase(' '.join(asked))})",
            "signs": signs,
            "limit": limit,
        },
    )
    return dict(rows.fetchall())


def _titled(book: Logbook, asked: list[str]) -> list[int]:
    """Return the ids of the chats with all the words in their name or title, shortest first."""
    # GLOB, because LIKE folds the case of ASCII only.
    patterns = [
        ("*[^a-zA-Z0-9]" if word.isascii() else "*")
        + "".join(f"[{char}{char.upper()[0]}]" for char in word[:40])
        + "*"
        for word in sorted(asked, key=len, reverse=True)  # a long word rules out most titles
    ]
    condition = " AND ".join(["' ' || ifnull(name, '') || ' ' || title GLOB ?"] * len(patterns))
    query = f"SELECT id FROM chats WHERE {condition} ORDER BY length(title), id DESC"
    return [key for (key,) in book.db.execute(query, patterns)]


def _heading(chat: ChatInfo) -> str:
    return _single_line(f"{chat.name}: {chat.title}" if chat.name else chat.title)


def _excerpt(body: str, text: str, asked: list[str]) -> str:
    """Return the part of a long turn around a match. A four-letter prefix finds inflected words."""
    if len(body) > _EXCERPT:
        lowered, longest = body.lower(), max(asked, key=len)
        offsets = (lowered.find(guess) for guess in (text.lower(), longest, longest[:4]))
        start = max(0, next((at for at in offsets if at >= 0), 0) - _EXCERPT // 4)
        body = body[start : start + _EXCERPT]
    return _single_line(body)


def _single_line(text: str) -> str:
    return " ".join(text.replace(_START, " ").replace(_END, " ").replace("\0", " ").split())


def _scored(bodies: list[str], query: str) -> list[tuple[float, str]]:
    """Return each text's BM25 score, and the text with its matches marked."""
    scored = [(0.0, body) for body in bodies]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE found USING fts5 (text, tokenize = '{TOKENIZER}')")
        # The text's own spaces are hidden, to tell them from those that `spaced` adds.
        rows = enumerate(spaced(body.replace(" ", _SPACE)) for body in bodies)
        db.executemany("INSERT INTO found (rowid, text) VALUES (?, ?)", rows)
        for position, score, marked in db.execute(
            "SELECT rowid, -bm25(found), highlight(found, 0, ?, ?) FROM found WHERE found MATCH ?",
            (_START, _END, query),
        ):
            scored[position] = score, marked.replace(" ", "").replace(_SPACE, " ")
    return scored


def _literal_hits(book: Logbook, text: str, limit: int) -> list[SearchHit]:
    """Scan the turns, latest first, for a query that has no word and so is in no index."""
    rows = book.db.execute(
        "SELECT id, chat FROM turns WHERE instr(question, :text) OR instr(reply, :text) "
        "ORDER BY id DESC LIMIT :limit",
        {"text": text, "limit": limit},
    )
    hits, sought = [], _single_line(text)
    for turn_id, chat_id in rows.fetchall():
        turn = book.turn(turn_id)
        body = _excerpt(f"{turn.question or ''}\n{turn.reply or ''}", text, [text])
        hits.append(_hit(book, chat_id, turn, body.replace(sought, f"{_START}{sought}{_END}")))
    return [hit for hit in hits if hit]


def _hit(book: Logbook, chat_id: int, turn: Turn | None, marked: str) -> SearchHit | None:
    if not (chat := book.chat_where("id", chat_id)):
        return None  # deleted meanwhile
    branch = book.branch(chat)
    undone = turn and (turn.number > len(branch) or branch.turn(turn.number).id != turn.id)
    return SearchHit(chat, turn, _snippet(marked), bool(undone))


def _snippet(marked: str) -> tuple[str, ...]:
    """Start a little before the longest match, which is likely the most informative."""
    matches = re.finditer(f"{_START}[^{_END}]*", marked)
    longest = max(matches, key=lambda match: len(match[0]), default=None)
    at = longest.start() if longest else 0
    start = max(0, at - _LEAD)
    if start:
        start = marked.find(" ", start, at) + 1 or start
    if marked.rfind(_START, 0, start) > marked.rfind(_END, 0, start):
        start = marked.rfind(_START, 0, start)
    end = start + _SNIPPET
    shown = "…" * bool(start) + marked[start:end] + "…" * (end < len(marked))
    return tuple(re.split(f"[{_START}{_END}]", shown))
