import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhost.redaction.redactor import Redactor
from memhost.service.ingest.admission import Admitted, admit
from memhost.text.echo import EchoFilter
from memhost.text.observation_builder import ObservationBuilder
from memhost.types.grants import Grant
from memhost.types.settings import Limits
from tests.builders import made_up_key, observation

REDACTOR = Redactor()
GRANT = Grant(workspace_id="acme", permissions=frozenset(), runtime_id="local")


@pytest.fixture
def recorder():
    return ObservationBuilder(Limits(), REDACTOR, EchoFilter())


def test_a_huge_log_keeps_its_head_and_the_error_at_its_end(recorder):
    recorder.tool("make", result="Building " + "compiling x; " * 2_300_000 + "error: no space")
    result = recorder.observation(**observation()).tools[0].result
    assert result.startswith("Building compiling")
    assert result.endswith("error: no space")
    assert "characters cut" in result
    assert len(result) <= 2000


def test_a_crowded_turn_keeps_its_ends_the_users_words_and_the_failures(recorder):
    for number in range(200):
        (recorder.user if number == 100 else recorder.assistant)(f"said {number}")
        recorder.tool("run", call=str(number), ok=number != 100)
    report = recorder.observation(**observation())
    assert (len(report.excerpts), len(report.tools), report.omitted) == (32, 64, 304)
    assert {"said 0", "said 100", "said 199"} <= {excerpt.text for excerpt in report.excerpts}
    assert {"0", "100", "199"} <= {tool.call for tool in report.tools}


def test_cutting_to_fit_comes_after_redaction_too(recorder):
    for _ in range(64):
        recorder.tool("env", result="語 " * 100 + f"{made_up_key()} " * 15 + "語 " * 300)
    assert "Zq7" not in recorder.observation(**observation()).content()


@given(
    st.lists(
        st.tuples(st.text(min_size=1, max_size=4), st.integers(1, 9000), st.integers(1, 40)),
        min_size=1,
        max_size=3,
    )
)
def test_whatever_is_recorded_the_backend_admits(batches):
    recorder = ObservationBuilder(Limits(), REDACTOR, EchoFilter())
    for text, length, times in batches:
        for _ in range(times):
            recorder.user((text * length)[:length], author=text)
            recorder.tool(text, text * (length // 8), text * (length // 4))
    assert isinstance(
        admit(GRANT, recorder.observation(**observation()), Limits(), REDACTOR), Admitted
    )
