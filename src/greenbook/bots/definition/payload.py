"""The proposed changes to the catalog."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict


class Action(StrEnum):
    create = "create"
    replace = "replace"  # type: ignore[assignment]  # hides str.replace
    delete = "delete"


class ProposedChange(BaseModel):
    """For a deletion, `yaml_string` is the spec that would go."""

    model_config = ConfigDict(frozen=True)

    action: Action | None = None
    spec_type: str | None = None
    spec_name: str | None = None
    yaml_string: str | None = None
    warnings: list[str] = []
    preview: list[dict[str, Any]] = []
    """The first rows, as they are shown."""
    preview_row_count: int = 0
    dependents: list[str] = []
    diff: str = ""
    path: str | None = None
    """The file to change, or None if only the spec cache would change."""
    fingerprint: str | None = None
    """Identifies the content that the diff was made from, so that a later change is noticed."""
    draft_id: str | None = None
    """The TextEntry that holds `yaml_string`."""


class DefinitionPayload(ProposedChange):
    """Empty for a plain answer. It repeats its first change, but `diff` shows all of them."""

    changes: list[ProposedChange] = []
    not_drafted: list[str] = []
    """A sentence for each part of the request that is not in `changes`, with the reason."""
    proposal_id: str | None = None
    """The TextEntry that holds this payload. `commit` reads it to confirm that the draft passed."""
