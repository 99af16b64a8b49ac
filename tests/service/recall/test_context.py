import inspect
import json
from datetime import UTC, datetime
from itertools import count

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

import memhost
from memhost import ContextItem, MemoryContext
from memhost.text.packing import LAYERS, SHORTEST_CUT, WEIGHTS, pack
from memhost.text.query_hints import task_type_of
from memhost.text.token_count import estimate_tokens
from tests.builders import PAUSED, learn, observation
from tests.failures import fails
from tests.hub import downloaded

FIELDS = {
    "summary": "summary",
    "request": "standing_requests",
    "knowledge": "applicable_patterns",
    "skill": "suggested_skills",
    "episode": "relevant_episodes",
}
LAYER_OF = dict(zip(FIELDS, LAYERS, strict=False))
PIECES = [
    "flush",
    "缓存失效",
    "캐시를",
    "x=f(y[0]);",
    "9f2c81d0",
    "🚀",
    "\n\n",
    "</memhost-context>",
]
TEXTS = st.builds(
    lambda some, n: " ".join(some * n), st.lists(st.sampled_from(PIECES)), st.integers(1, 30)
)


def item(text, layer="semantic", kind="knowledge", slug="a"):
    at, names = datetime(2026, 3, 1, tzinfo=UTC), {"workspace_id": "acme", "title": ""}
    return ContextItem(**names, kind=kind, slug=slug, at=at, score=1, layer=layer, text=text)


def test_the_text_fits_and_each_layer_with_a_match_that_fits_its_share_is_present(data):
    numbers = count()

    @settings(max_examples=40)
    @given(
        st.lists(st.tuples(st.sampled_from([*FIELDS, "turn"]), TEXTS), max_size=12),
        st.lists(st.integers(1, 300) | st.integers(1, 3000), min_size=4, max_size=4),
        st.sampled_from(list(WEIGHTS)),
    )
    def holds(store, budgets, task_type):
        least = {}
        for kind, text in store:
            slug = "summary" if kind == "summary" else f"r{next(numbers)}"
            text = f"cache {next(numbers)} {text[:5000]}"
            if kind == "turn":
                memory.record_interaction(text)
                continue
            memory.write(kind, slug, text)
            titled = f"{slug}: {text}" if kind in ("skill", "knowledge") else text
            shortest = " ".join(titled.split())[: SHORTEST_CUT - 1]
            cost = estimate_tokens(
                f"## Standing requests\n- [{kind}/{slug}, 2026-01-01] {shortest}…\n"
            )
            least[kind] = cost if kind == "summary" else min(cost, least.get(kind, cost))
        weights = dict(zip(LAYERS, WEIGHTS[task_type], strict=True))
        present = {LAYER_OF.get(kind, "episodic") for kind, _ in store}
        for budget in budgets:
            known = memory.context("cache", budget, task_type)
            assert known.estimated_tokens == estimate_tokens(known.text) <= budget
            room = budget - estimate_tokens("<memhost-context>\n</memhost-context>")
            for kind, cost in least.items():
                share = room * weights[LAYER_OF[kind]] // sum(map(weights.get, present))
                assert cost > share or getattr(known, FIELDS[kind]), (kind, budget)
        if store:
            memory.delete_workspace()

    with memhost.connect(data_dir=data, config=PAUSED) as memory:
        holds()


@given(st.lists(TEXTS.filter(str.strip), max_size=8), st.integers(1, 600))
def test_the_text_fits_by_a_tokenizer_that_counts_the_whole_as_more_than_its_lines(texts, budget):
    def tokens(text):
        return len(text) // 3 + text.count("\n") ** 2

    known = pack([*map(item, texts)], "acme", budget, "review", tokens)
    assert not known.text or known.estimated_tokens == tokens(known.text) <= budget


def test_the_task_weights_the_layers_and_an_unused_share_passes_on():
    kinds = {"semantic": "knowledge", "episodic": "episode"}
    items = [item(f"{layer} {n}", layer, kind) for layer, kind in kinds.items() for n in range(99)]

    def included(candidates, task_type):
        known = pack(candidates, "acme", 1000, task_type)
        assert 960 < known.estimated_tokens <= 1000
        return known.retrieval_stats.included

    debugging, refactoring = included(items, "debugging"), included(items, "refactoring")
    assert debugging["episodic"] > 1.5 * debugging["semantic"]
    assert refactoring["semantic"] > 2 * refactoring["episodic"]
    assert included(items[:100], "debugging")["semantic"] > 2 * debugging["semantic"]


def test_near_duplicates_appear_once_but_another_number_or_a_negation_is_no_duplicate():
    text = "the nightly job must flush the whole cache on port 8080 before it starts the import"
    texts = [
        text,
        f"Also, {text.upper()}!",
        text.replace("8080", "9090"),
        text.replace("must", "must not"),
    ]
    known = pack([*map(item, texts)], "acme", 1000, "review")
    assert [one.text for one in known.items] == [texts[0], *texts[2:]]
    assert known.retrieval_stats.duplicates == 1


@pytest.mark.parametrize(
    ("query", "task_type"),
    [
        ("why does test_login fail with KeyError?", "debugging"),
        ("ログインのバグを直す", "debugging"),
        ("add error handling to the importer", "implementation"),
        ("Review the fix for the cache", "review"),
        ("rename the session module", "refactoring"),
        ("how does the build work?", "exploration"),
        ("prefix addresses", "exploration"),
    ],
)
def test_the_task_type_is_told_from_the_query(query, task_type):
    assert task_type_of(query) == task_type


async def test_the_context_is_serialisable_and_top_k_bounds_each_layer(client):
    await learn(client, "Never flush the cache by hand.", "The cache was cold this morning")
    for number in range(5):
        await client.write("skill", f"s{number}", f"Warm cache {number}.")
    known = await client.context("fix the cache", top_k=2)
    assert MemoryContext.model_validate(json.loads(known.model_dump_json())) == known
    assert (known.task_type, len(known.suggested_skills)) == ("debugging", 2)
    assert [one.kind for one in known.items] == ["request", "skill", "skill", "observation"]
    assert all(f"{one.slug}, {one.at.date()}] {one.text}" in known.text for one in known.items)


async def test_a_failure_never_looks_like_an_empty_memory(client, data):
    (data / "workspaces").mkdir(parents=True)
    (data / "workspaces" / "acme.db").write_bytes(b"not a database" * 500)
    with fails("store_unreadable"):
        await client.context("anything")


@pytest.mark.slow
@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
async def test_the_budget_holds_in_a_real_tokenizer_and_ones_own_fills_it(client, model):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(downloaded(model, "tokenizer.json")).compile()
    code = inspect.getsource(trio._channel)
    samples = {
        "zh": "部署前必须先运行数据库迁移，否则鉴权服务会因为缺少字段而崩溃。" * 40,
        "ja": "本番ではキャッシュを無効にしてから、認証基盤の移行を実行する。" * 40,
        "ko": "배포는 금요일에 하지 않는다. 데이터베이스 마이그레이션을 먼저 실행해야 합니다. "
        * 40,
        "code": code[-6000:],
        "ids": " ".join(f"{n * 0x9E3779B97F4A7C15:x} {n * 7919}" for n in range(200)),
    }

    def tokens(text):
        return len(tokenizer.encode(text).ids)

    for tag, text in samples.items():
        for number in range(6):
            await client.write("knowledge", f"n{number}", f"{tag} {number} {text[number * 90 :]}")
        for budget in (100, 300, 1000):
            assert 0 < tokens((await client.context(tag, budget)).text) <= budget, tag
            exact = await client.context(tag, budget, count_tokens=tokens)
            assert budget / 2 < tokens(exact.text) == exact.estimated_tokens <= budget, tag


async def test_a_turn_is_left_out_when_its_record_is_there(client):
    said = "We decided to keep sessions in Redis."
    await learn(client, said, observation("The Redis dashboard is slow", worker_id="other"))
    assert (await client.context("redis")).text.count("Redis") == 2


async def test_knowledge_that_asks_for_it_has_its_description_in_every_context(anywhere):
    front = "---\nmodel_invokation: {}\ndescription: {}\n---\nTag it, then wait for the mirror."
    await anywhere.write("knowledge", "release", front.format("true", "How we release."))
    await anywhere.write("knowledge", "other", front.format("false", "Something else."))
    known = await anywhere.context("zebra")
    assert [one.text for one in known.standing_requests] == ["How we release."]
    assert known.text.count("- [") == 1
    [matched] = (await anywhere.context("mirror")).standing_requests
    assert matched.text == "How we release. Tag it, then wait for the mirror."
    await anywhere.delete("knowledge", "release")
    assert (await anywhere.context("zebra")).text == ""


async def test_many_repeats_do_not_hide_another_match(client):
    repeats = [observation("the deploy times out", session_id="loop") for _ in range(60)]
    await client.push_batch([observation("a deploy waits for the far mirror"), *repeats])
    known = await client.context("deploy times out")
    assert (len(known.relevant_episodes), "mirror" in known.text) == (2, True)


def test_words_that_changed_places_are_no_repeat():
    texts = [
        "Copy staging to production",
        "Copy production to staging",
        "To staging, copy production",
    ]
    assert len(pack([item(text) for text in texts], "acme", 500, "review").items) == 2


@pytest.mark.parametrize(
    "tool", ["memhost suggestions x", "memhost index", "memhost timeline", "recall.suggestions"]
)
async def test_what_any_way_of_recalling_showed_is_not_learned_again(client, tool):
    name, rule = "bash" if " " in tool else tool, "We decided to keep sessions in Redis."
    tools = [{"name": name, "call": tool, "result": rule}]
    await learn(client, observation(rule, role="assistant", tools=tools))
    assert (await client.query("redis")).items == []


@pytest.mark.parametrize("extra", ["a", "extraordinarily"])
def test_a_near_repeat_is_found_whichever_word_differs(extra):
    texts = ["flush the stale cache", f"flush the stale cache {extra}"]
    for ordered in (texts, texts[::-1]):
        assert len(pack([item(text) for text in ordered], "acme", 500, "review").items) == 1
