"""Use an installed Greenbook for what one extra is for. scripts/check-wheel runs this."""

import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import greenbook

SPEC = "metric: {{name: total, source: '{}', numerator: SUM(x)}}"
# By hand, because the extra installs only a client, of whichever version of the protocol's SDK.
SERVER = """
import json, sys
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "s", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "word", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "marmalade"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def command(*arguments, succeeds=True):
    program = Path(sys.executable).with_name("greenbook")
    done = subprocess.run(
        [program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if succeeds != (done.returncode == 0):
        sys.exit(f"{arguments} ended with status {done.returncode}: {done.stdout}{done.stderr}")
    return done.stdout if succeeds else done.stdout + done.stderr


def expect(part, text):
    if part not in str(text):
        sys.exit(f"Expected {part!r} in: {text}")


def total(source="data.csv", connections=None):
    Path("data.csv").write_text("x\n20\n22\n")
    specs = greenbook.SpecCache.from_string(SPEC.format(source))
    return greenbook.MetricCompute(specs, connections).compute("total")


def refusal(source, connections):
    try:
        return total(source, connections).to_pandas()
    except greenbook.GreenbookError as error:
        return error


def plain():
    expect("py.typed", [path.name for path in files("greenbook").iterdir()])
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    expect("Paris", command("-m", model, "-o", "stop=.", "What is the capital of France?"))
    expect("[metrics]", command("metrics", "list", succeeds=False))
    expect("[serve]", command("serve", "-m", "mock", succeeds=False))


def both():
    """With greenbook-kit installed too."""
    command("-m", "mock", "hello")
    expect("pip uninstall greenbook greenbook-kit", command("doctor", succeeds=False))


def alone():
    expect("the mock model answered", command("doctor"))


def agent_core():
    bot = greenbook.ChatBot("test")
    result_id = bot.store.store_tabular({"x": [42]})
    restored = greenbook.ChatBot.load_history(bot.dump_history(), model="test")
    expect("42", restored.store.get_arrow(result_id))


def mcp():
    Path("server.py").write_text(SERVER)
    config = Path(os.environ["GREENBOOK_HOME"], "config.toml")
    config.parent.mkdir(exist_ok=True)
    config.write_text(f"[mcpServers.s]\ncommand = '{sys.executable}'\nargs = ['server.py']")
    expect("marmalade", command("-m", "test", "--yes", "-T", "s", "hello"))


def metrics():
    expect("42", total().to_pandas())
    expect("42", command("metrics", "ask", "--data", "data.csv", "-m", "mock", "x"))
    Path("needs_dbt").mkdir()
    Path("needs_dbt/semantic_manifest.json").write_text("{}")
    expect("[dbt]", command("metrics", "list", "-C", "needs_dbt", succeeds=False))


def dbt():
    """MetricFlow must get as far as reading a manifest. The tests use a real project."""
    Path("project").mkdir()
    manifest = '{"semantic_models": [], "metrics": [], "project_configuration": {}}'
    Path("project/semantic_manifest.json").write_text(manifest)
    expect("defines no metrics", command("metrics", "list", "-C", "project", succeeds=False))


def serve():
    program = Path(sys.executable).with_name("greenbook")
    arguments = [program, "serve", "-m", "mock", "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.:]+", server.stderr.readline())[0]
            body = b'{"messages": [{"role": "user", "content": "hello"}]}'
            opener = build_opener(ProxyHandler({}))
            expect('"stop"', opener.open(f"{address}/v1/chat/completions", body).read())
            expect("page/page.css", opener.open(address).read())
            expect("<em>", opener.open(f"{address}/markdown", b'{"text": "*a*"}').read())
        finally:
            server.terminate()
    command("serve", "--mcp", "-m", "mock")


def ibis():
    expect("42", total().to_ibis().metric_value.sum().execute())


def postgres():
    """The driver must get as far as finding no server. The tests use a real one."""
    connections = greenbook.ConnectionManager()
    connections.add_connection("postgres", host=str(Path.cwd()), database="none")
    expect("No such file", refusal("postgres://public/t", connections))


def spark():
    with greenbook.ConnectionManager() as connections:
        connections.add_connection(
            "spark", master="local[1]", config={"spark.driver.host": "127.0.0.1"}
        )
        expect("no table", refusal("spark://default/t", connections))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
