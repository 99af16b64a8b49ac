"""Text in decomposed Unicode is learned as composed text is."""

from unicodedata import normalize

import pytest

from memhost.engines.rules.language import find_statements
from memhost.engines.rules.remarks import scored_sentences
from memhost.text.folding import ComposedText
from tests.builders import body, learn, observation, records

RULES = [
    "デプロイの前に必ずバックアップを取ってください。",
    "Never deploy the café service from Zürich.",
    "Always label the 한국어 build with Việt Nam.",
]


@pytest.mark.parametrize("rule", RULES)
async def test_a_decomposed_rule_is_learned_and_merged_with_the_composed_one(host, rule):
    client, decomposed = host.client("acme"), normalize("NFD", rule)
    await learn(client, normalize("NFD", "Voilà.\n\n") + decomposed)
    [record] = await records(client, "request")
    assert (body(record), record.sources[0].quote) == (rule, decomposed)
    await learn(client, observation(rule, session_id="other"))
    [record] = await records(client, "request")
    assert len(record.sources) == 2


@pytest.mark.parametrize("rule", RULES)
def test_a_decomposed_sentence_scores_the_same_and_is_quoted_as_typed(rule):
    decomposed = normalize("NFD", rule)
    [(_, score)] = scored_sentences(rule)
    assert scored_sentences(decomposed) == [(decomposed, score)]
    assert [one.quote for one in find_statements(decomposed, "user")] == [decomposed]


def test_offsets_survive_characters_that_grow_or_change_when_composed():
    message = ComposedText("\u095b \u212b a\u0323\u0302 \u0f73 end e\u0301")
    assert message.original("end é") == "end e\u0301"
    assert message.original("ậ") == "a\u0323\u0302"
