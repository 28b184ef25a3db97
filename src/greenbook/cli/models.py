"""`greenbook models`"""

import click

from greenbook.chat.terminal import notices
from greenbook.core.config import load_config
from greenbook.core.host import current_host
from greenbook.core.text.printable import one_line, printable


@click.group(invoke_without_command=True)
@click.pass_context
def models(context: click.Context) -> None:
    """List the models that work here."""
    if context.invoked_subcommand is None:
        _show_usable()


@models.command("list")
@click.argument("server", required=False)
def list_(server: str | None) -> None:
    """List the models that work here, or ask a SERVER for its own.

    SERVER is one from the config, or a provider such as ollama or openrouter.
    """
    if server is None:
        _show_usable()
        return
    import asyncio

    from greenbook.agent.models.listing import list_models
    from greenbook.core.config.model_lists import keep_server_models

    config, server = load_config(), server.removesuffix(":")
    names = asyncio.run(list_models(server, config))
    if server in config.servers:
        keep_server_models(config.servers[server], names)
    for name in names:
        print(one_line(f"{server}:{name}", 500))
    if not names:
        notices.note(f"'{server}' has no models.")


def _show_usable() -> None:
    from greenbook.cli.usable import ModelRow, usable_models

    rows = [ModelRow("MODEL", "WINDOW", "$ IN", "$ OUT"), *usable_models(load_config())]
    width = min(max(len(row.model) for row in rows), 40)
    for row in rows:
        figures = f"{row.window:>6} {row.input:>6} {row.output:>6}"
        print(printable(f"{row.model:<{width}} {figures}  {row.note}".rstrip()))
    notices.note("Prices are US dollars for a million tokens. + means more for long prompts.")


@models.command()
@click.argument("model", default="local")
def pull(model: str) -> None:
    """Download the default local model, or local:OWNER/REPO[:QUANT]."""
    import asyncio

    from greenbook.agent.models.local import weights

    host = _DownloadHost()
    current_host.set(host)
    try:
        path = asyncio.run(weights.pull("" if model == "local" else model.removeprefix("local:")))
    finally:
        host.line.clear()
    print(printable(str(path)))


class _DownloadHost:
    def __init__(self) -> None:
        self.line = notices.StatusLine()

    def notice(self, text: str) -> None:
        self.line.clear()
        notices.warn(text)

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        self.line.show(label, done, total)

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        return True  # running `models pull` is the user's consent
