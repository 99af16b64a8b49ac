"""What must hold for any input. Each target takes bytes, and raises if it finds a fault."""

import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import trio

import memhost
from memhost.engines.llm import chat
from memhost.engines.llm.client import ContextWindow
from memhost.engines.llm.extractor import ModelExtractor
from memhost.engines.llm.json_reply import json_object_in
from memhost.engines.llm.providers.anthropic import AnthropicChat
from memhost.engines.llm.providers.chat_completions import CompletionsChat
from memhost.engines.llm.providers.responses import ResponsesChat
from memhost.interop.transcripts.files import read_file
from memhost.interop.transcripts.ingest import ingest_paths
from memhost.notes.facets import facets_of
from memhost.notes.front_matter import Note, normalize, parse_note
from memhost.notes.lint import lint
from memhost.notes.picoschema import breaking_changes, parse_schema
from memhost.notes.schema_inference import diff, infer, survey
from memhost.notes.tickets import Event, TicketNote, parse_thread, parse_ticket
from memhost.notes.validation import validate
from memhost.redaction.redactor import Redacted, Redactor
from memhost.service.staging.extraction import PendingObservation
from memhost.types.base import clean
from memhost.types.observations import StoredObservation
from memhost.types.settings import ModelSettings
from tests.builders import PAUSED, learn, made_up_key, observation, records
from tests.engines.llm.scripts import filing
from tests.models import ScriptedModel

SAID = "We decided to keep sessions in Redis. Never run `make clean` on port 9090!"
_LITERAL = "plum" + "-heron-4471"
_REDACTOR = Redactor(patterns=[r"^id\d$"], literals=[_LITERAL], roots=["/box", "/home/ann"])
_MODEL = ModelSettings(name="small", base_url="http://127.0.0.1")
_EXTRACTOR = ModelExtractor(_MODEL, ContextWindow(4096, 1024), _REDACTOR)
_TURN = StoredObservation(**observation(SAID), observation_id="obs_1", received_at=1e9)


@contextmanager
def _refused_only_with(code):
    try:
        yield
    except memhost.MemhostError as error:
        if error.code != code:
            raise
        _assert_storable(error.message)


def _assert_storable(value):
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    text.encode()
    assert "\\u0000" not in text.replace("\\\\", "")


def _steps(folder, name, data):
    (folder / name).write_bytes(data)
    with suppress(OSError):
        transcripts = read_file(folder / name).transcripts
        return [(step.turn, step.content) for one in transcripts for step in one.steps]


def _name_for(data):
    if not data.startswith((b"{", b"[")):
        return "a.md"
    return "a.jsonl" if data.endswith(b"\n") else "a.json"


def transcripts(data):
    """A file is read or refused with `OSError`, and its line ends make no difference."""
    with tempfile.TemporaryDirectory() as folder:
        steps = _steps(Path(folder), _name_for(data), data)
        if b"\r" not in data and b"\0" not in data:
            assert _steps(Path(folder), _name_for(data), data.replace(b"\n", b"\r\n")) == steps


def ingest(data):
    """All that can be read of a transcript is stored, and only once."""

    async def twice(file):
        async with memhost.open_host(file.parent / "data", config=PAUSED) as host:
            [first] = await ingest_paths(host, "acme", [file])
            [second] = await ingest_paths(host, "acme", [file])
        assert first.finished or first.format in (None, "observations"), first.problems
        assert second.stored == 0

    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, _name_for(data))).write_bytes(data)
        trio.run(twice, file)


def notes(data):
    """A note is refused with `lint_failed`, or can be indexed and reads back the same."""
    text, note = normalize(data.decode(errors="replace")), None
    with _refused_only_with("lint_failed"):
        note = lint("knowledge", "a", text).note
        note.check_times()
    if note:
        found = [one.model_dump() for one in (*note.facts, *note.relations)]
        _assert_storable([note.metadata, [*facets_of("schema", "a", note)], found])
        # Aliases are written out, which can take the front matter past its limit.
        if "*" not in text:
            again = parse_note(note.render())
            assert (again.metadata, again.body) == (note.metadata, note.body)
    assert parse_note(Note({"title": text[:500]}, "").render()).metadata == {"title": text[:500]}


def tickets(data):
    """Any text stays text inside a ticket, and any thread can be read."""
    text = normalize(data.decode(errors="replace"))
    _assert_storable([(one.kind, one.attributes, one.text) for one in parse_thread(text)])
    event = Event("comment", {"author": text[:200]}, text)
    ticket = TicketNote({"title": "A"}, text, (event, event), text)
    assert parse_ticket(ticket.render()) == ticket


def picoschema(data):
    """A schema works or is an `invalid_schema`. A note meets the one inferred from it."""
    try:
        note = parse_note(normalize(data.decode(errors="replace")))
    except memhost.MemhostError:
        return
    usage = survey([note], lambda _: None)
    with _refused_only_with("invalid_schema"):
        schema = parse_schema(note)
        _assert_storable([validate(note, schema).model_dump(), diff(schema, usage).model_dump()])
        assert breaking_changes(schema, schema) == []
    if inferred := infer("thing", usage, 0.25).content:
        assert validate(note, parse_schema(parse_note(inferred))).warnings == []


def replies(data):
    """A reply gives storable JSON and exact quotes, or `BadReplyError`."""
    text = data.decode(errors="replace")
    with suppress(chat.BadReplyError):
        _assert_storable(json_object_in(text))
        completion = chat.Completion(chat.Message("assistant", text), None)
        for proposal in _EXTRACTOR.read([PendingObservation(_TURN)], completion).proposals:
            assert proposal.candidate.quote in SAID
    assert json_object_in(json.dumps({"text": text})) == {"text": clean(text)}


def providers(data):
    """A response gives a completion that can be sent back, or one of the three errors."""

    def answer(request):
        _assert_storable(json.loads(request.content))
        return httpx.Response(status, content=data)

    async def converse(provider):
        provider._http._http._transport = httpx.MockTransport(answer)
        messages = [chat.Message("user", "Hello")]
        with suppress(chat.OutageError, chat.ContextOverflowError, chat.BadReplyError):
            for _ in range(2):
                completion = await provider.complete(chat.Prompt("", messages, 100))
                assert 0 <= (completion.tokens or 0) < 2**62
                messages.append(completion.message)
        await provider.aclose()

    async def with_each():
        for provider in (CompletionsChat, ResponsesChat, AnthropicChat):
            await converse(provider(_MODEL))

    status = (200, 400, 429, 500)[len(data) % 4] if b"error" in data else 200
    trio.run(with_each)


def tool_calls(data):
    """Whatever tools a consolidating model calls, the run completes and keeps the statement."""

    async def consolidate(folder, model):
        async with memhost.open_host(folder, config=PAUSED | {"model": model.settings}) as host:
            client = host.client("acme")
            await client.write("decision", "old", "We decided to keep sessions in Redis.")
            await learn(client, SAID)
            assert any(record.sources for record in await records(client))

    try:
        calls = [(str(name), json.dumps(arguments)) for name, arguments in json.loads(data)]
    except (ValueError, TypeError, RecursionError):
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel("openai", filing(lambda task: calls)) as model,
    ):
        trio.run(consolidate, folder, model)


def redaction(data):
    """Redacting twice changes nothing, JSON keeps its keys, and a planted secret never survives."""
    text = data.decode(errors="replace")
    once = _REDACTOR.redact(text)
    assert _REDACTOR.redact(once.text) == Redacted(once.text, 0)
    assert _REDACTOR.suspects(text) or once.text == text
    before, _, after = text.partition("§")
    for secret in (made_up_key(), _LITERAL):
        if secret[-9:] not in text:
            assert secret[-9:] not in _REDACTOR.redact(f"{before} {secret} {after}").text
    if "private" not in text.lower():  # a private block may run to the end of the text
        redacted = _REDACTOR.redact(json.dumps({"a": before, "b": after})).text
        assert list(json.loads(redacted)) == ["a", "b"]


_ALL = [transcripts, ingest, notes, tickets, picoschema, replies, providers, tool_calls, redaction]
TARGETS = {target.__name__: target for target in _ALL}
