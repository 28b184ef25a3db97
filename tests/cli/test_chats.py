import json

import pytest

MESSAGES = [
    {"role": "system", "content": "be brief", "created_at": "2023-05-08T13:56:00+00:00"},
    {"role": "assistant", "content": "Welcome", "created_at": "2023-05-08T13:57:00+00:00"},
    {"role": "user", "content": "one", "created_at": "2023-05-08T13:58:00+00:00"},
    {"role": "user", "content": "two 二", "created_at": "2023-05-08T13:59:00+02:00"},
    {"role": "assistant", "content": "three", "created_at": "2023-05-09T10:00:00+00:00"},
]


def imported(greenbook, document, name="old", encoding="utf-8"):
    path = greenbook.cwd / "chat.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document), encoding)
    return greenbook.run("chats", "import", path, "--name", name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_import_then_export_gives_the_same_messages(greenbook, encoding):
    assert imported(greenbook, {"messages": MESSAGES}, encoding=encoding).stdout == "old\n"
    assert greenbook.export("old") == MESSAGES
    assert greenbook.run("chats", "list").stdout.split()[0] == "old"
    assert "User: two 二\nAssistant: three" in greenbook.run("chats", "show", "old").stdout


def test_an_imported_chat_goes_on_even_if_it_does_not_alternate(greenbook, provider):
    imported(greenbook, {"messages": MESSAGES})
    assert greenbook.run("--chat", "old", "-m", "anthropic:claude-haiku-4-5", "four").status == 0
    assert provider.requests[0].text.split("\n")[-5:] == [
        "Welcome",
        "one",
        "two 二",
        "three",
        "four",
    ]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("{oops", "not valid JSON"),
        ({"chat": 1}, "holds no chat"),
        ({"messages": [MESSAGES[2], {"role": "usr", "content": "x"}]}, "Message 2"),
        ({"messages": [{"role": "user", "content": "x", "created_at": "May"}]}, "ISO time"),
    ],
)
def test_a_bad_file_adds_nothing(greenbook, document, cause):
    result = imported(greenbook, document)
    assert result.status == 2
    assert cause in result.stderr
    assert greenbook.run("chats", "list").stdout == ""
