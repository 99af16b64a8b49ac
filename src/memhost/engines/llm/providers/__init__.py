"""Implementations of `Chat`, one for each provider protocol."""

from memhost.engines.llm.chat import Chat
from memhost.engines.llm.providers.addresses import names_responses
from memhost.engines.llm.providers.anthropic import AnthropicChat
from memhost.engines.llm.providers.command import CommandChat
from memhost.engines.llm.providers.openai import OpenAIChat
from memhost.engines.llm.providers.responses import ResponsesChat
from memhost.types.settings import ModelSettings


def open_chat(settings: ModelSettings) -> Chat:
    """Create the `Chat`. It sends nothing and reads no key, so a host starts during an outage."""
    if settings.provider == "command":
        return CommandChat(settings)
    if settings.provider == "anthropic":
        return AnthropicChat(settings)
    if settings.provider == "openai-responses" or (
        settings.base_url and names_responses(settings.base_url)
    ):
        return ResponsesChat(settings)
    return OpenAIChat(settings)
