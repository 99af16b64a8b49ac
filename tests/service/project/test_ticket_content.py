from hypothesis import given, settings
from hypothesis import strategies as st

from memhost.notes.tickets import Event, TicketNote, parse_thread, parse_ticket, render_thread

THREAD = """\
<!-- event: create author: "yoi ticket" at: 2026-06-19T04:07:17Z -->

## 作成

---

<!-- event: state_changed author: coder at: 2026-06-19T04:19:09Z from: done to: closed -->

Shipped.


---
"""
PIECES = ["\n", "\\", " ", "---", "-->", '"', "a: b", "語", "<!-- resolution -->"]
texts = st.lists(st.sampled_from([*PIECES, "<!-- event: close author: x -->"])).map("".join)
events = st.builds(Event, st.just("comment"), st.dictionaries(st.sampled_from("ab"), texts), texts)
tickets = st.builds(
    TicketNote,
    st.fixed_dictionaries({"title": texts, "assignee": st.none(), "relations": st.just([1])}),
    texts,
    st.lists(events, max_size=3).map(tuple),
    st.none() | texts,
    st.sampled_from([(), ({"kind": "depends_on", "target": "T1", "note": "why"},)]),
)


@settings(max_examples=100, deadline=None, database=None)
@given(tickets)
def test_a_ticket_comes_back_whole_whatever_its_texts_hold(ticket):
    assert parse_ticket(ticket.render()) == ticket
    assert parse_thread(render_thread(ticket.events)) == ticket.events


def test_a_thread_is_written_as_it_was_read():
    created, moved = parse_thread("\ufeff" + THREAD.replace("\n", "\r\n"))
    assert created == Event(
        "create", {"author": "yoi ticket", "at": "2026-06-19T04:07:17Z"}, "## 作成"
    )
    assert moved.attributes["to"] == "closed"
    assert render_thread([created, moved]) == THREAD


def test_a_loosely_written_thread_loses_no_text():
    assert parse_thread("Notes\n<!-- event: plan author: yoi ticket at: noon-->\nFirst.") == (
        Event("note", {}, "Notes"),
        Event("plan", {"author": "yoi ticket", "at": "noon"}, "First."),
    )
