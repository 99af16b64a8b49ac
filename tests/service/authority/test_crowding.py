"""However much one source says, the others' rules are still in a context."""

from random import Random

import pytest

from tests.builders import learn
from tests.service.authority.people import NEVER, turn


def rules(number, start=0, opening="Always feed"):
    def word(seed):
        pick = Random(seed).choice
        return "".join(pick("bdfgklmnprstvz") + pick("aeiou") for _ in range(4))

    return [f"{opening} {word(n)} with {word(n + 9000)}." for n in range(start, start + number)]


FLOODS = {
    "one turn of the same person": lambda: [turn("ann", " ".join(rules(110)))],
    "one person's many turns": lambda: [turn("bob", rule) for rule in rules(110)],
    "one Runtime's invented authors": lambda: [
        turn(f"bob{n}", rule, runtime_id="guest") for n, rule in enumerate(rules(110))
    ],
}


@pytest.mark.parametrize("flood", FLOODS)
async def test_an_earlier_rule_outlasts_a_flood(client, flood):
    await learn(client, turn("ann", NEVER))
    await client.push_batch(FLOODS[flood]())
    await client.run_pipeline()
    assert (await client.status()).records["request"] > 100
    for query in ("", "start work", "What do we feed?"):
        assert NEVER in (await client.context(query, token_budget=400)).text


async def test_a_written_rule_outlasts_another_authors_writes(client, host, clock):
    await host.client("acme", author="ann").write("request", "fridays", NEVER)
    clock.advance(1)
    for number, rule in enumerate(rules(30)):
        await host.client("acme", author="bob").write("request", f"r{number}", rule)
        clock.advance(1)
    assert NEVER in (await client.context("start work", token_budget=300)).text


async def test_what_is_pinned_comes_first_in_every_context(client, clock):
    await client.write("decision", "db", "---\npinned: true\n---\nBilling runs on Postgres.\n")
    await client.write("request", "fridays", f"---\npinned: true\n---\n{NEVER}\n")
    for number, rule in enumerate(rules(110)):
        clock.advance(1)
        await client.write("request", f"r{number}", rule)
    text = (await client.context("What do we feed?", token_budget=300)).text
    assert NEVER in text
    assert "Billing runs on Postgres." in text


async def test_pins_give_nobody_more_than_their_share(client, host, clock):
    await learn(client, turn("ann", NEVER))
    for number, rule in enumerate(rules(30)):
        clock.advance(1)
        await host.client("acme", author="bob").write(
            "request", f"r{number}", f"---\npinned: true\n---\n{rule}"
        )
    assert NEVER in (await client.context("start work", token_budget=300)).text
