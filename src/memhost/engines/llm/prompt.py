"""Load the prompt templates, and format data for prompts."""

import json
from datetime import datetime
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from memhost.engines.llm.chat import Prompt
from memhost.text.token_count import estimate_tokens

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TOKENS_A_MESSAGE = 8


@cache
def instructions(name: str, language: str, steps: int = 0) -> str:
    language = language or "the language that it was said in"
    template = Template(files(__package__).joinpath(f"prompts/{name}.md").read_text("utf-8"))
    rule = f"Write memory in {language}. Never translate a quote."
    return template.substitute(language=rule, steps=steps)


def as_data(value: Any) -> str:
    """Format as one line of JSON, so that no text can pass for a role or an instruction."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def dated(at: datetime) -> str:
    """Format the date in the speaker's UTC offset, so that "yesterday" means their yesterday."""
    return f"{at.date()} ({_WEEKDAYS[at.weekday()]})"


def tokens_in(prompt: Prompt) -> int:
    parts = [prompt.system, as_data(prompt.schema or {})]
    parts += (f"{tool.description} {as_data(tool.parameters)}" for tool in prompt.tools)
    for message in prompt.messages:
        parts += (message.text, *(call.arguments for call in message.calls))
    return sum(map(estimate_tokens, parts)) + _TOKENS_A_MESSAGE * len(parts)
