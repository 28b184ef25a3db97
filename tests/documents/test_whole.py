"""A question about the whole, answered in parts."""

import json
import re
import signal
import threading

import pytest
from pydantic_ai import UsageLimits

from greenbook.agent import Chat, Documents, Status
from greenbook.bots.chat import ChatBot
from greenbook.core.text.tokens import estimate_tokens
from tests.support.provider import MODELS, Failure, Reply
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

CHAT = ("-m", MODELS["chat"], "--context-window", "4096", "-f", "notes")
WHOLE = (*CHAT, "--whole", "--yes")
QUESTION = "List every deadline."
FILES = 12
ASKS = Reply(tool_calls=[("read_whole", {"question": QUESTION})])


@pytest.fixture(autouse=True)
def notes(greenbook, provider):
    (greenbook.cwd / "notes").mkdir()
    filler = "The committee met, and talked about the weather for a while.\n" * 40
    for number in range(FILES):
        text = f"{filler}Form F{number} is due soon.\n{filler}"
        (greenbook.cwd / f"notes/{number:02}.txt").write_text(text)
    provider.window, provider.default = 4096, careful


def is_part(request):
    return "this is one part" in request.text


def careful(request):
    """Notes each form under its heading, and answers with the notes that it is given."""
    if not is_part(request):
        return "\n".join(re.findall(r"F\d+ \[.*?\]", request.text))
    pieces = re.split(r"(?m)^(\[notes/.*\])$", request.text)[1:]
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    found = [f"{form} {place}" for place, text in pairs for form in re.findall(r"F\d+", text)]
    return "\n".join(found) or "NONE"


def forms(text):
    return [int(number) for number in re.findall(r"F(\d+) \[", text)]


def test_all_is_read_and_cited_and_counted(greenbook, provider):
    result = greenbook.run(*WHOLE, "--json", QUESTION)
    response = json.loads(result.stdout)
    assert forms(response["narrative"]) == list(range(FILES))
    places = re.findall(r"F(\d+) \[notes/(\d+).txt, lines (\d+)-(\d+)", response["narrative"])
    assert all(int(n) == int(file) and int(a) <= 41 <= int(b) for n, file, a, b in places)
    assert len(places) == FILES
    assert [each["was_sent"] for each in response["trace"]["sources"]] == [True] * FILES
    assert not any(request.rejected for request in provider.requests)
    assert response["trace"]["usage"]["requests"] == len(provider.requests)
    assert response["usage"]["input_tokens"] == sum(each.tokens for each in provider.requests)
    stated = re.search(r"about (\d+) requests and [\d,]+ tokens \(\$0\.\d\d\)", result.stderr)
    assert 0 <= int(stated[1]) - len(provider.requests) <= 2
    assert "[####################] 100%" in result.stderr
    assert "only the passages" not in result.stderr


def test_nothing_is_spent_without_a_yes(greenbook, provider):
    result = greenbook.run(*CHAT, "--whole", QUESTION)
    assert (result.status, result.stdout, provider.requests) == (2, "", [])
    assert "tokens" in result.stderr
    assert "--yes" in result.stderr


def test_a_part_that_is_cut_off_or_broken_is_read_again(greenbook, provider):
    provider.script(Reply("F99 [", end="length"), Reply("F98 [", end="cut"))
    result = greenbook.run(*WHOLE, QUESTION)
    assert (result.status, forms(result.stdout)) == (0, list(range(FILES)))
    assert "not read" not in result.stderr


def test_a_part_that_keeps_failing_is_reported(greenbook, provider):
    provider.default = lambda r: Failure(400, "No.") if "Form F0 " in r.text else careful(r)
    result = greenbook.run(*WHOLE, QUESTION)
    assert result.status == 3
    assert 0 not in forms(result.stdout)
    assert FILES - 1 in forms(result.stdout)
    for told in (result.stderr, provider.requests[-1].text):
        assert "This was not read: from notes/00.txt, line 1 to notes/" in told


def test_what_had_nothing_leaves_no_note(greenbook, provider):
    nothing = "\n- NONE [notes/00.txt, lines 1-9]\n**NONE**."
    provider.default = lambda r: careful(r) + nothing * is_part(r)
    assert forms(greenbook.run(*WHOLE, QUESTION).stdout) == list(range(FILES))
    assert "NONE" not in provider.requests[-1].text


def test_a_file_that_barely_fits_is_sent_uncut_or_else_read_in_parts(greenbook, provider):
    text = "The committee met, and talked about the weather for a while.\n" * 200
    (greenbook.cwd / "a.txt").write_text(text)
    ask = ("-m", MODELS["chat"], "--context-window", str(estimate_tokens(text)), "-f", "a.txt")
    provider.window, provider.default = 100_000, "Nothing is due."
    assert "outgrown" not in greenbook.run(*ask, QUESTION).stderr
    assert text in provider.requests[-1].text
    assert greenbook.run(*ask, "--whole", "--yes", QUESTION).status == 0
    assert is_part(provider.requests[1])


def test_no_answer_is_given_if_no_part_can_be_read(greenbook, provider):
    provider.default = lambda request: Failure(400, "Out of order.")
    result = greenbook.run(*WHOLE, QUESTION)
    assert (result.status, result.stdout) == (1, "")
    assert "Out of order" in result.stderr
    assert all(map(is_part, provider.requests))


@pytest.mark.parametrize("merging_helps", [True, False])
def test_notes_that_outgrow_the_window(greenbook, provider, merging_helps):
    def wordy(request):
        if "Rewrite them" in request.text and not merging_helps:
            return Failure(400)
        return careful(request) + "\nand so on" * 100 * is_part(request)

    provider.default = wordy
    result = greenbook.run(*WHOLE, QUESTION)
    assert not any(request.rejected for request in provider.requests)
    assert "The notes were shortened" in result.stderr
    assert (forms(result.stdout) == list(range(FILES))) is merging_helps
    assert result.status == (0 if merging_helps else 3)
    assert ("did not fit: from notes/" in result.stderr) is not merging_helps


def test_ctrl_c_saves_the_turn(greenbook, provider):
    gate = threading.Event()
    provider.script(careful)
    provider.default = Reply(["F0", None], gate=gate)
    process = greenbook.start(*WHOLE, "--json", "--chat", "mine", QUESTION)
    wait_until(lambda: len(provider.requests) == 5, 60, "the first part to be read")
    process.send_signal(signal.SIGINT)
    response = json.loads(process.communicate(timeout=60)[0])
    gate.set()
    assert (process.returncode, response["ending"]) == (130, "interrupted")
    assert len(provider.requests) == 5
    assert response["usage"]["input_tokens"] >= provider.requests[0].tokens
    assert QUESTION in json.dumps(greenbook.export("mine"))


@pytest.mark.parametrize("wire", MODELS)
def test_the_model_asks_for_it_once(greenbook, provider, wire):
    provider.script(ASKS)
    provider.default = lambda r: ASKS if len(r.tool_results) == 1 else careful(r)
    result = greenbook.run(*CHAT, "-m", MODELS[wire], "--yes", "What is due?")
    assert (result.status, forms(result.stdout)) == (0, list(range(FILES)))
    assert result.stderr.count("Reading all of it takes") == 1
    assert "once in a turn" in provider.requests[-1].tool_results[-1]


def test_the_models_call_is_denied_in_a_script(greenbook, provider):
    provider.script(ASKS, "I cannot list them all.")
    result = greenbook.run(*CHAT, QUESTION)
    assert len(provider.requests) == 2
    assert re.search(r"takes about .* tokens.*\n.*read_whole was denied.*--yes", result.stderr)


def test_the_slash_command_asks_first(greenbook, provider):
    terminal = greenbook.terminal(*CHAT[:4], rows=60)
    terminal.wait_for_prompt()
    terminal.line("/whole What is due in @notes/")
    terminal.wait_for("Read it all?")
    terminal.line("n")
    terminal.wait_for("nothing was sent")
    terminal.wait_for_prompt()
    terminal.line("/whole What is due, then?")
    terminal.wait_for("Read it all?", count=2)
    assert not provider.requests
    terminal.line("y")
    terminal.wait_for(f"F{FILES - 1} [")


def test_a_bot_with_documents_and_an_approver(greenbook, provider, monkeypatch):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    bot = ChatBot(MODELS["chat"], [Documents(greenbook.cwd / "notes")], context_window=4096)
    Chat(bot).send_sync(QUESTION)
    assert "read_whole" not in provider.requests[0].tools  # nobody could say yes

    costs = []
    chat = Chat(bot, approve=lambda call: not costs.append(call.metadata["cost"]))
    provider.script(ASKS)
    assert forms(chat.send_sync(QUESTION).narrative) == list(range(FILES))
    assert "tokens" in costs[0]

    provider.script(ASKS)
    stopped = chat.send_sync(QUESTION, usage_limits=UsageLimits(total_tokens_limit=5000))
    assert (stopped.status, "total_tokens_limit" in stopped.reason) == (Status.error, True)

    provider.script(ASKS)
    refused = chat.send_sync(QUESTION, usage_limits=UsageLimits(request_limit=5))
    assert (refused.trace.usage.requests, len(costs)) == (2, 2)


def test_files_of_earlier_turns_are_read_after_they_have_left_the_window(greenbook, provider):
    model = ("-m", MODELS["chat"], "--context-window", "4096")
    provider.script(*["Kept."] * 5)
    for number in range(5):  # each fits, and so is sent whole
        flags = ("--chat", "forms", "-f", f"notes/{number:02}.txt")
        assert greenbook.run(*model, *flags, "Keep this.").status == 0
    assert "Form F1" not in provider.requests[-1].text
    result = greenbook.run(*model, "--chat", "forms", "--whole", "--yes", QUESTION)
    assert forms(result.stdout) == list(range(5))
