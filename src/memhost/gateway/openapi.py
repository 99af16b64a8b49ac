"""Builds the OpenAPI document from the operation table."""

import json
import re
from functools import cache
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from memhost.types.base import WORKSPACE_ID, Page, Value
from memhost.types.grants import Token
from memhost.types.http_errors import OBSERVATIONS_PATH, PROBLEM_TYPE, Problem
from memhost.types.import_export import BACKUP_TYPE, BackupLabel
from memhost.types.observations import MAX_BATCH, MemoryObservation, Receipt
from memhost.types.operations import HAND_OFF, OPERATIONS
from memhost.types.status import API_VERSION
from memhost.types.tokens import ACCEPT_PATH, IssuedToken, RevokeRequest, TokenRequest

Json = dict[str, Any]

_WORKSPACE = {
    "name": "workspace_id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": f"^{WORKSPACE_ID.pattern}$"},
}
_HEADERS = [
    {"name": name, "in": "header", "schema": {"type": "string", "maxLength": 200}}
    for name in ("Idempotency-Key", "Memhost-Worker", "Memhost-Session", "Memhost-Author")
] + [{"name": "Memhost-Trusted", "in": "header", "schema": {"type": "boolean", "default": True}}]
_REACH = {"name": "Memhost-Reach", "in": "header", "schema": {"type": "string"}}
_REPLACE = {"name": "replace", "in": "query", "schema": {"type": "boolean", "default": False}}
_LAST_EVENT = {"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer", "minimum": 0}}
# Generated clients know these classes by the names under which they were first published.
_PUBLISHED_NAMES = {
    "CheckReport": "Checkup",
    "CitedSource": "Grounds",
    "ContentTotals": "Holdings",
    "ExportedEntry": "PortableEntry",
    "ExportedRecord": "Portable",
    "HistoryStep": "Step",
    "RelatedRecord": "Relative",
    "SessionTokenUsage": "SessionSpending",
    "TokenUsage": "Spending",
}
_CLASS_NAME = re.compile(rf"(?<![A-Za-z])({'|'.join(_PUBLISHED_NAMES)})(?![A-Za-z])")


def _content(schema: Json, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": schema}}}


@cache
def document() -> Json:
    """Return the document that `/openapi.json` serves."""
    text = _CLASS_NAME.sub(lambda found: _PUBLISHED_NAMES[found[0]], json.dumps(_build()))
    published: Json = json.loads(text)
    published["components"]["schemas"] = dict(sorted(published["components"]["schemas"].items()))
    return published


def _build() -> Json:
    operations = OPERATIONS | {HAND_OFF.name: HAND_OFF}
    replies: list[type[Value]] = [Problem, Token, BackupLabel, IssuedToken, Page[Token]]
    replies += [operation.reply for operation in operations.values()]
    models: list[tuple[type[Value], JsonSchemaMode]] = [
        *((operation.request, "validation") for operation in operations.values()),
        (TokenRequest, "validation"),
        (RevokeRequest, "validation"),
        *((reply, "serialization") for reply in replies),
    ]
    refs, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")

    def route(name: str, summary: str, reply: Json, body: Json | None = None, **more: Any) -> Json:
        problem = _content(refs[Problem, "serialization"], PROBLEM_TYPE)
        failure = {"description": "A failure", **problem}
        responses = {"200": {"description": "Done", **reply}, "default": failure}
        sent = {"requestBody": {"required": True, **_content(body)}} if body else {}
        return {"operationId": name, "summary": summary, "responses": responses, **sent, **more}

    paths: Json = {
        f"/v1{'' if operation.host_wide else '/workspaces/{workspace_id}'}/{name}": {
            "post": route(
                name,
                f"Needs {operation.permission or 'any permission'}",
                _content(refs[operation.reply, "serialization"]),
                refs[operation.request, "validation"],
                parameters=[*([] if operation.host_wide else [_WORKSPACE]), *_HEADERS, _REACH],
                description=f"Permission: {' or '.join(operation.any_of) or 'none'}",
            )
        }
        for name, operation in operations.items()
    }
    receipt, observation = refs[Receipt, "serialization"], refs[MemoryObservation, "validation"]
    push = route(
        "observations",
        "One observation, or a batch with a receipt for each. Needs observe",
        _content({"oneOf": [receipt, {"type": "array", "items": receipt}]}),
        {"oneOf": [observation, {"type": "array", "items": observation, "maxItems": MAX_BATCH}]},
        parameters=_HEADERS,
    )
    queued = {"description": "Stored, and due for extraction", **_content(receipt)}
    push["responses"]["202"] = queued
    stream = _content({"type": "string"}, "text/event-stream")
    text, anything = _content({"type": "string"}, "text/plain"), _content({"type": "object"})
    token = _content(refs[Token, "serialization"])
    issued, tokens = (_content(refs[one, "serialization"]) for one in (IssuedToken, Page[Token]))
    terms, which = (refs[one, "validation"] for one in (TokenRequest, RevokeRequest))
    backup = _content({"type": "string", "format": "binary"}, BACKUP_TYPE)
    paths |= {
        "/v1/workspaces/{workspace_id}/backup": {
            "get": route("workspace.backup", "Needs admin", backup, parameters=[_WORKSPACE]),
            "put": route(
                "workspace.restore",
                "Needs admin",
                _content(refs[BackupLabel, "serialization"]),
                parameters=[_WORKSPACE, _REPLACE, *_HEADERS],
                requestBody={"required": True, **backup},
            ),
        },
        OBSERVATIONS_PATH: {"post": push},
        "/v1/workspaces/{workspace_id}/events": {
            "get": route("events", "Needs read", stream, parameters=[_WORKSPACE, _LAST_EVENT])
        },
        "/v1/token.describe": {"post": route("token.describe", "The caller's own token", token)},
        "/v1/token.create": {"post": route("token.create", "Needs tokens", issued, terms)},
        "/v1/token.list": {"post": route("token.list", "Needs tokens", tokens)},
        "/v1/token.revoke": {"post": route("token.revoke", "Needs tokens", token, which)},
        ACCEPT_PATH: {
            "post": route("invitation.accept", "Takes an invitation's code as its token", issued)
        },
        "/metrics": {"get": route("metrics", "Needs metrics", text)},
        "/healthz": {"get": route("healthz", "The process is up", anything, security=[])},
        "/readyz": {"get": route("readyz", "The store answers", anything, security=[])},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "memhost", "version": str(API_VERSION)},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
