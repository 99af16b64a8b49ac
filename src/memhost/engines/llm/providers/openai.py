"""Call an OpenAI-compatible server on chat completions, or on Responses if the model needs it."""

from memhost.engines.llm.chat import Completion, OutageError, Prompt
from memhost.engines.llm.providers import errors
from memhost.engines.llm.providers.chat_completions import CompletionsChat
from memhost.engines.llm.providers.responses import ResponsesChat
from memhost.types.settings import ModelSettings


class OpenAIChat:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._completions = CompletionsChat(settings)
        self._responses: ResponsesChat | None = None
        self._switched = False

    async def aclose(self) -> None:
        await self._completions.aclose()
        if self._responses:
            await self._responses.aclose()

    async def complete(self, prompt: Prompt) -> Completion:
        if not self._switched:
            try:
                return await self._completions.complete(prompt)
            except errors.NeedsResponsesError:
                pass
        self._responses = self._responses or ResponsesChat(self._settings)
        try:
            completion = await self._responses.complete(prompt)
        except errors.NoRouteError:
            raise OutageError(
                "the model asks for the Responses API, which its server lacks; change `base_url`, "
                'or set `extra_body = { reasoning_effort = "none" }`'
            ) from None
        except errors.DeniedError:
            if self._switched:  # the key has worked on this API before
                raise
            raise errors.responses_denied() from None
        self._switched = True  # only now, since chat completions may still serve extraction
        return completion
