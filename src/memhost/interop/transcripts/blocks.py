"""Anthropic's content blocks, which Claude Code's lines wrap too."""

from typing import Any, Literal

from memhost.interop.transcripts.steps import Position, Transcript, text_of


def read_blocks(
    transcript: Transcript,
    place: Position,
    role: Literal["user", "assistant"],
    content: Any,
    author: str | None = None,
) -> None:
    """Thinking, images and unknown blocks are passed over."""
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
                transcript.say(place, role, text, author)
            case {"type": "tool_use", "name": str(name)}:
                transcript.call(block.get("id"), name, block.get("input"))
            case {"type": "tool_result"}:
                output = text_of(block.get("content"))
                transcript.result(
                    place, block.get("tool_use_id"), output, not block.get("is_error")
                )
