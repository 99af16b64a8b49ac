"""The sections of the configuration. `make docs` copies these docstrings into the manual."""

import shlex
import sys
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from memhost.types.base import Count, Name, Text, Value, WorkspaceId, WorkspacePattern
from memhost.types.grants import Permission
from memhost.types.staging import Lifetime


class Limits(Value):
    observation_bytes: PositiveInt = 64 * 1024
    """The JSON of one observation. The next three limits are also for one observation."""
    excerpts: PositiveInt = 32
    excerpt_characters: PositiveInt = 8000
    tool_summaries: PositiveInt = 64
    request_bytes: PositiveInt = 4 * 1024 * 1024
    """One request to a gateway. Without one, it may have 200 times `record_characters`."""
    backup_bytes: PositiveInt = 16 * 1024**3
    """One backup that is restored, unpacked."""
    pending_observations: PositiveInt = 100_000
    """Turns of one workspace that may await extraction. Further ones get `backlog_full`."""
    record_characters: PositiveInt = 200_000
    record_bytes: PositiveInt = 2 * 1024**3
    """The quota for the text of one workspace's records and their history. Once it is reached,
    new text gets `quota_exceeded` and consolidation waits. `memhost prune` frees space."""


class PipelineSettings(Value):
    paused: bool = False
    """Store and index turns, but extract and consolidate only on `pipeline.run`."""
    min_entries: PositiveInt = 32
    """Staging is consolidated once it reaches this, `min_bytes` or `max_age_seconds`."""
    min_bytes: PositiveInt = 256 * 1024
    max_age_seconds: NonNegativeFloat = 2
    lease_seconds: Lifetime = 10
    """The pipeline renews its locks, so this is only how long a dead process blocks others."""
    attempts: PositiveInt = 3
    """Failures before a turn is set aside, or before the rules file an LLM run's entries."""
    retry_seconds: NonNegativeFloat = 0.5
    """The first pause between attempts."""


class TidySettings(Value):
    every_hours: PositiveFloat = 1
    """How often an active workspace is tidied. `pipeline.run` always tidies."""
    superseded_days: PositiveFloat = 30
    """A record that was replaced this long ago is archived."""
    outdated_days: PositiveFloat = 180
    """An episode or resolved record is archived if neither changed nor read for this long."""
    unused_days: PositiveFloat = 90
    """A record with at most one source is archived if it is unread this long while others are read.
    A decision or request is only listed for review."""
    noisy_characters: PositiveInt = 6000
    """A longer record loses repeated lines, and an episode is shortened. An LLM rewrites it."""
    much_used_reads: PositiveInt = 20
    """A record that has been read this often is never tidied."""


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_arguments(value: object) -> object:
    if not isinstance(value, str):
        return value
    lexer = shlex.shlex(value, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":  # where a backslash is part of a path
        lexer.escape = ""
    return list(lexer)


_LIMITS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
_OWN_FIELDS = {
    *("model", "messages", "input", "system", "instructions", "tools", "response_format"),
    *("stream", "background", "conversation", "previous_response_id"),
}


def _only_extra(fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := sorted(_LIMITS & set(fields)):
        raise ValueError(f"set `reply_tokens` instead of `{taken[0]}`")
    if taken := sorted(_OWN_FIELDS & set(fields)):
        raise ValueError(f"memhost decides `{taken[0]}` itself; remove it")
    return fields


class ModelSettings(Value):
    provider: Annotated[
        Literal["openai", "openai-responses", "anthropic", "command"], BeforeValidator(_folded)
    ] = "openai"
    """`openai` is any compatible server. It moves to the Responses API if the model asks for it."""
    base_url: str = ""
    """By default the provider's own. It may end in `/v1` or the whole route, and takes no user,
    password or query but `api-version`. `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY` and `SSL_CERT_FILE`
    apply."""
    name: Annotated[Text, Field(max_length=200)] = ""
    command: Annotated[tuple[str, ...], BeforeValidator(_as_arguments)] = ()
    """The program and its arguments, with files by absolute path. Standard error is discarded."""
    api_key_env: str = ""
    """The variable that holds the key. Without it, no key is sent."""
    extra_body: Annotated[dict[str, JsonValue], AfterValidator(_only_extra)] = Field(default={})
    """More fields for every request, such as `{ reasoning_effort = "low" }`."""
    language: Annotated[str, Field(max_length=60)] = ""
    """The records' language, if not the conversation's. It turns off the `unrelated_text` check."""
    daily_tokens: Count | None = None
    """The cap for each workspace and UTC day, at first 1,000,000. A call reserves its prompt and
    `reply_tokens` until the provider's count replaces them. An unanswered call keeps both."""
    context_tokens: Annotated[int, Field(ge=2048)] = 16_384
    """The most that one call may take, in and out. A batch also fits in 3 x `reply_tokens`."""
    reply_tokens: Annotated[int, Field(ge=64)] = 4096
    """The part of that for the reply, reasoning included. At most a third is used."""
    timeout_seconds: Lifetime = 180
    """For a whole call, which is not streamed or redirected."""
    concurrent_calls: PositiveInt = 4
    """For the whole host. Workspaces take turns, and waiting costs no attempt."""
    steps: PositiveInt = 8
    """Replies in one consolidation. It ends sooner once every entry is filed without error."""
    retire_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    """A run that retires over three records, and over this share of the open ones, is refused."""

    @model_validator(mode="after")
    def _names_a_model_or_a_program(self) -> Self:
        if (self.provider == "command") != bool(self.command):
            raise ValueError('`provider = "command"` needs a `command`, and no other takes one')
        if self.command and self.extra_body:
            raise ValueError("a `command` takes no `extra_body`; give it arguments instead")
        if not self.name and not self.command:
            raise ValueError("the model's `name` is required")
        return self


class EmbeddingSettings(Value):
    provider: Annotated[Literal["onnx", "openai"], BeforeValidator(_folded)] = "onnx"
    """`onnx` runs in this process. `openai` is any compatible `/embeddings` endpoint."""
    name: Annotated[str, Field(min_length=1)] = "Xenova/all-MiniLM-L6-v2"
    """A mean-pooled ONNX model on the Hugging Face hub or in a folder, or the endpoint's model. The
    default is for English, and is downloaded (23 MB) at its first use."""
    file: str = "onnx/model_quantized.onnx"
    """The weights within that model, which also needs a `tokenizer.json`."""
    base_url: str = ""
    api_key_env: str = ""
    query_prefix: str = ""
    """Some models want `query: ` here, and `passage: ` as `text_prefix`."""
    text_prefix: str = ""
    least_similarity: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """A lower cosine is no match. The best value depends on the model."""
    timeout_seconds: Lifetime = 60
    query_seconds: Lifetime = 2
    """How long a search waits for an endpoint."""
    memory_bytes: PositiveInt = 512 * 1024**2
    """For vectors, 1.5 KB each by default. Other workspaces' go first, then the oldest turns'."""


class StoreSettings(Value):
    lock_seconds: Lifetime = 10
    """How long a write waits for another process, before it gets `store_unavailable`."""
    connections: Annotated[int, Field(ge=2)] = 16
    """For one host, half of them for reads. They keep no state between transactions."""
    connect_seconds: Lifetime = 5
    """How long connecting, or waiting for a free connection, may take."""
    statement_seconds: Lifetime = 60
    idle_transaction_seconds: Lifetime = 5
    """A host that stalls this long loses its transaction. Keep it under `lock_seconds`."""


class Retention(Value):
    observation_days: PositiveFloat = 180
    observation_bytes: PositiveInt = 1024**3
    idempotency_days: PositiveFloat = 30
    """A retry is recognised for at least this long, even when its observation has gone."""
    audit_days: PositiveFloat = 365
    audit_entries: PositiveInt = 2_000_000
    bookmarks: PositiveInt = 10_000_000
    """About this many messages and calls of ingested sessions are recognised, in 8 bytes each. A
    transcript without a session id is recognised for this many later turns."""


class Redaction(Value):
    patterns: tuple[str, ...] = ()
    """RE2 patterns (no lookaround or backreferences), whose whole match is redacted. None may match
    the empty string. `^` and `$` match at every line, and are faster than whole-text anchors."""
    literals: tuple[str, ...] = ()
    """Exact, case-sensitive strings to redact, also where JSON has escaped them."""
    project_roots: tuple[str, ...] = ()
    """Paths under these absolute folders become relative, and the longest root wins. `/`, a drive,
    `/home` and `/Users` are ignored."""


class HostSettings(Value):
    runtime_id: Name = "local"
    """Names who reported a turn. Bookmarks use it, so a change reads transcripts again."""
    mailbox_capacity: PositiveInt = 4096
    """Messages that may wait for one actor. A sender waits 1 s, then gets `backlog_full`."""
    max_open_workspaces: PositiveInt = 128
    """Actors running at once, with three open files each. It is lowered if the process may not open
    eight times as many files. The least recently used actor makes room."""
    idle_seconds: PositiveFloat = 60
    """An actor with no callers and no backlog stops after this long."""
    delivery_seconds: PositiveFloat = 30
    """How long a turn is still retried once something waits for it."""
    shutdown_seconds: NonNegativeFloat = 5
    """At shutdown, how long a gateway is waited for, and each pipeline may run."""
    heartbeat_seconds: Annotated[float, Field(gt=0, le=3600)] = 3
    """How often a host with Workers tells their workspace that it is alive. After four times this
    long in silence, they are `lost`. Over 20 workspaces a second, it reports less often."""
    loop_pause_seconds: Annotated[float, Field(ge=0, le=1)] = 0.02
    """The longest that a busy event loop is paused at a time, so that store threads get the GIL.
    With 0 it never is, and a task that computes without rest can stall memhost."""


class RemoteSettings(Value):
    timeout_seconds: PositiveFloat = 15
    attempts: PositiveInt = 4
    """Tries for a request to a gateway. Retries have jitter, and wait for any `Retry-After`."""
    ca_file: str = ""
    """Your own certificate authority, for the gateway that `--url` or `url=` names."""


class GatewaySettings(Value):
    bind: str = "127.0.0.1:8420"
    certfile: str = ""
    keyfile: str = ""
    processes: Annotated[int, Field(ge=1, le=128)] = 1
    """How many processes of `memhost serve` answer requests. Each is a host with its own limits."""
    body_seconds: PositiveFloat = 10
    """How long a request's body may take to arrive, and a client may leave a reply unread."""
    drain_seconds: NonNegativeFloat = 10
    """How long requests in flight may take to finish after SIGTERM or Ctrl-C."""
    requests_per_token: PositiveInt = 2048
    """Requests that one token may have in flight. Further ones get `backlog_full`."""


class WorkspaceBackendRef(Value):
    """Where a workspace lives. It names its secret, and never holds it."""

    kind: Literal["none", "local", "rest"] = "rest"
    url: str | None = None
    token_env: str = "MEMHOST_TOKEN"
    token_file: str | None = None
    ca_file: str | None = None

    @model_validator(mode="after")
    def _has_a_url_if_remote(self) -> Self:
        if (self.kind == "rest") != (self.url is not None):
            raise ValueError("a `rest` backend needs a `url`, and no other kind takes one")
        return self


class PolicySettings(Value):
    max_restarts: Annotated[int, Field(ge=0)] = 3
    within_seconds: NonNegativeFloat = 60
    first_delay: NonNegativeFloat = 0.05
    max_delay: NonNegativeFloat = 5


class FilesystemSettings(Value):
    root: Annotated[str, Field(pattern=r"^[^\x00]*$")]
    """From the file's folder."""
    writable: bool = True


def _as_a_table(folder: object) -> object:
    return {"root": folder} if isinstance(folder, str) else folder


class WorkerSettings(Value):
    """A Worker that `memhost run` hosts. All but the first four are as for `spawn`."""

    target: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]
    """`module:function`, imported from the file's folder."""
    workspace: WorkspaceId | None = None
    """By default, the command's `--workspace`."""
    count: Annotated[int, Field(ge=0, le=100_000)] | None = None
    """Run this many, as `NAME-1`, `NAME-2` and so on. Without it, there is one, named `NAME`."""
    runtime: Name | None = None
    """Run it only in the Runtime of this id. Without it, every `memhost run` hosts it."""
    args: list[Any] = Field(default_factory=list)
    kwargs: dict[str, Any] = Field(default_factory=dict)
    permissions: list[Permission] | None = None
    also_reads: list[WorkspacePattern] = Field(default_factory=list)
    trusted: bool = True
    restart: Literal["permanent", "transient", "temporary"] = "transient"
    policy: PolicySettings = PolicySettings()
    filesystem: Annotated[FilesystemSettings | None, BeforeValidator(_as_a_table)] = None
    """A folder, or a table with `root` and `writable`."""


class Config(Value):
    """All settings. `--config`, `MEMHOST_CONFIG` or `open_host(config=...)` names a TOML file of
    those to change. An unknown setting is an error."""

    host: HostSettings = HostSettings()
    store: StoreSettings = StoreSettings()
    """All but `lock_seconds` are for PostgreSQL."""
    limits: Limits = Limits()
    """Keep a Runtime's limits at or under its gateway's, because turns are cut to fit them."""
    pipeline: PipelineSettings = PipelineSettings()
    model: ModelSettings | None = None
    """This section turns on the LLM engine. Only `name`, or else `command`, is required."""
    embeddings: EmbeddingSettings | None = None
    """This section, even if empty, adds search by meaning. It needs the `embeddings` extra."""
    tidy: TidySettings = TidySettings()
    retention: Retention = Retention()
    """For each workspace, the oldest go first. Records, their quotes and unextracted turns always
    stay. So do the newest `pending_observations` turns that an LLM has yet to redo."""
    redaction: Redaction = Redaction()
    gateway: GatewaySettings = GatewaySettings()
    remote: RemoteSettings = RemoteSettings()
    workspaces: dict[WorkspacePattern, WorkspaceBackendRef] = Field(default_factory=dict)
    """Where workspaces live, by id, prefix or `*`, if not in the host's own store or gateway. With
    `kind = "none"`, Workers get no memory. Example: `"team-*" = { url = "https://a.example" }`."""
    workers: dict[Name, WorkerSettings] = Field(default_factory=dict)
    """The [Workers that `memhost run` hosts](service.md), as tables named `[workers.NAME]`."""
