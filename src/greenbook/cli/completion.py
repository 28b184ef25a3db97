"""`greenbook completion`. Each shell's script passes the line back here on Tab."""

import re
from collections.abc import Iterable
from contextlib import suppress
from os.path import commonprefix

import click
from click.shell_completion import split_arg_string

from greenbook.cli.root import CHAT, SUBCOMMANDS, load
from greenbook.core.config import load_config
from greenbook.core.config.options import USUAL_NAMES
from greenbook.core.config.settings import tool_names
from greenbook.core.config.short_names import completions
from greenbook.core.errors import ExitStatus, GreenbookError
from greenbook.core.logbook.store import Logbook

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
    # A model's name is found by any part of it. Tab then steps through the matches.
    if (( $#all && ! compstate[nmatches] )); then compadd -U -- $all; compstate[insert]=menu; fi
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
    # The NUL keeps the last word from being dropped when it is empty.
    *before, word = split_arg_string(line + "\0")
    word = word.removesuffix("\0")
    found = candidates(before[1:], word)
    if found is None:
        return _USE_FILES
    for each in _for_bash(found, line, word) if shell == "bash" else found:
        print(each)
    return ExitStatus.COMPLETE


def candidates(before: list[str], word: str) -> list[str] | None:
    """Return the completions of `word`, or None if the shell should complete file names."""
    command, rest = load(CHAT), before
    if before and before[0] in SUBCOMMANDS:
        command, rest = load(before[0]), before[1:]
    while isinstance(command, click.Group) and rest and rest[0] in command.commands:
        command, rest = command.commands[rest[0]], rest[1:]
    options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
    with_value = {name: p for p in options if not p.is_flag for name in p.opts}
    flag, equals, typed = word.partition("=")
    values: Iterable[str]
    if equals and flag in with_value:
        found = _values_for(with_value[flag], typed)
        return found and [f"{flag}={value}" for value in found]
    if word.startswith("-"):
        values = [*(name for option in options for name in option.opts), "--help"]
    elif rest and rest[-1] in with_value:
        return _values_for(with_value[rest[-1]], word)
    elif isinstance(command, click.Group):
        values = [name for name, each in command.commands.items() if not each.hidden]
    elif not before:
        values = SUBCOMMANDS
    else:
        pairs = zip(["", *rest], rest, strict=False)
        given = sum(last not in with_value and not this.startswith("-") for last, this in pairs)
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        wanted = [p for at, p in enumerate(arguments) if at == given or p.nargs < 0]
        return _values_for(wanted[0], word) if wanted else []
    return [value for value in values if value.startswith(word)]


def _values_for(parameter: click.Parameter, word: str) -> list[str] | None:
    with suppress(GreenbookError):  # an error message would garble the command line
        if _kind(parameter) == "MODEL":
            with Logbook.open() as book:
                found = completions(word, load_config(), book.recent_models())
        elif (values := _values(parameter)) is None:
            return None
        else:
            found = [value for value in values if value.startswith(word)]
        return [value for value in found if value.isprintable()]
    return []


def _kind(parameter: click.Parameter) -> str:
    return (parameter.metavar or parameter.name or "").strip("[].").upper()


def _values(parameter: click.Parameter) -> Iterable[str] | None:
    if isinstance(parameter.type, click.Choice):
        return map(str, parameter.type.choices)
    kind = _kind(parameter)
    if kind.startswith(("FILE", "PATH", "SCHEMA")) or isinstance(parameter.type, click.Path):
        return None
    if kind == "CHAT" or parameter.name == "chat":
        with Logbook.open() as book:
            return [chat.label for chat in book.chats()]
    if parameter.name == "persona":
        return load_config().personas
    if parameter.name == "options":
        return [f"{name}=" for name in USUAL_NAMES]
    if kind == "TOOL":
        return tool_names(load_config())
    if kind == "SERVER":
        return load_config().servers
    if kind == "TEMPLATE":
        from greenbook.core.config.templates import template_names

        return template_names()
    return ()


def _for_bash(found: list[str], line: str, word: str) -> list[str]:
    """Bash quotes nothing itself, and outside quotes replaces only what follows a : or an =."""
    if line.endswith(("'" + word, '"' + word)):
        return [each for each in found if not re.search(r"""['"`$\\!]""", each)]
    start = max(word.rfind(":"), word.rfind("=")) + 1
    # Bash puts the matches' common start in place of the word, which would lose what was typed.
    if len(found) > 1 and word[start:] not in commonprefix(found)[start:]:  # noqa: RUF071
        found = [*found, word]
    return [re.sub(r"[^\w:=/.,+-]", r"\\\g<0>", each[start:]) for each in found]
