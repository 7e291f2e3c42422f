"""A model behind an OpenAI-compatible chat completions API."""

import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import httpx

from efface.core.errors import MachineError, SettingsError
from efface.core.requests import Conversation, Message
from efface.core.settings.popularity import HelperSettings
from efface.popularity.http import Refused, post

PARALLEL_CALLS = 4
# Room for a reasoning model to think before it writes.
MAX_TOKENS = 2048
# Servers disagree on these, and reject what they lack. The first set that is accepted is kept.
OPTIONS: tuple[dict[str, Any], ...] = (
    {"temperature": 0, "max_tokens": MAX_TOKENS},
    {"max_completion_tokens": MAX_TOKENS},
)
LOG_PROBS = {**OPTIONS[0], "logprobs": True, "top_logprobs": 20}


class Endpoint:
    def __init__(self, url: str, settings: HelperSettings, *, thinking: bool = False) -> None:
        """With `thinking`, a reply includes what the model thought aloud, which its user can read too."""
        self.thinking = thinking
        self.url = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.model = settings.model
        self.headers = {}
        if settings.api_key_variable:
            key = os.environ.get(settings.api_key_variable, "").strip()
            if not key or not key.isascii():
                raise SettingsError(f"Set {settings.api_key_variable} to the key of the endpoint.")
            self.headers["Authorization"] = f"Bearer {key}"

    def replies(self, prompts: Sequence[str]) -> list[str]:
        return [text for text, _ in self._complete_all(prompts, OPTIONS)]

    def chat(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        options = {"temperature": 0, "max_tokens": max_tokens}, {"max_completion_tokens": max_tokens}
        return [text for text, _ in self._complete_all(conversations, options)]

    def models(self) -> list[str]:
        """The names that the server offers; none if it does not say."""
        try:
            with self._client() as client:
                listed = client.get(self.url.removesuffix("chat/completions") + "models").json()
            return [str(each["id"]) for each in listed["data"]]
        except httpx.HTTPError, ValueError, LookupError, TypeError:
            return []

    def _client(self) -> httpx.Client:
        # Prompts name people, so those for this machine must not go by way of the user's proxy.
        local = re.match(r"https?://(localhost|127\.0\.0\.1|\[::1])[:/]", self.url)
        return httpx.Client(headers=self.headers, timeout=120, trust_env=not local)

    def choose(self, prompts: Sequence[str], choices: Sequence[str]) -> list[dict[str, float]]:
        """From the token's alternatives if the server gives them, else 1 for the choice that was written."""
        return [
            _probabilities(text, tokens, choices)
            for text, tokens in self._complete_all(prompts, (LOG_PROBS, *OPTIONS))
        ]

    def _complete_all(
        self, prompts: Sequence[str | Conversation], options: Sequence[dict[str, Any]]
    ) -> list[tuple[str, list[Any]]]:
        if not prompts:
            return []
        with self._client() as client:
            for option in options:
                try:
                    first = self._complete(client, prompts[0], option)
                    break
                except Refused as error:
                    if error.status not in (400, 422) or option is options[-1]:
                        raise
            with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
                return [first, *pool.map(lambda prompt: self._complete(client, prompt, option), prompts[1:])]

    def _complete(
        self, client: httpx.Client, prompt: str | Conversation, option: dict[str, Any]
    ) -> tuple[str, list[Any]]:
        messages = (Message("user", prompt),) if isinstance(prompt, str) else prompt
        body = {"model": self.model, "messages": list(map(asdict, messages)), **option}
        reply = post(client, self.url, json=body)
        try:
            choice = reply["choices"][0]
            text = str(choice["message"]["content"] or "")
            if self.thinking:
                thoughts = choice["message"].get("reasoning_content") or choice["message"].get("reasoning")
                text = f"<think>{thoughts}</think>{text}" if thoughts else text
            else:
                text = text.rpartition("</think>")[2].strip()
            return text, (choice.get("logprobs") or {}).get("content") or []
        except LookupError, TypeError:
            raise MachineError("The service did not answer with a chat completion.") from None


def _probabilities(text: str, tokens: Sequence[Any], choices: Sequence[str]) -> dict[str, float]:
    # "7", "**7**" and "Rating: 7/9" are ratings. "10" and "from 1 to 9" are not.
    written = [word for word in re.findall(r"\w+", re.sub(r"(/|out of)\s*\d+", "", text)) if word in choices]
    if len(written) != 1:
        return {}
    # Thinking comes before the reply, so its token is the last one of its kind.
    token: Any = next((token for token in reversed(tokens) if token["token"].strip() == written[0]), {})
    found: dict[str, float] = {}
    for other in token.get("top_logprobs") or ():
        if (choice := other["token"].strip()) in choices:
            found[choice] = found.get(choice, 0) + math.exp(other["logprob"])
    return found if written[0] in found else {written[0]: 1.0}
