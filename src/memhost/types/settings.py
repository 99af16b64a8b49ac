"""The sections of the configuration. `config/memhost.toml` explains each setting."""

import shlex
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from memhost.types.base import Count, Name, Text, Value, WorkspacePattern
from memhost.types.staging import Lifetime


class Limits(Value):
    observation_bytes: PositiveInt = 64 * 1024
    excerpts: PositiveInt = 32
    excerpt_characters: PositiveInt = 8000
    tool_summaries: PositiveInt = 64
    request_bytes: PositiveInt = 4 * 1024 * 1024
    backup_bytes: PositiveInt = 16 * 1024**3
    pending_observations: PositiveInt = 100_000
    record_characters: PositiveInt = 200_000


class PipelineSettings(Value):
    paused: bool = False
    min_entries: PositiveInt = 32
    min_bytes: PositiveInt = 256 * 1024
    max_age_seconds: NonNegativeFloat = 2
    lease_seconds: Lifetime = 10
    attempts: PositiveInt = 3
    retry_seconds: NonNegativeFloat = 0.5


class TidySettings(Value):
    every_hours: PositiveFloat = 1
    superseded_days: PositiveFloat = 30
    outdated_days: PositiveFloat = 180
    unused_days: PositiveFloat = 90
    noisy_characters: PositiveInt = 6000
    much_used_reads: PositiveInt = 20


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_arguments(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


class ModelSettings(Value):
    provider: Annotated[Literal["openai", "anthropic", "command"], BeforeValidator(_folded)] = (
        "openai"
    )
    base_url: str = ""
    name: Annotated[Text, Field(max_length=200)] = ""
    command: Annotated[tuple[str, ...], BeforeValidator(_as_arguments)] = ()
    api_key_env: str = ""
    language: Annotated[str, Field(max_length=60)] = ""
    daily_tokens: Count | None = None
    context_tokens: Annotated[int, Field(ge=2048)] = 16_384
    reply_tokens: Annotated[int, Field(ge=64)] = 4096
    timeout_seconds: Lifetime = 180
    concurrent_calls: PositiveInt = 4
    steps: PositiveInt = 8
    retire_share: Annotated[float, Field(ge=0, le=1)] = 0.25

    @model_validator(mode="after")
    def _names_a_model_or_a_program(self) -> Self:
        if (self.provider == "command") != bool(self.command):
            raise ValueError('`provider = "command"` needs a `command`, and no other takes one')
        if not self.name and not self.command:
            raise ValueError("the model's `name` is required")
        return self


class EmbeddingSettings(Value):
    provider: Annotated[Literal["onnx", "openai"], BeforeValidator(_folded)] = "onnx"
    name: Annotated[str, Field(min_length=1)] = "Xenova/all-MiniLM-L6-v2"
    file: str = "onnx/model_quantized.onnx"
    base_url: str = ""
    api_key_env: str = ""
    query_prefix: str = ""
    text_prefix: str = ""
    least_similarity: Annotated[float, Field(ge=0, lt=1)] = 0.2
    timeout_seconds: Lifetime = 60
    query_seconds: Lifetime = 2
    memory_bytes: PositiveInt = 512 * 1024**2


class StoreSettings(Value):
    lock_seconds: Lifetime = 10
    connections: Annotated[int, Field(ge=2)] = 16
    connect_seconds: Lifetime = 5
    statement_seconds: Lifetime = 60
    idle_transaction_seconds: Lifetime = 5


class Retention(Value):
    observation_days: PositiveFloat = 180
    observation_bytes: PositiveInt = 1024**3
    idempotency_days: PositiveFloat = 30
    audit_days: PositiveFloat = 365
    audit_entries: PositiveInt = 2_000_000


class Redaction(Value):
    patterns: tuple[str, ...] = ()
    literals: tuple[str, ...] = ()
    project_roots: tuple[str, ...] = ()


class HostSettings(Value):
    runtime_id: Name = "local"
    mailbox_capacity: PositiveInt = 4096
    max_open_workspaces: PositiveInt = 128
    idle_seconds: PositiveFloat = 60
    delivery_seconds: PositiveFloat = 30
    shutdown_seconds: NonNegativeFloat = 5


class RemoteSettings(Value):
    timeout_seconds: PositiveFloat = 15
    attempts: PositiveInt = 4
    ca_file: str = ""


class GatewaySettings(Value):
    bind: str = "127.0.0.1:8420"
    certfile: str = ""
    keyfile: str = ""
    body_seconds: PositiveFloat = 10
    drain_seconds: NonNegativeFloat = 10
    requests_per_token: PositiveInt = 2048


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


class Config(Value):
    host: HostSettings = HostSettings()
    store: StoreSettings = StoreSettings()
    limits: Limits = Limits()
    pipeline: PipelineSettings = PipelineSettings()
    model: ModelSettings | None = None
    embeddings: EmbeddingSettings | None = None
    tidy: TidySettings = TidySettings()
    retention: Retention = Retention()
    redaction: Redaction = Redaction()
    gateway: GatewaySettings = GatewaySettings()
    remote: RemoteSettings = RemoteSettings()
    workspaces: dict[WorkspacePattern, WorkspaceBackendRef] = Field(default_factory=dict)
