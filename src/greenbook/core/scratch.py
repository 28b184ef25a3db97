"""The folder for copies of data under --no-save, which is deleted when the command ends.

Its name travels in the environment, which every engine takes from its front. Both delete it,
because either may be killed.
"""

import os

_VARIABLE = "_GREENBOOK_SCRATCH"


def choose_scratch(*, no_save: bool) -> None:
    os.environ.pop(_VARIABLE, None)  # a command that a tool runs must not delete its caller's
    if no_save:
        parent = os.environ.get("TMPDIR", "")
        parent = os.path.abspath(parent) if os.path.isdir(parent) else "/tmp"
        os.environ[_VARIABLE] = os.path.join(parent, f"greenbook-{os.urandom(12).hex()}")


def scratch_folder() -> str | None:
    """None if copies may be kept. The folder is made on first use, as most chats read no data."""
    if folder := os.environ.get(_VARIABLE):
        os.makedirs(folder, 0o700, exist_ok=True)
    return folder


def delete_scratch() -> None:
    if os.path.isdir(folder := os.environ.get(_VARIABLE, "")):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
