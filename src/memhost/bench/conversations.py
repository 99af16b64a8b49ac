"""Conversations with questions, and the turns that are each question's evidence."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from memhost.types.base import Name, Text
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.observations import Excerpt, MemoryObservation
from memhost.types.recall import Moment


class Turn(BaseModel):
    session_id: Name
    turn_id: Name
    observed_at: Moment
    author: Name | None = None
    text: Text

    def observation(self, workspace_id: str, runtime_id: str, number: int) -> MemoryObservation:
        return MemoryObservation(
            idempotency_key=str(number),
            workspace_id=workspace_id,
            runtime_id=runtime_id,
            worker_id="bench",
            session_id=self.session_id,
            turn_id=self.turn_id,
            observed_at=self.observed_at,
            excerpts=(Excerpt(role="user", author=self.author, text=self.text),),
        )


class Question(BaseModel):
    question: Text
    evidence: Annotated[frozenset[str], Field(min_length=1)]
    """Ids of turns."""


class Conversation(BaseModel):
    turns: Annotated[list[Turn], Field(min_length=1)]
    questions: Annotated[list[Question], Field(min_length=1)]


def conversations_in(path: Path) -> Iterator[tuple[str, Conversation]]:
    files = sorted(path.glob("*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
    if not files:
        raise MemhostError(Code.NOT_FOUND, f"{path} holds no JSON file")
    for file in files:
        try:
            yield file.stem, Conversation.model_validate_json(file.read_text("utf-8-sig"))
        except ValidationError as error:
            raise MemhostError(Code.INVALID_REQUEST, f"{file}: {explain(error)}") from None
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
            raise MemhostError(Code.INVALID_REQUEST, f"{file}: {cause}") from None
