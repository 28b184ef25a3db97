"""Use an installed greenbook-kit for what one extra is for. scripts/check-wheel runs this."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from io import BytesIO

from pydantic_ai import BinaryContent
from use_installed import SPEC, agent_core, expect, total  # noqa: F401

import greenbook
from greenbook import ChatBot
from tests.support.provider import MODELS, Provider, Reply

LARGE_PACKAGES = ("openai", "anthropic", "xllamacpp", "numpy", "pyarrow", "PIL", "prompt_toolkit")

NEED_PSYCOPG = "greenbook.agent.stores.postgres"
FOR_THE_COMMAND_ONLY = ("greenbook.agent.models.listing", "greenbook.agent.tools.search_process")


def expect_advice(extra, action):
    try:
        outcome = action()
    except greenbook.GreenbookError as error:
        outcome = error
    expect(f'run: pip install "./kit[{extra}]"', outcome)


def import_all(package, *left_out):
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        if not module.name.startswith((*FOR_THE_COMMAND_ONLY, NEED_PSYCOPG, *left_out)):
            import_module(module.name)


def send_file(data, media_type, model="test"):
    return ChatBot(model).chat_sync(["Look.", BinaryContent(data, media_type=media_type)])


def word() -> str:
    return "marmalade"


def chat_with_a_tool(wire):
    with Provider() as provider:
        os.environ.update(provider.env)
        provider.script(Reply(tool_calls=[("word", {})]), "Done.")
        expect("Done.", ChatBot(MODELS[wire], tools=[word]).chat_sync("Go on.").narrative)
        expect("marmalade", provider.requests[-1].body)


def bare():
    if present := list(filter(find_spec, LARGE_PACKAGES)):
        sys.exit(f"The kit installed {present}")
    expect("py.typed", [path.name for path in files("greenbook").iterdir()])
    import_all("greenbook.agent", "greenbook.agent.models.", "greenbook.agent.tools.")
    bot = ChatBot("test", tools=[word])
    expect("marmalade", bot.chat_sync("Go on.").narrative)
    expect("marmalade", ChatBot.load_history(bot.dump_history(), model="test").dump_history())
    expect_advice("anthropic", lambda: ChatBot(MODELS["messages"]))
    for model in (MODELS["chat"], MODELS["responses"], "ollama:x", "deepseek:x"):
        expect_advice("openai", lambda model=model: ChatBot(model))
    expect_advice("local", lambda: ChatBot("local"))
    expect_advice("postgres-store", lambda: greenbook.Chat(bot, "a", "postgresql:///chats"))
    expect_advice("agent-core", lambda: bot.store.store_tabular({"x": [42]}))
    expect_advice("media", lambda: send_file(b"%PDF-", "application/pdf"))
    for name in ("QueryBot", "DefinitionBot", "MetricCompute"):
        expect_advice("metrics", lambda name=name: getattr(greenbook, name))
    said = subprocess.run([sys.executable, "-m", "greenbook"], capture_output=True).stderr
    expect("pip uninstall greenbook-kit && pip install .", said)


def anthropic():
    with Provider() as provider:
        os.environ.update(provider.env)
        expect_advice("media", lambda: send_file(b"any", "image/png", MODELS["messages"]))
    chat_with_a_tool("messages")


def openai():
    chat_with_a_tool("chat")
    chat_with_a_tool("responses")
    expect_advice("local", lambda: ChatBot("local").chat_sync("Hello."))


def switched():
    """In place of greenbook, whose requirements are still installed."""
    chat_with_a_tool("messages")
    expect_advice("metrics", lambda: greenbook.QueryBot)


def local():
    import_all("greenbook.agent.models")
    bot = ChatBot("local:HuggingFaceTB/SmolLM2-135M-Instruct")
    expect("Status.ok", [bot.chat_sync("What is the capital of France?").status])


def media():
    from PIL import Image

    for kind, media_type in (("PDF", "application/pdf"), ("PNG", "image/png")):
        Image.new("RGB", (9, 9)).save(file := BytesIO(), kind)
        expect("success", send_file(file.getvalue(), media_type).narrative)


def mcp():
    import_all("greenbook.agent.tools")


def serve():
    from starlette.testclient import TestClient

    from greenbook.serve import BotApp

    client = TestClient(BotApp(ChatBot("test"), "served.db"), base_url="http://localhost")
    body = {"messages": [{"role": "user", "content": "hello"}]}
    expect("success", client.post("/v1/chat/completions", json=body).text)
    expect("page/page.css", client.get("/").text)
    expect("<em>", client.post("/markdown", json={"text": "*a*"}).text)


def metrics():
    import_all("greenbook.bots")
    expect("42", total().to_pandas())
    bot = greenbook.QueryBot("test", greenbook.SpecCache.from_string(SPEC.format("data.csv")))
    expect("42", bot.ask_sync("total").narrative)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
