"""A `FallbackModel` stands for several models, and any of them may get a request."""

from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.profiles import ModelProfile


def members_of(model: Model) -> list[Model]:
    if isinstance(model, FallbackModel):
        return [member for each in model.models for member in members_of(each)]
    if isinstance(model, WrapperModel) and len(members := members_of(model.wrapped)) > 1:
        return members
    return [model]


def profile_of(model: Model) -> ModelProfile:
    """What any one of the members cannot do counts for them all."""
    profile: dict[str, Any] = {}
    for member in members_of(model):
        profile |= {k: v for k, v in member.profile.items() if v is False or k not in profile}
    return cast("ModelProfile", profile)
