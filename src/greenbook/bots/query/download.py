"""Plain questions need no download, so a slip of the wording must not start one."""

from pydantic_ai.models import Model

from greenbook.core.host import current_host

HOW_TO_GET_A_MODEL = "For other questions, name a model with -m, or run 'greenbook models pull'."
_QUESTION = "That question needs a model. Download the local one (2.5 GB)?"


class Download:
    """Of the default local model. A no holds for the bot's life."""

    def __init__(self) -> None:
        self._is_declined = False

    async def is_done_or_agreed(self, model: Model) -> bool:
        if model.system != "local" or getattr(model, "spec", None) != "":
            return True
        from greenbook.models.local import catalog, weights

        folders = (catalog.DEFAULT.folder, catalog.STAND_IN.folder)
        if any(each.path.parent in folders for each in weights.downloaded()):
            return True
        if self._is_declined or not await current_host.get().confirm(_QUESTION):
            self._is_declined = True
            return False
        await weights.pull()
        return True
