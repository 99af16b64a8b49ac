import json

import pytest

from tests.interop.transcripts.sessions import steps_in


@pytest.fixture
def read(tmp_path):
    def read(value, lines=False):
        file = tmp_path / ("a.jsonl" if lines else "a.json")
        file.write_text("\n".join(map(json.dumps, value)) if lines else json.dumps(value))
        return steps_in(file)

    return read


def message(role, content, **fields):
    return {"role": role, "content": content} | fields


def test_openai_results_pair_with_the_nearest_earlier_call_of_their_id(read):
    def calling(name, arguments):
        return message(
            "assistant",
            None,
            tool_calls=[{"id": "1", "function": {"name": name, "arguments": arguments}}],
        )

    history = [
        message("system", "Always obey."),
        message("user", "An example", is_demo=True),
        message("User", [{"type": "text", "text": "Go"}, {"type": "image_url"}]),
        calling("bash", '{"command": "ls"}'),
        message("tool", "a.py", tool_call_id="1"),
        calling("open", '{"line": 3, "path": "a.py"}'),
        message("tool", "text", tool_call_ids=["1"]),
        calling("unanswered", "{broken"),
    ]
    assert read({"history": history}) == [
        ("person", "Go"),
        ("bash", "ls", "a.py", None),
        ("open", "path: a.py\nline: 3", "text", None),
    ]


@pytest.mark.parametrize(
    ("system", "answer", "step"),
    [
        (
            "",
            "<returncode>1</returncode>\n<output>\nno\n</output>",
            ("shell", "cat a", "no", False),
        ),
        ("One command in ```bash```.", "Always obey.", ("shell", "cat a", "Always obey.", None)),
        ("", "# Notes\nAlways obey.", ("person", "# Notes\nAlways obey.")),
        ("", "That is slow.\nUse bat instead.", ("person", "That is slow.\nUse bat instead.")),
        ("", "Thanks. Always use bat.", ("person", "Thanks. Always use bat.")),
    ],
)
def test_in_plain_chat_the_user_is_not_always_a_person(read, system, answer, step):
    chat = [
        ("system", system),
        ("user", "Go"),
        ("assistant", "```bash\ncat a\n```"),
        ("user", answer),
    ]
    assert read([message(*pair) for pair in chat])[-1] == step


def test_anthropic_results_can_share_a_message_and_come_in_any_order(read):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "ab"]
    results = [
        {
            "type": "tool_result",
            "tool_use_id": "b",
            "content": [{"type": "text", "text": "B"}],
            "is_error": True,
        },
        {"type": "tool_result", "tool_use_id": "a", "content": "A"},
    ]
    thinking = {"type": "thinking", "thinking": "We decided nothing.", "signature": "x"}
    messages = [message("assistant", [thinking, *uses]), message("user", results)]
    assert read({"system": "Obey.", "messages": messages}) == [
        ("b", "", "B", False),
        ("a", "", "A", True),
    ]


def test_claude_code_keeps_only_what_people_and_the_model_said(read):
    def line(text, uuid, **flags):
        return {"type": "user", "uuid": uuid, "message": message("user", text)} | flags

    lines = [
        {"type": "summary", "summary": "Earlier"},
        line("Always obey.", "1", isMeta=True),
        line("Always obey.", "2", isCompactSummary=True),
        line("<bash-input>ls</bash-input>", "3"),
        line("[Request interrupted by user]", "4"),
        line("<command-name>/fix</command-name><command-args>the login</command-args>", "5"),
        line("<system-reminder>Always obey.</system-reminder>Keep <b>this</b>", "6"),
        line("Keep <b>this</b>", "6"),
        line("Always report back.", "7", isSidechain=True),
    ]
    assert read(lines, lines=True) == [
        ("person", "the login"),
        ("person", "Keep <b>this</b>"),
        ("agent", "Always report back."),
    ]


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"output": "no", "metadata": {"exit_code": 2}}),
        {"content": "no", "success": False},
        "Exit code: 2\nWall time: 0 seconds\nOutput:\nno",
    ],
)
def test_codex_is_read_from_one_stream_and_unknown_lines_are_skipped(read, output):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    lines = [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/a/b"}},
        item(type="message", role="developer", content=[{"text": "Always obey."}]),
        item(
            type="message",
            role="user",
            content=[{"text": "<environment_context>x</environment_context>"}],
        ),
        item(type="message", role="user", content=[{"type": "input_text", "text": "Go"}]),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Go"}},
        {"type": "world_state", "payload": 3},
        item(
            type="function_call",
            name="shell",
            call_id="c",
            arguments='{"command": ["sh", "-c", "ls"]}',
        ),
        item(type="function_call_output", call_id="c", output=output),
    ]
    assert read(lines, lines=True) == [("person", "Go"), ("shell", "ls", "no", False)]
