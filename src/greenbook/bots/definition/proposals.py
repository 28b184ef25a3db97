"""A turn's drafts and deletions, checked together and made one proposal. Only `commit` writes."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from threading import Lock
from typing import Any

from greenbook.agent import ResultStore
from greenbook.bots.definition import messages
from greenbook.bots.definition.attempts import Attempt, SpecKey, latest
from greenbook.bots.definition.payload import Action, DefinitionPayload, ProposedChange
from greenbook.bots.definition.preview import preview
from greenbook.core.errors import GreenbookError, InputError
from greenbook.metrics import CatalogEditor, SpecChange

_PROPOSAL = "application/vnd.greenbook.proposal+json"
_MAX_WARNINGS = 20
_COMMITTING = Lock()


class Proposals:
    def __init__(self, editor: CatalogEditor, store: ResultStore) -> None:
        self._editor, self._store = editor, store

    def try_out(self, attempt: Attempt, others: Sequence[Attempt]) -> dict[str, Any]:
        """Tries one attempt beside the turn's others, and gives the model's view of it."""
        is_new = not self._editor.specs.find(attempt.kind, attempt.name)
        if attempt.yaml is None and is_new and any(e.yaml and e.key == attempt.key for e in others):
            return {"withdrawn": True}
        standing = [each for each in latest(others) if not each.problem and each.key != attempt.key]
        editor, changes, errors = self._collect([*standing, attempt])
        if attempt.key in changes:
            return _tried(changes[attempt.key], editor)
        if attempt.yaml is None:  # it may yet pass, if the turn goes on to change its dependents
            return {"blocked_by": _dependents(attempt.change(editor))}
        raise errors[attempt.key]

    def propose(self, attempts: Sequence[Attempt], unfinished: Sequence[str]) -> DefinitionPayload:
        """The attempts that pass together, and the reason for each of the rest."""
        wanted = [each for each in latest(attempts) if "withdrawn" not in (each.found or {})]
        problems = {
            each.key: each.problem or "It was not run." for each in wanted if not each.found
        }
        while True:
            known = len(problems)
            if unfinished or any(e.yaml is not None and e.key in problems for e in wanted):
                # The draft that is missing may be the one that was to take the spec's place.
                held = {each.key: messages.HELD_BACK for each in wanted if each.yaml is None}
                problems = held | problems
            editor, changes, errors = self._collect([e for e in wanted if e.key not in problems])
            found = {each.key: each.found or {} for each in wanted}
            for key, change in changes.items() if len(attempts) > 1 else ():
                try:
                    found[key] = _tried(change, editor)  # a later attempt may have altered it
                except GreenbookError as error:
                    errors[key] = error
            problems |= {key: str(error) for key, error in errors.items()}
            if len(problems) == known:
                break
        missing = [messages.not_drafted(e, problems[e.key]) for e in wanted if e.key in problems]
        missing += unfinished
        if proposed := [self._described(change, found[key]) for key, change in changes.items()]:
            return self._record(proposed, missing)
        if wanted and all("blocked_by" in (each.found or {}) for each in wanted):
            blocked = self._described(wanted[0].change(self._editor), {})
            return DefinitionPayload(**dict(blocked), not_drafted=missing)
        return DefinitionPayload(not_drafted=missing)

    def recall(self, proposal_id: str | None) -> DefinitionPayload | None:
        if proposal_id is None or proposal_id not in self._store:
            return None
        entry = self._store.get_text(proposal_id)
        if entry.content_type != _PROPOSAL:
            return None
        return DefinitionPayload(**json.loads(entry.text) | {"proposal_id": proposal_id})

    def commit(self, proposal: DefinitionPayload) -> Path | None:
        """The changes are worked out afresh, because a proposal may come from an edited history."""
        with _COMMITTING:
            editor = self._editor
            for each in proposal.changes or [proposal]:  # 0.2.0 saved no list
                kind, name = each.spec_type or "", each.spec_name or ""
                changed = InputError(
                    f"{each.path or 'The catalog'} has changed since the diff for '{name}' was "
                    "made. Nothing was written. Ask again."
                )
                if (editor.specs.find(kind, name) is None) != (each.action is Action.create):
                    raise changed
                text = None if each.action is Action.delete else each.yaml_string
                change = Attempt(kind, name, text, each.action is Action.replace).change(editor)
                if (change.path and str(change.path), change.fingerprint) != (
                    each.path,
                    each.fingerprint,
                ):
                    raise changed
                editor = editor.after(change)
            editor.apply()
            return editor.changes[0].path

    def _collect(
        self, attempts: Sequence[Attempt]
    ) -> tuple[CatalogEditor, dict[SpecKey, SpecChange], dict[SpecKey, GreenbookError]]:
        """Puts the attempts in an order in which each fits the catalog. It reads no data."""
        editor, changes = self._editor, dict[SpecKey, SpecChange]()
        while True:
            errors, known = {}, len(changes)
            for each in (each for each in attempts if each.key not in changes):
                try:
                    change = each.change(editor)
                    if not change.new and (users := _dependents(change)):
                        raise InputError(messages.still_used(users))
                    editor, changes[each.key] = editor.after(change), change
                except GreenbookError as error:
                    errors[each.key] = error
            if len(changes) == known:
                return editor, changes, errors

    def _described(self, change: SpecChange, found: dict[str, Any]) -> ProposedChange:
        spec = change.new or change.old
        assert spec
        text = change.text or self._editor.text_of(spec.kind, spec.name)
        action = (
            Action.create if not change.old else Action.replace if change.new else Action.delete
        )
        return ProposedChange(
            action=action,
            spec_type=spec.kind,
            spec_name=spec.name,
            yaml_string=text,
            warnings=found.get("warnings", []),
            preview=found.get("rows", []),
            preview_row_count=found.get("row_count", 0),
            dependents=_dependents(change),
            diff=change.diff,
            path=str(change.path) if change.path else None,
            fingerprint=change.fingerprint,
            draft_id=self._store.store_text(text, "application/yaml"),
        )

    def _record(self, changes: list[ProposedChange], missing: list[str]) -> DefinitionPayload:
        first: dict[str, Any] = dict(changes[0]) | {
            "diff": "\n".join(each.diff for each in changes)
        }
        payload = DefinitionPayload(**first, changes=changes, not_drafted=missing)
        proposal_id = self._store.store_text(payload.model_dump_json(), _PROPOSAL)
        return payload.model_copy(update={"proposal_id": proposal_id})


def _tried(change: SpecChange, editor: CatalogEditor) -> dict[str, Any]:
    found: dict[str, Any] = {"dependents": _dependents(change)}
    if change.new:
        warnings = editor.check(change)
        shown = preview(change.new, editor.specs, editor.connections)
        found |= asdict(replace(shown, warnings=(warnings + shown.warnings)[:_MAX_WARNINGS]))
    return found


def _dependents(change: SpecChange) -> list[str]:
    return [each.name for each in change.specs.dependents(change.old)] if change.old else []
