"""Workers' states, the orders that change them, and messages between Runtimes."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue

from memhost.types.base import Count, FailFast, FreeText, Name, Text, Value, Write

MESSAGE_BYTES = 65_536
INBOX_CAPACITY = 256
ERROR_CHARACTERS = 300
MAX_CHANGES = 1000
MAX_ANSWERS = 16
POLL_SECONDS = 10

State = Literal["running", "restarting", "stopped", "finished", "failed", "lost"]
Event = Literal["start", "restart", "crash", "give_up", "stop", "finish", "resume"]
Order = Literal["stop", "restart"]
Address = Annotated[Text, Field(min_length=1, max_length=401)]
"""A Worker's id, or `id@runtime` if several Runtimes have a Worker of that id."""


class WorkerState(Value):
    """A Worker as its Runtime last reported it."""

    worker_id: str
    runtime_id: str
    state: State
    """`lost` if its Runtime has stopped reporting. `failed` if it was given up."""
    restarts: int
    last_error: str | None
    """The type and redacted message of its last crash."""
    since: AwareDatetime
    """When it entered that state."""


class OrderRequest(Write):
    worker_id: Address
    runtime_id: Name | None = None
    """Needed when several Runtimes run a Worker of that id."""


class SendRequest(Write):
    to: Address
    body: FreeText[JsonValue] = None
    """At most 65,536 bytes as JSON."""
    host_id: Name | None = None
    """The sender's process, which receives any answer."""
    ask_id: Name | None = None
    """Makes it a question. The answer carries this id."""
    dry_run: bool = False
    """Only check that there is such a Worker."""


class WorkerChange(Value):
    """Something that happened to a Worker."""

    worker_id: Name
    event: Event
    """`resume` repeats the state of a running Worker that the workspace has lost sight of."""
    session_id: Name | None = None
    restarts: Count = 0
    error: Annotated[Text, Field(max_length=ERROR_CHARACTERS)] | None = None
    releases: bool = False
    """Whether the session's ticket claims end."""
    revivable: bool = False
    """For a Worker that has ended: whether its process could start it again."""
    unread: Annotated[FailFast[list[Count]], Field(max_length=INBOX_CAPACITY)] = Field(
        default_factory=list
    )
    """Messages that were taken, but that the Worker has not received."""


class Answer(Value):
    ask_id: Name
    body: JsonValue = None


class WorkersReport(Value):
    """A process's heartbeat, with what has happened since its last."""

    host_id: Name
    """Random, and known only to the process."""
    number: Count
    """It must rise. A report whose number was seen has no second effect."""
    ttl_seconds: Annotated[float, Field(gt=0, le=86_400)]
    """Without another report in this time, the process's Workers are lost."""
    changes: Annotated[FailFast[list[WorkerChange]], Field(max_length=MAX_CHANGES)] = Field(
        default_factory=list
    )
    take: Annotated[FailFast[list[Count]], Field(max_length=MAX_CHANGES)] = Field(
        default_factory=list
    )
    """Messages that Workers are about to receive. They are not delivered again."""
    answers: FreeText[Annotated[FailFast[list[Answer]], Field(max_length=MAX_ANSWERS)]] = Field(
        default_factory=list
    )
    awaited: Annotated[FailFast[list[Name]], Field(max_length=MAX_CHANGES)] = Field(
        default_factory=list
    )
    """The `ask_id`s of stored questions that the process still waits on."""
    seen: Count = 0
    """The id of the last delivery. Answers and orders up to it are removed."""
    leaving: bool = False


class Reported(Value):
    taken: list[int]
    """Those of `take` that may be received. The others were removed, or come again."""
    known: bool
    """False after a first report, or if the process was taken for lost. Send `resume` then."""
    vanished: list[str] = Field(default_factory=list)
    """Those of `awaited` that an erase, a restore or the workspace's deletion has removed."""


class PollRequest(Value):
    host_id: Name
    after: Count = 0
    wait_seconds: Annotated[float, Field(ge=0, le=POLL_SECONDS)] = 0


class Delivery(Value):
    """A message or an order for one of a process's Workers, or the answer to one's question."""

    id: int
    kind: Literal["message", "answer"] | Order
    worker_id: str
    sender: str | None = None
    sender_runtime: str | None = None
    trusted: bool = True
    ask_id: str | None = None
    body: JsonValue = None
    failure: Literal["actor_crashed", "not_found"] | None = None
    """Why a question will not be answered."""


class Deliveries(Value):
    items: list[Delivery]
