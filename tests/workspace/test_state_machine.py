"""Two hosts on one store, in any order of operations, behave as one simple model does."""

import itertools
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import memhost
from tests.builders import PAUSED, observation
from tests.failures import fails
from tests.stores import POSTGRES_IS_SLOW

HOSTS = st.sampled_from([0, 1])
SLUGS = st.sampled_from(["a", "b"])
TOPICS = st.integers(0, 2)
TTLS = st.sampled_from([10, 30])
GUARDS = st.sampled_from(["none", "current", "current", "wrong"])
AGES = st.sampled_from([0, 0, 0, 1, 2])
"""How many grants ago a lease was given."""

_workspaces = (f"w{number}" for number in itertools.count())


def decision(topic):
    return f"We decided to use lib{topic} for task{topic}."


@dataclass
class Page:
    contents: list[str] = field(default_factory=list)
    """Of each revision. A deletion keeps the content."""
    live: bool = False

    @property
    def revision(self):
        return len(self.contents)


@dataclass
class Held:
    lease_id: str
    ttl_seconds: float
    expires_at: float
    entries: int


class Workspace(RuleBasedStateMachine):
    def __init__(self, portal, open_host, clock):
        super().__init__()
        self.portal, self.open_host, self.clock = portal, open_host, clock
        self.workspace_id = next(_workspaces)
        self.stacks, self.hosts = [ExitStack(), ExitStack()], [None, None]
        for host in (0, 1):
            self.reopen(host)
        self.last_asked = 0
        self.words = (f"word{number}x" for number in itertools.count())

        self.pushed, self.keyed = [], []
        self.pending, self.staged, self.support = [], [], Counter()
        self.pages = {"a": Page(), "b": Page()}
        self.lease_ids, self.last_token, self.held = [], 0, None

    def teardown(self):
        for stack in self.stacks:
            stack.close()

    def call(self, host, operation, **fields):
        self.last_asked, client = host, self.hosts[host].client(self.workspace_id)
        return self.portal.call(partial(client.call, operation, **fields))

    def call_with_key(self, host, operation, **fields):
        fields["idempotency_key"] = next(self.words)
        reply = self.call(host, operation, **fields)
        self.keyed.append((operation, fields, reply))
        return reply

    @initialize(host=HOSTS, topics=st.lists(TOPICS, min_size=1, max_size=3))
    def begin_with_entries_staged_behind_a_lease(self, host, topics):
        """Few short runs would get this far by chance."""
        self.acquire(host, 30)
        for topic in topics:
            self.push(host, topic)
        self.run_pipeline(1 - host)

    @rule(host=HOSTS)
    def reopen(self, host):
        self.stacks[host].close()
        opening = self.portal.wrap_async_context_manager(self.open_host())
        self.hosts[host] = self.stacks[host].enter_context(opening)

    @rule(seconds=st.sampled_from([5, 10, 30]))
    def advance_the_clock(self, seconds):
        self.clock.advance(seconds)
        if self.held and self.held.expires_at <= self.clock.now:
            self.held = None

    # Observations

    @rule(host=HOSTS, topic=TOPICS)
    def push(self, host, topic):
        turn = observation(decision(topic), workspace_id=self.workspace_id)
        receipt = self.call(host, "observation.push", **turn)
        assert receipt.status == "queued"
        self.pushed.append((turn, receipt.observation_id))
        self.pending.append(topic)

    @precondition(lambda self: self.pushed)
    @rule(host=HOSTS, choice=st.integers(0, 99), altered=st.booleans())
    def push_again(self, host, choice, altered):
        turn, observation_id = self.pushed[choice % len(self.pushed)]
        if altered:
            other = turn | {"excerpts": [{"role": "user", "text": decision(9)}]}
            with fails("idempotency_conflict"):
                self.call(host, "observation.push", **other)
        else:
            receipt = self.call(host, "observation.push", **turn)
            assert (receipt.status, receipt.observation_id) == ("accepted", observation_id)

    @rule(host=HOSTS)
    def run_pipeline(self, host):
        self.staged, self.pending = self.staged + self.pending, []
        if self.held and self.staged:
            with fails("consolidation_lock_conflict"):
                self.call(host, "pipeline.run", wait_seconds=0)
        else:
            assert self.call(host, "pipeline.run", wait_seconds=0).consumed == len(self.staged)
            self.support.update(map(decision, self.staged))
            self.staged = []

    # Records

    def change(self, host, operation, slug, guard, current, refusal=None, **fields):
        """Whether it was made. `current` is the revision that the operation should expect."""
        expected = {"none": None, "current": current, "wrong": current + 1}[guard]
        fields |= {"kind": "knowledge", "slug": slug, "expected_revision": expected}
        if guard == "wrong" and refusal != "not_found":
            refusal = "revision_conflict"
        if refusal:
            with fails(refusal):
                self.call(host, operation, **fields)
            return False
        reply = self.call_with_key(host, operation, **fields)
        assert reply.revision == self.pages[slug].revision + 1
        return True

    @rule(host=HOSTS, slug=SLUGS, guard=GUARDS)
    def write(self, host, slug, guard):
        page, content = self.pages[slug], f"{next(self.words)} end\n"
        current = page.revision if page.live else 0
        if self.change(host, "memory.write", slug, guard, current, content=content):
            page.contents, page.live = [*page.contents, content], True

    @rule(host=HOSTS, slug=SLUGS, guard=GUARDS)
    def edit(self, host, slug, guard):
        page, new = self.pages[slug], f"{next(self.words)} end"
        refusal = None if page.live else "not_found"
        if self.change(
            host, "memory.edit", slug, guard, page.revision, refusal, old="end", new=new
        ):
            page.contents.append(page.contents[-1].replace("end", new))

    @rule(host=HOSTS, slug=SLUGS, guard=GUARDS)
    def delete(self, host, slug, guard):
        page = self.pages[slug]
        refusal = None if page.live else "not_found"
        if self.change(host, "memory.delete", slug, guard, page.revision, refusal):
            page.contents, page.live = [*page.contents, page.contents[-1]], False

    @rule(host=HOSTS, slug=SLUGS, guard=GUARDS, to_first=st.booleans())
    def restore(self, host, slug, guard, to_first):
        page, revision = self.pages[slug], 1 if to_first else None
        refusal = "invalid_request" if page.live and not to_first else None
        refusal = refusal if page.revision else "not_found"
        if self.change(
            host, "memory.restore", slug, guard, page.revision, refusal, revision=revision
        ):
            page.contents, page.live = [*page.contents, page.contents[0 if to_first else -1]], True

    @precondition(lambda self: self.keyed)
    @rule(host=HOSTS, choice=st.integers(0, 99), altered=st.booleans())
    def retry(self, host, choice, altered):
        operation, fields, reply = self.keyed[choice % len(self.keyed)]
        if altered:
            with fails("idempotency_conflict"):
                key = fields["idempotency_key"]
                self.call(host, "memory.delete", kind="skill", slug="c", idempotency_key=key)
        else:
            assert self.call(host, operation, **fields) == reply

    # The lease

    @rule(host=HOSTS, ttl_seconds=TTLS)
    def acquire(self, host, ttl_seconds):
        if self.held:
            with fails("consolidation_lock_conflict"):
                self.call(host, "staging.acquire", ttl_seconds=ttl_seconds)
            return
        lease = self.call_with_key(host, "staging.acquire", ttl_seconds=ttl_seconds)
        assert lease.fencing_token > self.last_token
        assert [entry.source.quote for entry in lease.entries] == [*map(decision, self.staged)]
        self.last_token = lease.fencing_token
        self.lease_ids.insert(0, lease.lease_id)
        self.held = Held(
            lease.lease_id, ttl_seconds, self.clock.now + ttl_seconds, len(self.staged)
        )

    def use_lease(self, host, operation, age, **fields):
        """The reply, or None if the lease is stale."""
        lease_id = self.lease_ids[age % len(self.lease_ids)]
        if self.held and self.held.lease_id == lease_id:
            return self.call_with_key(host, operation, lease_id=lease_id, **fields)
        with fails("stale_lease"):
            self.call(host, operation, lease_id=lease_id, **fields)
        return None

    @precondition(lambda self: self.lease_ids)
    @rule(host=HOSTS, age=AGES, ttl_seconds=st.sampled_from([20, 40, None]))
    def renew(self, host, age, ttl_seconds):
        if self.use_lease(host, "staging.renew", age, ttl_seconds=ttl_seconds) is not None:
            self.held.expires_at = self.clock.now + (ttl_seconds or self.held.ttl_seconds)

    @precondition(lambda self: self.lease_ids)
    @rule(host=HOSTS, age=AGES)
    def release(self, host, age):
        if self.use_lease(host, "staging.release", age) is not None:
            self.held = None

    @precondition(lambda self: self.lease_ids)
    @rule(host=HOSTS, age=AGES)
    def commit(self, host, age):
        if (committed := self.use_lease(host, "staging.commit", age)) is not None:
            assert committed.consumed == self.held.entries
            self.staged, self.held = self.staged[self.held.entries :], None

    @invariant()
    def the_host_that_was_not_asked_agrees_with_the_model(self):
        self.portal.call(self.compare, self.hosts[1 - self.last_asked].client(self.workspace_id))

    async def compare(self, client):
        status = await client.status()
        assert status.observations == len(self.pushed)
        assert (status.pending, status.staged) == (len(self.pending), len(self.staged))
        expiry = status.lease_expires_at and status.lease_expires_at.timestamp()
        assert expiry == (self.held and self.held.expires_at)
        heads = (await client.list(kinds=["decision", "knowledge"])).items
        supports = {f"{h.title}.": h.support for h in heads if h.kind == "decision"}
        assert supports == self.support
        live = {slug: page for slug, page in self.pages.items() if page.live}
        assert {head.slug for head in heads if head.kind == "knowledge"} == live.keys()
        assert {hit.slug for hit in (await client.query("end")).items} == live.keys()
        for slug, page in live.items():
            record = await client.read("knowledge", slug)
            assert (record.revision, record.content) == (page.revision, page.contents[-1])


@pytest.mark.parametrize("place", POSTGRES_IS_SLOW, indirect=True)
def test_two_hosts_behave_as_the_model_does(place):
    clock = place.clock
    open_host = partial(memhost.open_host, **place.options, config=PAUSED, clock=clock)
    with start_blocking_portal("trio") as portal:
        run_state_machine_as_test(
            partial(Workspace, portal, open_host, clock),
            settings=settings(max_examples=10, stateful_step_count=30),
        )
