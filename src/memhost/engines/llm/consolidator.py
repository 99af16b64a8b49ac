"""Consolidate with an LLM in a bounded tool loop. The rules file any entries that it leaves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from memhost.engines.changeset import ChangeSet
from memhost.engines.llm import chat
from memhost.engines.llm.chat import as_data, instructions
from memhost.engines.llm.client import Ask, CapReachedError, ContextWindow, answers_harmless_prompt
from memhost.engines.llm.tools import KINDS, TOOLS, Toolbox
from memhost.engines.protocols import RecordSnapshots
from memhost.engines.rules import consolidator as rules
from memhost.engines.rules.tidier import tidy
from memhost.redaction.redactor import Redactor
from memhost.service.records.reader import RecordReader
from memhost.text.token_count import estimate_tokens
from memhost.text.truncate import keep_ends
from memhost.types.pipeline_admin import Hint
from memhost.types.records import SUMMARY_SLUG
from memhost.types.settings import Config, ModelSettings
from memhost.types.staging import Change, StagingEntry

_MAX_ENTRIES = 32
_QUOTE_CHARACTERS = 160
_RELATED_EACH = 5
_CALLS_A_REPLY = 64
_RETIREMENTS_ALWAYS_ALLOWED = 3


class TooManyRetirementsError(Exception):
    """The plan retires too many records, so all of it is discarded."""


@dataclass(frozen=True)
class Verdict:
    """How the LLM did in a run."""

    failure: str | None = None
    certain: bool = True
    """False if a sound model may do the same now and then."""


def _shown(entry: StagingEntry) -> dict[str, Any]:
    candidate = entry.candidate
    shown = {
        "id": entry.entry_id,
        "kind": candidate.kind,
        "text": candidate.text,
        "quote": keep_ends(candidate.quote, _QUOTE_CHARACTERS),
        "role": entry.source.role,
        "personal": entry.owner and (entry.owner.author or True),
        "date": entry.claimed_at.isoformat(timespec="minutes"),
        "replaces": candidate.replaces and keep_ends(candidate.replaces, _QUOTE_CHARACTERS),
    }
    return {name: value for name, value in shown.items() if value}


def _fitting(items: Sequence[Any], tokens: int) -> int:
    """Return how many of the leading items fit in `tokens`."""
    for count, item in enumerate(items):
        tokens -= estimate_tokens(as_data(item))
        if tokens < 0:
            return count
    return len(items)


def entries_that_fit(
    entries: Sequence[StagingEntry], window: ContextWindow
) -> Sequence[StagingEntry]:
    """Return the earliest statements that fit one run, plus all episodes, which cost no tokens."""
    room = min(window.prompt_tokens // 3, window.reply_tokens)
    told = rules.in_time_order([entry for entry in entries if entry.candidate.kind != "episode"])
    told = told[: max(1, _fitting([*map(_shown, told[:_MAX_ENTRIES])], room))]
    return [*told, *(entry for entry in entries if entry.candidate.kind == "episode")]


class ModelConsolidator:
    """Runs one consolidation, and records its outcome in `counts` for the audit log."""

    def __init__(
        self,
        ask: Ask,
        window: ContextWindow,
        config: Config,
        redactor: Redactor,
        hints: Sequence[Hint],
        counts: Counter[str],
    ) -> None:
        assert config.model
        self.verdict: Verdict | None = None
        """None if the run says nothing about the LLM, as when it needed no call."""
        self._counts = counts
        self._settings: ModelSettings = config.model
        self._ask, self._window, self._hints = ask, window, hints
        self._toolbox = partial(Toolbox, hints=hints, config=config, redactor=redactor)

    async def consolidate(
        self, entries: Sequence[StagingEntry], memory: RecordSnapshots
    ) -> list[Change]:
        changeset = ChangeSet()
        new = await memory.look(lambda reader: _without_repeats(changeset.at(reader), entries))
        tools = self._toolbox(changeset, new)
        task = await memory.look(lambda reader: self._task(changeset.at(reader), tools, new))
        if task:
            self.verdict = await self._run_tool_loop(task, tools, memory)
        if self.verdict == Verdict() and new and not tools.filed:
            self.verdict = Verdict("it files no entry; check that it can call tools", certain=False)
        self._counts.update({f"refused_{reason}": n for reason, n in tools.refusals.items()})

        retiring = len(tools.retiring)
        if retiring > _RETIREMENTS_ALWAYS_ALLOWED and (
            retiring > self._settings.retire_share * await memory.look(RecordReader.count_open)
        ):
            raise TooManyRetirementsError
        self._counts["by_rules"] = sum(entry.entry_id not in tools.filed for entry in new)
        left = [entry for entry in entries if entry.entry_id not in tools.filed]
        filed = [entry for entry in entries if entry.entry_id in tools.filed]

        def finish(reader: RecordReader) -> list[Change]:
            # The model may have written a new record and left the old one open.
            rules.retire_contradicted(changeset.at(reader), filed)
            rules.apply_replacements(changeset, filed)
            return rules.file_entries(changeset, left)

        return await memory.look(finish)

    def _task(
        self, changeset: ChangeSet, tools: Toolbox, entries: Sequence[StagingEntry]
    ) -> str | None:
        hints = tidy(changeset, self._hints)
        if not entries and not hints:
            return None
        names = [(h.kind, slug) for h in hints for slug in (h.slug, h.other) if slug]
        drafts = [changeset.find(*name) for name in (*names, ("summary", SUMMARY_SLUG))]
        found = [
            changeset.reader.matching(e.candidate.text[:500], KINDS, _RELATED_EACH) for e in entries
        ]
        # Each entry's best match comes before any entry's second.
        drafts += (
            changeset.open(some[n]) for n in range(_RELATED_EACH) for some in found if some[n:]
        )
        owners = {None, *(entry.owner for entry in entries)} | {
            d.owner for d in drafts[: len(names)] if d
        }
        related = [
            tools.show(d)
            for d in dict.fromkeys(drafts)
            if d and d.text and not d.is_gone and d.owner in owners
        ]
        task = {
            "entries": [*map(_shown, entries)],
            "records": related[: _fitting(related, self._window.prompt_tokens // 4)],
            "hints": [{"name": f"{h.kind}/{h.slug}", h.reason: h.detail} for h in hints],
        }
        return as_data(task)

    async def _run_tool_loop(
        self, task: str, tools: Toolbox, memory: RecordSnapshots
    ) -> Verdict | None:
        """Run the model's tool calls. Each is valid alone, so the loop may stop at any step."""
        system = instructions("consolidate", self._settings.language, self._settings.steps)
        messages = [chat.Message("user", task)]
        for step in range(self._settings.steps):
            prompt = chat.Prompt(system, messages, self._window.reply_tokens, tools=TOOLS)
            try:
                reply = await self._ask(prompt)
            except chat.OutageError as outage:
                if not (
                    outage.may_be_the_prompt and await answers_harmless_prompt(self._ask, prompt)
                ):
                    raise
                self._counts["broken_off"] = 1
                return Verdict(outage.message)
            except (chat.BadReplyError, CapReachedError, chat.ContextOverflowError) as error:
                if isinstance(error, chat.ContextOverflowError) and not step:
                    raise
                self._counts["broken_off"] = 1
                return None if isinstance(error, CapReachedError) else Verdict(str(error))
            self._counts["calls"] += 1
            if reply.truncated or len(reply.message.calls) > _CALLS_A_REPLY:
                self._counts["truncated"] = 1
                return Verdict(chat.CUT_OFF if reply.truncated else "it makes too many tool calls")
            if not reply.message.calls:
                return Verdict()
            results = await memory.look(partial(tools.run_calls, reply.message.calls))
            self._counts["refused_calls"] += sum(result.failed for result in results)
            if tools.is_finished(reply.message.calls, results):
                return Verdict()  # another call would only return "done"
            messages = [*messages, reply.message, *results]
        self._counts["step_limit"] = 1
        return Verdict()


def _without_repeats(changeset: ChangeSet, entries: Sequence[StagingEntry]) -> list[StagingEntry]:
    """Drop episodes, exact repeats of open records, and what can only be proposed.

    The first two need no LLM, and the last must not be able to talk it into anything.
    """
    return [
        entry
        for entry in entries
        if entry.candidate.kind != "episode"
        and not changeset.held_as(entry)
        and not any(
            (twin.kind, twin.status, twin.owner) == (entry.candidate.kind, "open", entry.owner)
            for twin in changeset.reader.with_body(entry.candidate.text)
        )
    ]
