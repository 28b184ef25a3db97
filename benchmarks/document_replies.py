"""A model's replies about XQuAD's articles, through the real command, marked by code.

The files are named by number, so that a list of them tells the model nothing.
"""

import json
import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta

# By their position in English XQuAD, whose answers they keep. The wording is model-labelled.
REWORDED = {
    26: "Which side did Denver knock out to win its conference?",
    87: "Around 1900, what share of people in Poland's capital followed Reformation churches?",
    131: "When was the Serbian-American inventor nominated for Sweden's top science award?",
    274: "Which royal decree outlawed the Calvinist faith under the Sun King?",
    308: "How hot is the vapour as it reaches the spinning blades of a generator?",
    392: "When did the two Iberian countries sign up to the bloc?",
    551: "Where did the medieval pestilence go next, after devastating the West?",
    757: "Which protesters reject every state's authority, and so refuse to be penalised?",
    808: "How much money has America's oldest college got invested?",
    970: "Who heads the UN's global warming science body?",
    31: "Before Peyton, who was the most aged passer ever to appear in the title match?",
    63: "Who caught the ball for the extra score after the last trip to the end zone?",
    278: "Where were Calvinist refugees told that the British monarch would give them acreage?",
    310: "On paper, what fraction of heat could a vapour-driven generator turn into work?",
    474: "How long is it since the die-off that finished the dinosaurs?",
    616: "Under which ruling houses were most of the London gallery's pieces from China made?",
    790: "What name do fee-charging places of learning go by in Delhi or Mumbai?",
    813: "Which footway lets students walk across the water from Cambridge to Allston?",
    910: "When did the Hyde Park college get its new gym?",
    960: "Which nation hosted the East African head of state after his layover in Moscow?",
}
_DEADLINES = (
    "The deadline for corrections to this section is {}.",
    "The translation must reach the editor no later than {}.",
    "Payment for the photographs is due on {}.",
    "Objections that arrive after {} will not be considered.",
    "The authors have until {} to return the proofs.",
    "The licence for the maps lapses unless it is renewed by {}.",
)
_OTHER_DATES = ("A reader praised this section on {}.", "The archive was repainted on {}.")
_LIST = "List every deadline in these files, one a line with its date, and nothing else."
_SUMMARISE = "Summarise these files, leaving none of their subjects out."
_CITATION = re.compile(r"(\d+\.txt), lines? (\d+)(?:[-–](\d+))?")


@dataclass(frozen=True)
class Reply:
    text: str
    unsent: int  # citations that the command found to name text that was never sent
    requests: int
    tokens: int


def ask(notes, options, question, *flags):
    command = [sys.executable, "-m", "greenbook", "-m", options.model, "-f", notes.name, "--json"]
    command += ["--no-save", "--context-window", str(options.window), *flags, question]
    ended = subprocess.run(
        command,
        cwd=notes.parent,
        env=os.environ | {"GREENBOOK_WARM": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if not ended.stdout:
        sys.exit(ended.stderr)
    response = json.loads(ended.stdout)
    print(f"> {question}\n{ended.stderr}{response['narrative']}\n", file=sys.stderr, flush=True)
    return Reply(
        response["narrative"] if response["ending"] == "complete" else "",
        sum(not each["was_sent"] for each in response["trace"].get("sources", ())),
        response["trace"]["usage"].get("requests", 0),
        response["usage"]["total_tokens"],
    )


def whole(notes, articles, options):
    chance = random.Random(options.seed)
    chosen = chance.sample(sorted(articles), min(options.articles, len(articles)))
    files = {f"{n}.txt": articles[title].split("\n") for n, title in enumerate(chosen, 1)}
    count = options.deadlines
    days = [date(2031, 1, 1) + timedelta(n) for n in chance.sample(range(365), count + count // 2)]
    planted = {}
    for number, day in enumerate(days):
        forms = _DEADLINES if number < count else _OTHER_DATES
        lines = files[name := chance.choice(sorted(files))]
        at = chance.choice([at for at, line in enumerate(lines) if line])
        lines[at] += " " + forms[number % len(forms)].format(f"{day.day} {day:%B %Y}")
        planted[day] = name, at + 1
    for name, lines in files.items():
        (notes / name).write_text("\n".join(lines))
    flags = ["--yes"] if options.unprompted else ["--yes", "--whole"]
    with ThreadPoolExecutor(options.jobs) as pool:
        listing, summary = pool.map(lambda q: ask(notes, options, q, *flags), (_LIST, _SUMMARISE))

    items = [(day, line) for line in listing.text.splitlines() for day in _days_in(line)]
    listed, due = {day for day, _ in items}, set(days[:count])
    cited = {day for day, line in items if day in due and _cites(line, *planted[day])}
    texts = {title: articles[title].lower() for title in chosen}
    named = sum(_is_named(title, summary.text.lower(), texts) for title in chosen)
    files_cited = {found[1] for found in _CITATION.finditer(summary.text)} & files.keys()
    _print_table(
        (
            f"Deadlines: {len(listed & due)} of {count}, and {len(listed - due)} false",
            len(cited),
            [listing],
        ),
        (f"Summary: {named} of {len(chosen)} subjects", len(files_cited), [summary]),
    )


def reworded(notes, articles, questions, options):
    names = {f"{number}.txt": text for number, text in enumerate(articles.values(), 1)}
    for name, text in names.items():
        (notes / name).write_text(text)
    chosen = list(REWORDED)[: options.questions]
    with ThreadPoolExecutor(options.jobs) as pool:
        replies = list(pool.map(lambda at: ask(notes, options, REWORDED[at]), chosen))
    right = cited = 0
    for at, reply in zip(chosen, replies, strict=True):
        _, sentence, answer = questions[at]
        if _words(answer) in _words(reply.text):
            name, text = next(each for each in names.items() if sentence in each[1])
            right += 1
            cited += _cites(reply.text, name, text[: text.index(sentence)].count("\n") + 1)
    _print_table((f"Reworded: {right} of {len(chosen)}", cited, replies))


def _print_table(*rows):
    print("| Right | Cited at the right place | Citations of unsent text | Requests | Tokens |")
    print("|---|---|---|---|---|")
    for right, cited, replies in rows:
        sums = [sum(getattr(r, name) for r in replies) for name in ("unsent", "requests", "tokens")]
        print(f"| {right} | {cited} | {' | '.join(f'{each:,}' for each in sums)} |")


def _days_in(line):
    """The days of 2031 that it names, as 3 May, May 3rd or 2031-05-03."""
    for number in range(365):
        day = date(2031, 1, 1) + timedelta(number)
        nth, month = rf"0?{day.day}(?:st|nd|rd|th)?", rf"(?:{day:%B}|{day:%b}\.?)"
        if re.search(rf"\b(?:{nth} {month}|{month} {nth}\b|{day})", line):
            yield day


def _cites(text, name, line):
    places = _CITATION.findall(text)
    return any(file == name and int(a) <= line <= int(b or a) for file, a, b in places)


def _is_named(title, summary, texts):
    """Whether the summary has a word of the title that is mostly this article's own."""
    stems = [word[:6] for word in re.findall(r"[a-z]{3,}", title.lower().partition("(")[0])]
    share = {
        s: texts[title].count(s) / max(sum(t.count(s) for t in texts.values()), 1) for s in stems
    }
    enough = min(max(share.values()), 0.5)
    return any(re.search(rf"\b{stem}", summary) for stem in stems if share[stem] >= enough)


def _words(text):
    return f" {' '.join(re.findall(r'[a-z]+|[0-9]+', text.lower()))} "
