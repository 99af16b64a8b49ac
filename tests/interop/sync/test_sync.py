"""What a sync does with each change, on either side."""

import shutil
import subprocess

import pytest

from memhost import MemhostError, WorkspaceClient
from memhost.interop.sync.files import sync_file
from tests.contract.settings import contract
from tests.interop.sync.checkouts import REDACTOR, Checkout, actions, revisions, texts

FRIDAYS, MONDAYS, SUNDAYS = (f"Never deploy on {day}days." for day in ("Fri", "Mon", "Sun"))
REDIS, TABS = "Sessions live in Redis.", "Indent with tabs."
ALWAYS = "Always deploy on Fridays."
RULE = ("request", "deploys")


async def started(client, folder):
    await client.write(*RULE, FRIDAYS)
    await client.write("decision", "sessions", REDIS)
    file = Checkout(folder / "AGENTS.md", client)
    await file.settle()
    return file


@pytest.fixture
async def file(client, tmp_path):
    return await started(client, tmp_path)


@contract
async def test_changes_travel_both_ways(world):
    client = world.client
    file = await started(client, world.scratch)
    assert file.items == [FRIDAYS, REDIS]
    file.edit("Fridays", "Mondays")
    file.delete(REDIS)
    file.add(TABS, "Lessons")
    await client.write("knowledge", "port", "The API's port is 9090.")
    report = await file.settle()
    assert actions(report.memory) == [("changed", MONDAYS), ("added", TABS), ("deleted", REDIS)]
    assert actions(report.file) == [("added", "The API's port is 9090.")]
    assert report.memory[1].record.startswith("pattern:indent-with-tabs-")
    assert file.items == [MONDAYS, TABS, "The API's port is 9090."]
    assert await texts(client) == (sorted(file.items), [])


async def test_a_few_statements_among_many_episodes_are_found(file, client):
    episodes = [{"kind": "episode", "slug": f"e{n}", "content": f"Task {n}."} for n in range(50)]
    await client.import_records(episodes)
    await client.write(*RULE, MONDAYS)
    await file.settle()
    assert file.items == [MONDAYS, REDIS]


async def test_only_the_teams_short_statements_in_force_are_shown(file, client):
    left_out = {
        ("request", "mine"): "---\npersonal: true\n---\nAnswer me in French.",
        ("request", "old"): "---\nstatus: replaced\nreplaced_by: deploys\n---\nDeploy daily.",
        ("request", "done"): "---\nstatus: resolved\n---\nFreeze the code.",
        ("request", "waiting"): "---\nproposal: review\n---\nSkip the tests.",
        ("decision", "long"): "Because. " * 200,
        ("knowledge", "alice"): "---\ntitle: Alice\n---\nWorks on billing.",
        ("knowledge", "guide"): "Step one.\n\nStep two.",
        ("episode", "monday"): "Fixed the build.",
    }
    for name, content in left_out.items():
        await client.write(*name, content)
    assert not (await file.settle()).differs
    await client.edit(*RULE, metadata={"personal": True})
    await file.settle()
    assert file.items == [REDIS]


async def test_an_edit_keeps_the_records_front_matter_and_line_breaks(file, client):
    await client.write(*RULE, "---\ntitle: Releases\npinned: true\n---\nFirst:\n\n- test\n- tag\n")
    await file.settle()
    file.edit("First: - test - tag", "First: - lint - tag")
    await file.settle()
    expected = "---\ntitle: Releases\npinned: true\n---\nFirst:\n\n- lint\n- tag\n"
    assert (await client.read(*RULE)).content == expected


async def test_a_typed_line_stays_however_long_and_its_title_follows_it(file, client):
    file.add("Ports: " + "80, " * 300 + "443.", "Facts")
    [added] = (await file.settle()).memory
    file.edit("Ports", "Open ports")
    await file.settle()
    assert file.items[-1].startswith("Open ports: 80")
    assert (await client.read(*added.record.split(":"))).title.startswith("Open ports: 80")


@contract
async def test_a_change_on_both_sides_is_a_dispute_that_the_inbox_settles(world):
    client = world.client
    file = await started(client, world.scratch)
    file.edit("Fridays", "Mondays")
    file.edit("Redis", "Valkey")
    edited = file.text
    await client.write(*RULE, SUNDAYS)
    await client.write("decision", "sessions", "Sessions are cookies.")
    for text in (edited, edited):
        file.text = text
        await file.settle()
        assert file.items == [SUNDAYS, "Sessions are cookies."]
    rule, decision = (await client.inbox()).items
    assert (rule.reason, rule.other) == ("dispute", "request:deploys")
    assert (rule.text, rule.other_text) == (MONDAYS, SUNDAYS)
    await client.approve(rule.kind, rule.slug)
    await client.reject(decision.kind, decision.slug)
    for text in (file.text, edited):
        file.text = text
        assert (await file.settle()).memory == []
        assert file.items == [MONDAYS, "Sessions are cookies."]


async def test_an_edit_of_a_replaced_record_disputes_its_successor(file, client):
    file.edit("Fridays", "Mondays")
    await client.write("request", "sundays", SUNDAYS)
    await client.edit(*RULE, metadata={"status": "replaced", "replaced_by": "sundays"})
    await file.settle()
    [item] = (await client.inbox()).items
    assert (item.text, item.other_text) == (MONDAYS, SUNDAYS)


@pytest.mark.parametrize("permissions", [["read", "write"], ["read", "write", "maintain"]])
async def test_no_line_changes_a_locked_record(file, host, client, permissions):
    for name in (RULE, ("decision", "sessions")):
        await client.edit(*name, metadata={"locked": True})
    await file.settle()
    file.edit("Fridays", "Mondays")
    file.delete(REDIS)
    await file.settle(host.client("acme", permissions=permissions))
    assert (file.items, await texts(client)) == ([FRIDAYS, REDIS], ([FRIDAYS, REDIS], [MONDAYS]))
    [item] = (await client.inbox()).items
    assert "locked: true" in (await client.approve(item.kind, item.slug)).content


@pytest.mark.parametrize("mark", ["pinned", "locked"])
@pytest.mark.parametrize("is_new", [True, False], ids=["added", "edited"])
async def test_the_opposite_of_a_protected_record_is_a_dispute(file, client, mark, is_new):
    await client.edit(*RULE, metadata={mark: True})
    await client.write("request", "tabs", TABS)
    await file.settle()
    if is_new:
        file.add(ALWAYS)
    else:
        file.edit(TABS, ALWAYS)
    assert actions((await file.sync(check=True)).memory) == [("proposed", ALWAYS)]
    await file.settle()
    assert file.items == [FRIDAYS, TABS, REDIS]
    [item] = (await client.inbox()).items
    await client.approve(item.kind, item.slug)
    await file.settle()
    assert (ALWAYS in file.items, FRIDAYS in file.items) == (True, False)


async def test_a_pinned_line_can_be_swapped_for_its_opposite(file, client):
    await client.edit(*RULE, metadata={"pinned": True})
    await file.settle()
    file.delete(FRIDAYS)
    file.add(ALWAYS)
    await file.settle()
    assert await texts(client) == ([ALWAYS, REDIS], [])


@pytest.mark.parametrize("reason", ["untrusted", "review"])
async def test_changes_that_need_approval_become_proposals(file, host, client, reason):
    await client.configure(review=reason == "review")
    caller = host.client("acme", permissions=["read", "write"], trusted=reason != "untrusted")
    file.edit("Fridays", "Mondays")
    file.add(TABS)
    file.delete(REDIS)
    edited = file.text
    report = await file.settle(caller)
    assert actions(report.memory) == [("proposed", MONDAYS), ("proposed", TABS)]
    assert (actions(report.left), file.items) == ([("refused", REDIS)], [FRIDAYS])
    file.text = edited
    assert (await file.settle(caller)).memory == []
    file.edit("Fridays", "Sundays")
    assert "an earlier proposal" in (await file.settle(caller)).left[0].reason
    for item in (await client.inbox()).items:
        assert item.reason == reason
        await client.approve(item.kind, item.slug)
    await file.settle(caller)
    assert await texts(client) == ([TABS, MONDAYS, REDIS], [SUNDAYS])


async def test_an_edit_of_a_forgotten_record_is_a_dispute(file, client):
    file.edit("Fridays", "Mondays")
    await client.delete(*RULE)
    await file.settle()
    assert (file.items, await texts(client)) == ([REDIS], ([REDIS], [MONDAYS]))


async def test_a_deleted_line_returns_if_its_record_has_changed(file, client):
    file.delete(FRIDAYS)
    await client.write(*RULE, SUNDAYS)
    [change] = (await file.settle()).file
    assert change.reason == "its line was deleted, but the record has changed since"
    assert file.items == [SUNDAYS, REDIS]


async def test_the_same_change_on_both_sides_is_no_dispute(file, client):
    file.edit("Fridays", "Mondays")
    file.add(TABS)
    await client.write(*RULE, MONDAYS)
    await client.write("request", "tabs", TABS)
    assert not (await file.settle()).differs


async def test_an_old_branch_reverts_nothing(file, client):
    plain = file.text
    file.edit("Fridays", "Mondays")
    file.add(TABS)
    file.delete(REDIS)
    unsynced = file.text
    _, added, _ = (await file.settle()).memory
    await client.write(*RULE, FRIDAYS)
    await client.write(*added.record.split(":"), "Indent with spaces.")
    await client.restore("decision", "sessions")
    before = await revisions(client)
    for text in (plain, unsynced):
        file.text = text
        await file.settle()
        assert file.items == [FRIDAYS, "Indent with spaces.", REDIS]
        assert await revisions(client) == before


async def test_a_new_line_that_repeats_a_forgotten_record_is_a_dispute(file, client):
    await client.write("request", "tabs", TABS)
    await client.delete("request", "tabs")
    file.add(TABS)
    typed = file.text
    [proposed] = (await file.settle()).memory
    assert await texts(client) == ([FRIDAYS, REDIS], [TABS])
    await client.delete(*proposed.record.split(":"))
    file.text = typed
    assert "the inbox has already had" in (await file.settle()).warnings[0]
    assert await texts(client) == ([FRIDAYS, REDIS], [])


async def test_a_line_can_be_typed_again_beside_what_it_was_edited_into(file):
    file.add(TABS)
    await file.settle()
    file.edit("tabs", "care")
    await file.settle()
    file.add(TABS)
    assert actions((await file.settle()).memory) == [("added", TABS)]


async def test_a_forgotten_record_leaves_even_if_its_history_is_pruned(file, client):
    await client.delete(*RULE)
    await client.prune(deleted=True)
    await file.settle()
    assert file.items == [REDIS]


async def test_erased_text_is_not_brought_back(file, client):
    await client.erase(text="Fridays")
    report = await file.settle()
    assert (report.memory, actions(report.left)) == ([], [("unknown", FRIDAYS)])


async def test_a_copied_line_is_a_new_one_and_a_retyped_one_is_not(file, client):
    line = file.line(FRIDAYS)
    file.edit(line, line.replace("Fridays", "Mondays") + line + line)
    file.edit(file.line(REDIS), f"- {REDIS}\n")
    assert actions((await file.settle()).memory) == [("added", MONDAYS)]


@pytest.mark.parametrize("rest", ["", "<!-- memhost:begin -->\n<!-- memhost:end -->\n"])
async def test_deleting_the_whole_block_deletes_no_record(file, rest):
    whole, file.text = file.text, rest
    assert (await file.settle()).memory == []
    assert file.text == whole


async def test_what_the_file_says_elsewhere_is_neither_repeated_nor_deleted(file, client):
    file.delete(FRIDAYS)
    whole = file.text
    file.text = f"Be careful. **Never** deploy\non Fridays!\n\n{whole}\n* Sessions live in Redis\n"
    assert (await file.settle()).memory == []
    assert (file.items, await texts(client)) == ([], ([FRIDAYS, REDIS], []))


async def test_another_workspaces_block_is_refused_until_it_is_adopted(file, host):
    other, before = host.client("other"), file.text
    with pytest.raises(MemhostError, match="pass -w acme, or --adopt"):
        await file.sync(other)
    assert file.text == before
    await file.settle(other, adopt=True)
    assert sorted(file.items) == (await texts(other))[0] == [FRIDAYS, REDIS]


async def test_an_empty_or_different_store_loses_no_line(file, client):
    before = file.text
    await client.delete_workspace()
    assert actions((await file.settle()).left) == [("unknown", FRIDAYS), ("unknown", REDIS)]
    assert (file.text, await revisions(client)) == (before, {})
    await client.write(*RULE, TABS)  # the same name and revision
    await file.settle()
    assert sorted(file.items) == [TABS, FRIDAYS, REDIS]
    await file.settle(adopt=True)
    assert await texts(client) == ([TABS, FRIDAYS, REDIS], [])


async def test_a_reader_gets_the_news_and_leaves_its_edits_for_a_writer(file, host, client):
    file.edit("Fridays", "Mondays")
    file.delete(REDIS)
    file.add(TABS)
    await client.write("pattern", "locks", "Take locks in order.")
    report = await file.settle(host.client("acme", permissions=["read"]))
    assert [(one.action, one.reason[:17]) for one in report.left] == [
        ("refused", "permission_denied")
    ] * 3
    assert file.items == [MONDAYS, TABS, "Take locks in order."]
    assert [one.action for one in (await file.settle()).memory] == ["changed", "added", "deleted"]


async def test_a_gateway_without_an_inbox_is_refused(file, client):
    class Older:
        async def send(self, operation, request):
            return (await client.describe()).model_copy(update={"capabilities": ["memory.list"]})

    with pytest.raises(MemhostError, match=r"unsupported_operation: .* has an inbox"):
        await file.sync(WorkspaceClient("acme", Older()))


async def test_a_typed_secret_reaches_no_record_slug_or_report_and_leaves_the_file(file, client):
    secret = "ghp" + "_" + "aB3dE6gH9" * 4
    file.add(f"{secret} is the bot's token.")
    typed, checked = file.text, await file.sync(check=True)
    report = await file.settle()
    assert "redacted" in report.warnings[0]
    everything = f"{checked} {report} {await client.export_records()} {file.text}"
    assert secret[4:13].lower() not in everything.lower()
    file.text = typed
    assert (await file.settle()).memory == []


async def test_a_formatters_layout_is_left_alone(file, client):
    await client.write("pattern", "care", "Be *very* careful.")
    await file.settle()
    file.text = file.text.replace("\n\n- ", "\n* ").replace("*very* ", "_very_\n  ")
    formatted = file.text
    assert not (await file.settle()).differs
    assert file.text == formatted


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_the_rest_of_the_file_its_mode_and_links_are_untouched(file, client, newline):
    before, after = f"\ufeff# Shop \t{newline}{newline}\x0c\u2028\n", "\r\n\n  the end"
    file.text = before + file.text.replace("\n", newline) + after
    file.path.chmod(0o640)
    link = file.path.with_name("CLAUDE.md")
    link.symlink_to("AGENTS.md")
    await client.write(*RULE, MONDAYS)
    await sync_file(client, REDACTOR, link)
    block = file.text.removeprefix(before).removesuffix(after)
    assert (block[:4], block[-3 - len(newline) :]) == ("<!--", f"-->{newline}")
    assert block.count("\n") == block.count(newline)
    assert file.items == [MONDAYS, REDIS]
    assert (link.is_symlink(), file.path.stat().st_mode & 0o777) == (True, 0o640)


class Interrupting:
    """A transport that lets something else happen just before the first write."""

    def __init__(self, client, happen):
        self._transport, self._waiting = client._transport, [happen]

    async def send(self, operation, request):
        if operation.writes and self._waiting:
            await self._waiting.pop()()
        return await self._transport.send(operation, request)


@pytest.mark.parametrize("deleting", [False, True])
async def test_a_record_that_changes_during_a_sync_is_not_overwritten(file, client, deleting):
    file.edit(file.line(FRIDAYS), "" if deleting else file.line(FRIDAYS).replace("Fri", "Mon"))
    racing = WorkspaceClient("acme", Interrupting(client, lambda: client.write(*RULE, SUNDAYS)))
    assert (await file.sync(racing)).left[0].reason.startswith("revision_conflict")
    await file.settle()
    assert await texts(client) == ([SUNDAYS, REDIS], [] if deleting else [MONDAYS])


async def test_a_file_that_is_saved_during_a_sync_is_not_overwritten(file, client):
    async def save():
        file.add(TABS)

    file.edit("Fridays", "Mondays")
    with pytest.raises(MemhostError, match="the file changed during the sync"):
        await file.sync(WorkspaceClient("acme", Interrupting(client, save)))
    assert actions((await file.settle()).memory) == [("added", TABS)]
    assert list(file.path.parent.glob(".memhost-*")) == []


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("synced", [False, True])
async def test_git_merges_changes_to_neighbouring_lines(client, tmp_path, synced):
    for number in range(8):
        await client.write("request", f"rule-{number}", f"Follow rule {number}.")
    base, ours, theirs = (Checkout(tmp_path / name, client) for name in ("base", "ours", "theirs"))
    await base.sync()
    ours.text = theirs.text = base.text
    ours.edit("rule 1.", "rule one.")
    ours.add(REDIS, "Decisions")
    theirs.edit("rule 2.", "rule two.")
    theirs.delete("Follow rule 5.")
    for file in (ours, theirs) * synced:
        await file.sync()
    merge = ["git", "merge-file", ours.path, base.path, theirs.path]
    subprocess.run(merge, check=True)  # noqa: ASYNC221
    assert (await ours.settle()).differs is not synced
    rules = [f"Follow rule {name}." for name in (0, "one", "two", 3, 4, 6, 7)]
    assert (ours.items, await texts(client)) == ([*rules, REDIS], (sorted(ours.items), []))
