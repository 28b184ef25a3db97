"""`greenbook completion`. Each shell's script passes the line back here on Tab."""

import re
from collections.abc import Iterable
from contextlib import suppress

import click
from click.shell_completion import split_arg_string

from greenbook.cli.root import CHAT, SUBCOMMANDS, load
from greenbook.core.choice import known_models
from greenbook.core.config import load_config
from greenbook.core.errors import ExitStatus, GreenbookError
from greenbook.core.options import USUAL_NAMES
from greenbook.logbook.store import Logbook

_USE_FILES = 3  # the status that tells a script to complete file names itself
_SCRIPTS = {
    "bash": """\
_greenbook() {
    local found word
    COMPREPLY=()
    found=$(command greenbook completion bash --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    if [[ $? == 3 ]]; then compopt -o default; return; fi
    while IFS= read -r word; do [[ $word ]] && COMPREPLY+=("$word"); done <<< "$found"
    if [[ $found == *[:=] ]]; then compopt -o nospace; fi
}
complete -F _greenbook greenbook""",
    "zsh": """\
#compdef greenbook
_greenbook() {
    local found
    found=$(command greenbook completion zsh --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)
    if (( $? == 3 )); then compset -P '--*='; _files; return; fi
    local -a all=(${(f)found})
    compadd -S '' -- ${(M)all:#*[:=]}
    compadd -- ${all:#*[:=]}
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _greenbook "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
    compdef _greenbook greenbook
fi""",
    "fish": """\
function __greenbook
    set -l line (commandline -cp | string collect)
    command greenbook completion fish --line "$line" 2>/dev/null
    if test $status = 3
        __fish_complete_path (commandline -ct)
    end
end
complete -c greenbook -f -a '(__greenbook)'""",
}


@click.command()
@click.argument("shell", type=click.Choice(list(_SCRIPTS)))
@click.option("--line", hidden=True)
def completion(shell: str, line: str | None) -> int:
    """Print a shell's completion script.

    \b
    bash:  eval "$(greenbook completion bash)"      in ~/.bashrc
    zsh:   eval "$(greenbook completion zsh)"       in ~/.zshrc
    fish:  greenbook completion fish | source       in ~/.config/fish/config.fish
    """
    if line is None:
        print(_SCRIPTS[shell])
        return ExitStatus.COMPLETE
    # The mark keeps the last word when it is empty.
    *before, word = split_arg_string(line + "\0")
    word = word.removesuffix("\0")
    found = candidates(before[1:], word)
    if found is None:
        return _USE_FILES
    for each in _for_bash(found, line, word) if shell == "bash" else found:
        print(each)
    return ExitStatus.COMPLETE


def candidates(before: list[str], word: str) -> list[str] | None:
    """What `word` may become. None stands for file names."""
    command, rest = load(CHAT), before
    if before and before[0] in SUBCOMMANDS:
        command, rest = load(before[0]), before[1:]
    while isinstance(command, click.Group) and rest and rest[0] in command.commands:
        command, rest = command.commands[rest[0]], rest[1:]
    options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
    with_value = {name: p for p in options if not p.is_flag for name in p.opts}
    flag, equals, _ = word.partition("=")
    values: Iterable[str] | None
    if equals and flag in with_value:
        values = _values(with_value[flag])
        values = None if values is None else [f"{flag}={value}" for value in values]
    elif word.startswith("-"):
        values = [*(name for option in options for name in option.opts), "--help"]
    elif rest and rest[-1] in with_value:
        values = _values(with_value[rest[-1]])
    elif isinstance(command, click.Group):
        values = [name for name, each in command.commands.items() if not each.hidden]
    elif not before:
        values = SUBCOMMANDS
    else:
        pairs = zip(["", *rest], rest, strict=False)
        given = sum(last not in with_value and not this.startswith("-") for last, this in pairs)
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        wanted = [p for at, p in enumerate(arguments) if at == given or p.nargs < 0]
        values = _values(wanted[0]) if wanted else ()
    return None if values is None else [v for v in values if v.startswith(word) and v.isprintable()]


def _values(parameter: click.Parameter) -> Iterable[str] | None:
    if isinstance(parameter.type, click.Choice):
        return map(str, parameter.type.choices)
    kind = (parameter.metavar or parameter.name or "").strip("[].").upper()
    if kind.startswith(("FILE", "PATH")) or isinstance(parameter.type, click.Path):
        return None
    with suppress(GreenbookError):  # Tab is no place for an error
        if kind == "MODEL":
            with Logbook.open() as book:
                return known_models(load_config(), book.recent_models())
        if kind == "CHAT" or parameter.name == "chat":
            with Logbook.open() as book:
                return [chat.label for chat in book.chats()]
        if parameter.name == "persona":
            return load_config().personas
        if parameter.name == "options":
            return [f"{name}=" for name in USUAL_NAMES]
        if kind == "TOOL":
            return ["read_file", "list_files", "shell", *load_config().mcpServers]
    return ()


def _for_bash(found: list[str], line: str, word: str) -> list[str]:
    """Bash quotes nothing itself, and outside quotes replaces only what follows a : or an =."""
    if line.endswith(("'" + word, '"' + word)):
        return [each for each in found if not re.search(r"""['"`$\\!]""", each)]
    start = max(word.rfind(":"), word.rfind("=")) + 1
    return [re.sub(r"[^\w:=/.,+-]", r"\\\g<0>", each[start:]) for each in found]
