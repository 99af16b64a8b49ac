"""Reads Anthropic's content blocks, which Claude Code's lines also contain."""

from typing import Any, Literal

from memhost.interop.transcripts.steps import Position, Transcript, text_of


def read_blocks(
    transcript: Transcript,
    position: Position,
    role: Literal["user", "assistant"],
    content: Any,
    author: str | None = None,
) -> None:
    """Add a message's blocks to the transcript. Skip thinking, images and unknown blocks."""
    for block in content if isinstance(content, list) else [content]:
        match block:
            case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
                transcript.add_message(position, role, text, author)
            case {"type": "tool_use", "name": str(name)}:
                transcript.add_call(block.get("id"), name, block.get("input"))
            case {"type": "tool_result"}:
                output = text_of(block.get("content"))
                transcript.add_result(
                    position, block.get("tool_use_id"), output, not block.get("is_error")
                )
