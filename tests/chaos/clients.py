"""What clients do. Each request has a key or an id, and its outcome goes in the ledger."""

import itertools
import re
from contextlib import contextmanager
from functools import partial

import trio

from memhost import MemhostError
from tests.chaos.balancer import LEASE_WAIT
from tests.chaos.ledger import RUNTIME, WORKSPACE, Pushed, Written

TOPICS = 20
END = "Finis"
_PAGES = 3
_QUOTED, _ERASED = 2, 2
_HONEST_SECONDS, _OVERSTAYED_SECONDS = 1, 0.1


def statement(topic):
    """The rule engine makes one staging entry of it, which becomes one source of one record."""
    return f"We decided to use lib{topic} for task{topic}."


def aside(key):
    """The rules make nothing of it, so that only a reflection quotes it."""
    return f"The heron {key} nests by the mill."


@contextmanager
def unless(code):
    try:
        yield
    except MemhostError as error:
        if error.code != code:
            raise


class Client:
    def __init__(self, number, line, ledger, random):
        """`line.call(operation, **fields)` gives the reply as JSON."""
        self._name, self._page = f"w{number}", f"page-{number % _PAGES}"
        self._line, self._ledger, self._random = line, ledger, random
        self._keys = (f"{self._name}n{count}x" for count in itertools.count())
        self._page_exists = False

    async def _call(self, operation, **fields):
        return await self._line.call(operation, idempotency_key=next(self._keys), **fields)

    async def push(self):
        key, text = next(self._keys), statement(self._random.randrange(TOPICS))
        receipt = await self._push(key, self._name, [text, aside(key)])
        self._ledger.pushed[key] = Pushed(receipt["observation_id"], text)
        self._ledger.duplicate_receipts += receipt["status"] == "accepted"

    async def _push(self, key, worker_id, texts, **more):
        return await self._line.call(
            "observation.push",
            idempotency_key=key,
            workspace_id=WORKSPACE,
            runtime_id=RUNTIME,
            worker_id=worker_id,
            session_id="s1",
            turn_id=key,
            observed_at="2026-03-01T09:30:00+09:00",
            excerpts=[{"role": "user", "text": text} for text in texts],
            **more,
        )

    async def reflect(self):
        """Two clients are often given the same turns. An erase voids the reflection's id."""
        given = await self._line.call("reflection.next")
        keys = re.findall(aside(r"(\w+)"), given["prompt"])[-_QUOTED:]  # records come first
        candidates = [{"kind": "knowledge", "text": aside(k), "quote": aside(k)} for k in keys]
        if not given["reflection_id"]:
            return
        with unless("not_found"):
            reply = await self._call(
                "reflection.submit", reflection_id=given["reflection_id"], candidates=candidates
            )
            rejected = {one["index"] for one in reply["rejected"]}
            self._ledger.reflected.update(key for at, key in enumerate(keys) if at not in rejected)

    async def erase(self):
        """Its turns are not extracted, so that the count of those that are stays exact."""
        word, keys = f"gone{next(self._keys)}", [next(self._keys) for _ in range(_ERASED)]
        for key in keys:
            await self._push(key, word, [f"The pin is {word}."], privacy={"extract": False})
        if self._random.random() < 0.5:
            await self._line.call("memory.erase", worker_id=word)
        else:
            self._ledger.censored += keys
            for _ in range(_ERASED):
                slug, content = f"note-{next(self._keys)}", f"The pin is {word}.\n"
                await self._call("memory.write", kind="knowledge", slug=slug, content=content)
            await self._line.call("memory.erase", text=word)
        self._ledger.erased.append(word)

    async def change_page(self):
        """Pages are shared. Most changes name no revision, so only the key stops a second one."""
        if not self._page_exists:
            return await self.write()
        return await self._random.choice([self.write, self.edit, self.edit, self.guarded_edit])()

    async def write(self):
        word = next(self._keys)
        await self._change("memory.write", word, content=f"{word} {END}\n")
        self._page_exists = True

    async def edit(self, **guard):
        word = next(self._keys)
        await self._change("memory.edit", word, old=END, new=f"{word} {END}", **guard)

    async def guarded_edit(self):
        page = await self._line.call("memory.read", kind="knowledge", slug=self._page)
        with unless("revision_conflict"):
            await self.edit(expected_revision=page["revision"])

    async def _change(self, operation, word, **fields):
        page = await self._call(operation, kind="knowledge", slug=self._page, **fields)
        self._ledger.written.append(
            Written(self._page, page["revision"], page["content"], word, "old" in fields)
        )

    async def acquire(self, ttl_seconds):
        return self._granted(
            await self._call("staging.acquire", ttl_seconds=ttl_seconds, wait_seconds=LEASE_WAIT)
        )

    def _granted(self, lease):
        self._ledger.granted.append((lease["fencing_token"], lease["lease_id"]))
        return lease

    async def commit(self, lease):
        """Into a record of its own, so that no constraint can hide an entry that is used twice."""
        token = lease["fencing_token"]
        tally = {"kind": "knowledge", "slug": f"tally-{token}", "content": f"Tally {token}\n"}
        changes = [tally] if lease["entries"] else []
        # A record cites a turn once, so a turn's second entry is left for the next lease.
        by_turn = {e["source"]["observation_id"]: e["entry_id"] for e in reversed(lease["entries"])}
        consumed = sorted(by_turn.values())
        await self._call(
            "staging.commit", lease_id=lease["lease_id"], consumed=consumed, changes=changes
        )
        self._ledger.committed.append(token)

    async def consolidate(self):
        with unless("consolidation_lock_conflict"), unless("stale_lease"):
            lease = await self.acquire(_HONEST_SECONDS)
            if self._random.random() < 0.5:
                await self._call("staging.renew", lease_id=lease["lease_id"])
            if self._random.random() < 0.8:
                await self.commit(lease)
            else:
                await self._call("staging.release", lease_id=lease["lease_id"])

    async def hand_off(self):
        """As a Runtime does: with no keys, so that PostgreSQL takes each step in a pipeline."""

        def next_holder():
            return {"request_id": next(self._keys), "ttl_seconds": _HONEST_SECONDS}

        send = partial(self._line.call, "staging.hand_off")
        with unless("consolidation_lock_conflict"), unless("stale_lease"):
            first = self._granted(
                (await send(acquire=next_holder() | {"wait_seconds": LEASE_WAIT}))["lease"]
            )
            if second := (await send(release=first["lease_id"], acquire=next_holder()))["lease"]:
                await self.commit(self._granted(second))

    async def overstay(self):
        with unless("consolidation_lock_conflict"):
            lease = await self.acquire(_OVERSTAYED_SECONDS)
            # Counted from the reply, so it is over for certain. Another may hold it by now, or not.
            await trio.sleep(_OVERSTAYED_SECONDS + self._random.uniform(0.02, 0.4))
            token = lease["fencing_token"]
            with unless("stale_lease"):
                await self.commit(lease)
            self._ledger.overstayed[token] = token in self._ledger.committed
