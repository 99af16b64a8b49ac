"""The timeline and the index: short entries to browse before reading in full."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from memhost.types.base import FreeText, Limit, Page, Text, Value
from memhost.types.recall import Filters, Query, Search, SearchKind, SearchWarnings

Place = Annotated[str, Field(pattern=r"^-?[0-9]{1,13}\.[0-9]{1,30},-?[0-9]{1,18}$")]


class Entry(Value):
    workspace_id: str
    kind: SearchKind
    slug: str
    title: str
    at: AwareDatetime
    worker_id: str | None
    """Of an observation."""
    tokens: int
    """What reading all of it would cost."""


class Entries(SearchWarnings, Page[Entry]):
    pass


class TimelineRequest(Filters):
    around: Annotated[Text, Field(max_length=1000)] | None = None
    """An observation's id, or a record as `kind/slug`. It stands in the middle of the page."""
    newest_first: bool = False
    limit: Limit = 100
    cursor: Place | None = None


class IndexRequest(Search, Filters):
    query: FreeText[Query] = ""
    limit: Limit = 100
    cursor: Place | None = None
    """Only for this workspace's records without a query."""
