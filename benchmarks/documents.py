"""Questions about attachments that do not fit a 4,096-token window.

    .venv/bin/python -m benchmarks.documents answers XQUAD_FILE...
    .venv/bin/python -m benchmarks.documents speed
    .venv/bin/python -m benchmarks.documents whole ENGLISH_XQUAD_FILE -m MODEL
    .venv/bin/python -m benchmarks.documents reworded ENGLISH_XQUAD_FILE -m MODEL

An XQuAD file is as its authors publish it, or has `articles` by name and `questions`, each with
its `answer` and the `sentence` that holds it.
"""

import argparse
import asyncio
import gc
import json
import re
import sqlite3
import statistics
import time
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks import document_replies
from benchmarks.speed.texts import Prose
from benchmarks.window import WINDOW, Requests, new_home
from greenbook.chat.terminal.attachments import gather
from greenbook.core.turn import Turn

_FILE_BYTES = 25_000
_SENTENCE_END = re.compile(r"[.!?।؟]\s|[。！？]")
_CHARACTERS_AROUND = 150  # Thai marks no ends of sentences


@contextmanager
def new_notes():
    with new_home() as home:
        (home / "notes").mkdir()
        yield home / "notes"


def attach(folder):
    (gathered,) = gather([str(folder)], lambda: WINDOW)
    return tuple(gathered.attachments)


def read_xquad(path):
    """The articles by name, and each question with the sentence that answers it and the answer."""
    data = json.loads(path.read_text())
    if "articles" in data:
        return data["articles"], [
            (each["question"], each["sentence"], each["answer"]) for each in data["questions"]
        ]
    articles = {
        article["title"]: "\n\n".join(each["context"] for each in article["paragraphs"])
        for article in data["data"]
    }
    return articles, [
        (each["question"], _sentence(paragraph["context"], answer), answer["text"])
        for article in data["data"]
        for paragraph in article["paragraphs"]
        for each in paragraph["qas"]
        for answer in each["answers"][:1]
    ]


def _sentence(text, answer):
    start, end = answer["answer_start"], answer["answer_start"] + len(answer["text"])
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]
    first = max(max(at for at in ends if at <= start), start - _CHARACTERS_AROUND)
    last = min(min((at for at in ends if at >= end), default=end), end + _CHARACTERS_AROUND)
    return text[first:last].strip().strip("\ufeff")


async def answers(path):
    articles, questions = read_xquad(path)
    with new_notes() as notes:
        for name, text in articles.items():
            (notes / f"{name.replace('/', ' ')}.txt").write_text(text)
        files, requests, found = attach(notes), Requests(), 0
        for question, sentence, _ in questions:
            found += sentence in await requests.ask(Turn(question, attachments=files))
    print(f"| {path.stem} | {found / len(questions):.1%} ({found:,} of {len(questions):,}) |")


async def speed(megabytes):
    prose = Prose()
    with new_notes() as notes:
        for number in range(megabytes * 10**6 // _FILE_BYTES):
            text = "".join(f"{prose(12).capitalize()}.\n" for _ in range(_FILE_BYTES // 55))
            (notes / f"{number}.txt").write_text(text[:_FILE_BYTES])
        time.sleep(2)  # a file that has only just changed is always read again
        plain_index = _seconds(_index_plainly, notes)
        first, again = _seconds(attach, notes), _seconds(attach, notes)
        files, requests, added, plain = attach(notes), Requests(), [], []
        gc.freeze()  # as the engine does once it has loaded
        for number in range(100):
            question = prose(4 + number % 20)
            plain.append(await requests.milliseconds(Turn(question)))
            added.append(await requests.milliseconds(Turn(question, attachments=files)) - plain[-1])
    print(
        f"| {megabytes} MB | {first:.1f} s ({first / plain_index:.1f}×) "
        f"| {first / megabytes:.2f} s | {again:.2f} s | {statistics.median(plain):.0f} ms "
        f"| {statistics.median(added):.0f} ms | {max(added):.0f} ms |"
    )


def _index_plainly(notes):
    with closing(sqlite3.connect(notes.parent / "plain.db")) as db, db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5 (text, tokenize = porter)")
        db.executemany("INSERT INTO texts VALUES (?)", ([f.read_text()] for f in notes.iterdir()))


def _seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["answers", "speed", "whole", "reworded"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("-m", "--model")
    parser.add_argument("--window", type=int, default=WINDOW)
    parser.add_argument("--jobs", type=int, default=1, help="questions to ask at once")
    parser.add_argument("--questions", type=int, default=20, help="for reworded")
    parser.add_argument("--articles", type=int, default=48, help="for whole, as are the rest")
    parser.add_argument("--deadlines", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unprompted", action="store_true", help="leave out --whole")
    options = parser.parse_args()
    if options.part in ("whole", "reworded"):
        if not options.model or len(options.files) != 1:
            parser.error(f"{options.part} takes English XQuAD's file, and -m MODEL")
        articles, questions = read_xquad(options.files[0])
        with new_notes() as notes:
            if options.part == "whole":
                document_replies.whole(notes, articles, options)
            else:
                document_replies.reworded(notes, articles, questions, options)
        return
    if options.part == "answers":
        print("| Language | The answer's sentence is in the request |\n|---|---|")
        for path in options.files:
            asyncio.run(answers(path))
        return
    print(
        "| Text | Indexing | For each MB | Attaching again | A plain turn "
        "| A question adds, median | At most |\n|---|---|---|---|---|---|---|"
    )
    for megabytes in (5, 50):
        asyncio.run(speed(megabytes))


if __name__ == "__main__":
    main()
