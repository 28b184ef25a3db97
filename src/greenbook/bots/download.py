"""Checks that a bot has a model that can plan, and asks the user before downloading one."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from pydantic_ai.models import Model

from greenbook.agent.models.local import catalog, weights
from greenbook.core.host import current_host

if TYPE_CHECKING:
    from greenbook.agent.models.local.model import LocalModel

HOW_TO_GET_A_MODEL = "For other questions, name a model with -m, or run 'greenbook models pull'."
# Both sizes are given, so that the network is not used before the answer.
_QUESTION = "Download the local one (2.5 GB, or 3.4 GB if the hub has only its fallback)?"


class DownloadConsent:
    """Asks before the default local model, or its fallback, is downloaded.

    After one refusal it does not ask again.
    """

    def __init__(self) -> None:
        self._is_declined = False

    async def is_done_or_agreed(self, model: Model, why: str = "") -> bool:
        """Whether a model is available, after downloading one if the user agrees.

        `why` is shown before the question. Having only SmolLM2-135M does not count, since it cannot
        plan.
        """
        local = _as_local(model)
        if local is None or local.spec:
            return True
        best = weights.best_on_disk()
        if best is None or weights.is_stand_in(best):
            need = "That needs a larger model than SmolLM2-135M." if best else "That needs a model."
            question = f"{why} {need} {_QUESTION}".lstrip()
            if self._is_declined or not await current_host.get().confirm(question):
                self._is_declined = True
                return False
            await weights.pull(or_stand_in=False)
        local.use_best_download()
        return True


async def can_plan(model: Model) -> bool:
    """False for `mock` and SmolLM2-135M, whose plans are guesses. No model is loaded."""
    if (model.system, model.model_name) == ("function", "mock"):
        return False
    local = _as_local(model)
    is_file = local is not None and isinstance(catalog.parse_spec(local.spec), Path)
    if not is_file and catalog.names_stand_in(model.model_name):
        return False
    return local is None or not weights.is_stand_in(await local.weights_file())


def _as_local(model: Model) -> "LocalModel | None":
    """Tests `model.system`, because importing LocalModel needs the `local` extra."""
    return cast("LocalModel", model) if model.system == "local" else None
