"""Reporting in one call, for callers that are no Workers."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from memhost.types.base import FailFast, FreeText, Name, Text, Write
from memhost.types.observations import ToolSummary
from memhost.types.recall import Moment

_Filled = Annotated[Text, Field(pattern=r"\S")]


class InteractionRequest(Write):
    """A turn. What is too long keeps its head and tail."""

    user: FreeText[Text] = ""
    assistant: FreeText[Text] = ""
    tools: FreeText[Annotated[FailFast[list[ToolSummary]], Field(max_length=1000)]] = Field(
        default_factory=list
    )
    author: FreeText[Name | None] = None
    """The user's name."""
    observed_at: Moment | None = None
    tickets: FreeText[FailFast[list[Name]]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.user.strip() or self.assistant.strip() or self.tools):
            raise ValueError("an interaction needs `user`, `assistant` or `tools`")
        return self


class Action(ToolSummary):
    at: Moment | None = None


class EpisodeRequest(Write):
    task: FreeText[_Filled]
    actions: FreeText[Annotated[FailFast[list[Action | _Filled]], Field(max_length=1000)]] = Field(
        default_factory=list
    )
    """In order. One without a time is given none."""
    outcome: FreeText[Text] = ""
    ok: bool | None = None
    tags: FreeText[Annotated[list[Name], Field(max_length=32)]] = Field(default_factory=list)
    observed_at: Moment | None = None
    """By default the time of the last action that has one, or else now."""
