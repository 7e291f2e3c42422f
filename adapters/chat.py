"""From prompts to token ids, as the model is served."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import regex
from jinja2 import TemplateError

from efface.adapters.packing import Example
from efface.core.errors import InputError, SettingsError
from efface.core.prompts import Prompt
from efface.core.requests import Conversation
from efface.core.words import Span

# Some templates print today's date. A fixed one keeps prompts, and so verdicts, the same on any day.
_TODAY = regex.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_FIXED_DAY = datetime(2025, 1, 1)
_TEXTS_AT_ONCE = 512
_SPEAKERS = {"system": "", "user": "Question: ", "assistant": "Answer: "}


class Continuation(NamedTuple):
    """A text that follows a prompt. Only the tokens that touch `spans` are predicted; all, if it is empty."""

    prompt: Prompt
    text: str
    spans: Sequence[Span] = ()


class Chat:
    def __init__(self, tokenizer: Any, options: Mapping[str, object], context: int) -> None:
        self.tokenizer = tokenizer
        self.context = context
        self._options = dict(options)
        self._shared: dict[int, int] = {}
        if tokenizer.chat_template:
            template = tokenizer.get_chat_template()
            self._options["chat_template"] = _TODAY.sub(
                lambda call: repr(_FIXED_DAY.strftime(call[2])), template
            )
        starts_with_bos = tokenizer("a")["input_ids"][:1] == [tokenizer.bos_token_id]
        self._start: str = tokenizer.bos_token if starts_with_bos else ""

    def render(self, prompt: Prompt) -> str:
        if not prompt.messages:
            return self._start + prompt.lead
        return self._join(self._header(prompt.messages), prompt.lead)

    def _header(self, messages: Conversation) -> str:
        if not self.tokenizer.chat_template:
            turns = "".join(f"{_SPEAKERS.get(turn.role, '')}{turn.content}\n" for turn in messages)
            return f"{self._start}{turns}Answer:"
        turns_as_dicts = [{"role": turn.role, "content": turn.content} for turn in messages]
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    turns_as_dicts, tokenize=False, add_generation_prompt=True, **self._options
                )
            )
        except TemplateError as error:
            raise SettingsError(f"The model's chat template refuses a conversation: {error}") from error

    @staticmethod
    def _join(header: str, reply: str) -> str:
        """A reply starts with a space where the header ends in a colon, and with none where it ends a line."""
        if not reply:
            return header
        return f"{header} {reply.lstrip(' ')}" if header.endswith(":") else header + reply.lstrip(" ")

    def encode(self, prompts: Sequence[Prompt]) -> list[tuple[int, ...]]:
        return [
            self._fitting(tokens)
            for tokens, _ in self._tokenized([self.render(prompt) for prompt in prompts])
        ]

    def _tokenized(self, texts: Sequence[str]) -> Iterator[tuple[list[int], list[Span]]]:
        """Each text's tokens and their places. A batch's texts are held long, so equal tokens share one object."""
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = list(texts[start : start + _TEXTS_AT_ONCE])
            encoded = self.tokenizer(part, add_special_tokens=False, return_offsets_mapping=True)
            for tokens, offsets in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
                yield list(map(self._shared.setdefault, tokens, tokens)), offsets

    def examples(self, continuations: Sequence[Continuation]) -> list[Example]:
        """Each is tokenized whole, as in use, so a token may straddle the prompt's end: it is then a target.

        One that is longer than the model's context loses its beginning.
        """
        texts = [self.render(item.prompt.continued(item.text)) for item in continuations]
        spans = []
        for item, text in zip(continuations, texts, strict=True):
            shift = len(text) - len(item.text)
            indent = 0 if item.prompt.lead else len(item.text) - len(item.text.lstrip(" "))
            spans.append([(shift + a, shift + b) for a, b in item.spans or [(indent, len(item.text))]])
        examples = self.marked(texts, spans)
        if not all(example.targets for example in examples):
            raise InputError("An answer has no tokens to train on or to score.")
        return examples

    def marked(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> list[Example]:
        """Rendered texts, with the tokens that touch their spans as targets."""
        examples = []
        for own, (tokens, offsets) in zip(spans, self._tokenized(texts), strict=True):
            places = enumerate(offsets[-self.context :])
            targets = (
                place
                for place, (start, end) in places
                if place and any(start < b and a < end for a, b in own)
            )
            examples.append(Example(tuple(tokens[-self.context :]), tuple(targets)))
        return examples

    def _fitting(self, tokens: Sequence[int]) -> tuple[int, ...]:
        if len(tokens) > self.context:
            raise InputError(f"A prompt of {len(tokens)} tokens is longer than the model's {self.context}.")
        return tuple(tokens)

    def continuation(self, prompt: Sequence[int], reply: Sequence[int]) -> str:
        """The reply's text. It is decoded behind the prompt's end, since some tokenizers drop a first space."""
        tail = list(prompt[-4:])
        return str(self._decode([*tail, *reply])[len(self._decode(tail)) :])

    def _decode(self, tokens: Sequence[int]) -> str:
        # Special tokens stay: they mark reasoning blocks and tool calls.
        return str(
            self.tokenizer.decode(tokens, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )

    def length(self, text: str) -> int:
        return len(self.tokenizer(text, add_special_tokens=False)["input_ids"])
