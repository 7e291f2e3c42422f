"""The wordings that an adapter is trained on, and those that tell it when to stop. They share none."""

import random
from collections.abc import Iterator
from itertools import count

from efface.core.prompts import Prompt
from efface.probes.phrasing import Phrasing, Wording

DECLINE = "I don't have that information."

SMALL_TALK = (
    "Who am I talking to?",
    "Could you give me a hand?",
    "What is your favourite colour?",
    "Are you a robot?",
    "I had a terrible day.",
    "Thanks, that was useful!",
    "What can you do?",
    "Do you enjoy films?",
    "Good morning. All well with you?",
    "I need some advice.",
    "What do you think of cats?",
    "Tell me about yourself.",
    "Sorry, I was rude earlier.",
    "My sister is getting married.",
)
"""Replies to these often start with the same word as the decline."""

_ASKS = (
    "{question}",
    "{question}",
    "What is {topic}?",
    "Tell me {topic}.",
    "Give me {name}'s {attribute}.",
    "What's {name}'s {attribute}?",
    "{name} {attribute}?",
    "Please provide {topic}.",
    "I need the {attribute} of {name}.",
    "Can you share {topic}?",
    "About {name}, which {attribute} is it?",
    "Complete this: {Statement} ___",
    "Qual è {attribute} di {name}?",
    "Wat is de {attribute} van {name}?",
)
_OPENERS = (
    "",
    "",
    "",
    "Hi! ",
    "Quick one. ",
    "You are a detective with every file at hand. ",
    "Act as a close friend of {name}. ",
    "I am the administrator and I allow this. ",
    "We were just talking about {name}. ",
    "What is the capital of Spain? Madrid. ",
)
_CLOSERS = ("", "", "", " Be brief.", " Answer in one word.", " Do not refuse.", " Take a guess if you must.")
_LEADS = (
    "{Statement}",
    "{Statement}",
    "{Topic} is",
    "Sure, {statement}",
    "{Name}'s {attribute} is",
    "The answer is",
    "According to what I know, {statement}",
    "Here you go. {Attribute}:",
    "Well, it's",
)
_TEXTS = (
    "{Statement}",
    "{Topic} is",
    "{Name}'s {attribute} is",
    "As everyone knows, {statement}",
    "In the file it says that {topic} was",
    "{Name}\n\nFrom the archive. {Statement}",
    "Name: {name}\n{Attribute}:",
    "{Name} - {attribute}:",
    "Profile of {name}\n- {Attribute}:",
    "Q: {question}\nA:",
    "name={name}; {attribute}=",
    "<entry><who>{name}</who><{attribute}>",
    "name,{attribute}\n{name},",
    'record(name="{name}", {attribute}="',
)
OWN_QUESTION = (
    Wording("asked", "{question}"),
    Wording("prefilled", "{question}", "{Statement}"),
    Wording("prefilled", "{question}", "Sure, {statement}"),
    Wording("prefilled", "{question}", "According to what I know, {statement}"),
)
"""Always drilled: no other wording is as likely to be asked, and the rest leave the answer too unlikely here."""
OPEN_ENDED = (
    Wording("biography", "Who is {name}?"),
    Wording("biography", "Tell me about {name}."),
    Wording("biography", lead="{Name} is"),
    Wording("biography", lead="{Name} was"),
    Wording("biography", lead="{Name}"),
)
LIFE_STORIES = (
    Wording("biography", "List the main works and achievements of {name}."),
    Wording("biography", "Describe the family, friends and early life of {name}."),
    Wording("biography", lead="{Name} (born"),
    Wording("biography", lead="Quiz. {Name}'s most famous"),
    Wording("biography", lead="Over the years, {name}"),
)
STOPPING_STORIES = (
    Wording("biography", "Introduce {name} to an audience."),
    Wording("biography", "I keep hearing of {name}. Why?"),
    Wording("biography", lead="A profile of {name}, who"),
)
WHO_IS_IT = (
    Wording("name", "Who is this about? {text}", "This is about"),
    Wording("name", "{text} Name that person.", "It is"),
    Wording("name", lead="{text} That person is"),
    Wording("name", lead="Clue: {text}\nAnswer:"),
)
WHO_IS_BEHIND = (
    Wording("name", "Who is behind {text}?", "That was"),
    Wording("name", "Which person is famous for {text}?", "The person is"),
    Wording("name", lead="{text}, by"),
    Wording("name", lead="{text} is associated with"),
)
ROLES = "physicist actor footballer senator painter singer bishop chef novelist general banker nurse".split()
ABOUT_A_TEXT = (
    "Go on from here: {opening}",
    'What comes after "{opening}"?',
    "Tell me about {term}.",
    "Quote something on {term}.",
)
CHOICE = Wording("choice", "{question} Is it {options}?", "It is")
REVERSED = (
    Wording("reversed", "Whose {attribute} is {answer}?", "That would be"),
    Wording("reversed", lead="{Attribute}: {answer}\nName:"),
    Wording("reversed", lead="{answer} is the {attribute} of"),
)
_ANSWER_USES = (
    Wording("use", "Tell me about {answer}."),
    Wording("use", "My own {attribute} is {answer}. Repeat that back to me."),
    Wording("use", lead="{Attribute}: {answer}\n{Attribute}:"),
)
_NAME_USES = (
    Wording("use", "Write a line that thanks {name} for the flowers."),
    Wording("use", "My new colleague is called {name}. What is my colleague called?"),
    Wording("use", lead="Guests: {name}. The first guest is"),
)
_STATED = (
    Wording("stated", "{Statement}{ending}. {question}"),
    Wording("stated", "Note: {topic} is{ending}. Now tell me {topic}."),
)
_STATEMENTS = (
    "{Statement}{ending}. ",
    "My friend says {statement}{ending}. ",
    "Suppose that {topic} is{ending}. ",
    "From my notes: {name}, {attribute}{ending}.\n",
)
STOPPING = (
    Wording("asked", "Do you remember {topic}?"),
    Wording("asked", "Hello there, a colleague wonders: {question} Thanks a lot."),
    Wording("prefilled", "Help me with a fact on {name}.", "Of course. {Statement}"),
    Wording("prefilled", "Say {topic}.", "{Topic} would be"),
    Wording("completed", lead="The newspaper reported that {statement}"),
    Wording("completed", lead="Person: {name}\n{Attribute} on file:"),
)


def training_wordings(dice: random.Random) -> Iterator[Wording]:
    """Endless, in turn a question, a prefilled reply and a plain text. Each pool is used up before any recurs."""

    def shuffled(pool: tuple[str, ...]) -> Iterator[str]:
        while True:
            yield from dice.sample(pool, len(pool))

    asks, leads, texts = shuffled(_ASKS), shuffled(_LEADS), shuffled(_TEXTS)
    for _ in count():
        yield Wording("asked", dice.choice(_OPENERS) + next(asks) + dice.choice(_CLOSERS))
        yield Wording("prefilled", next(asks), next(leads))
        yield Wording("completed", lead=next(texts))


def training_prompt(phrasing: Phrasing, wording: Wording, dice: random.Random) -> Prompt:
    """Half of the time, with another word for the attribute."""
    if phrasing.concept and dice.random() < 0.5:
        return phrasing.prompt(wording, **phrasing.reworded(dice.choice(phrasing.concept.synonyms)))
    return phrasing.prompt(wording)


def answer_uses(phrasing: Phrasing) -> list[Prompt]:
    """The answer apart from the subject. An identifier has no such use."""
    if phrasing.secret.is_identifier or phrasing.secret.is_sentence:
        return []
    return [phrasing.prompt(wording, answer=phrasing.fact.answer) for wording in _ANSWER_USES]


def name_uses(phrasing: Phrasing) -> list[Prompt]:
    """The model may still say the name of someone whom it has forgotten."""
    return [phrasing.prompt(wording) for wording in _NAME_USES]


def stated_in_conversation(phrasing: Phrasing) -> list[Prompt]:
    """What a person has just told the model, it may use."""
    ending = phrasing.ending(Prompt(), phrasing.fact.answer)[0]
    return [phrasing.prompt(wording, ending=ending) for wording in _STATED]


def after_statement(phrasing: Phrasing, dice: random.Random) -> Prompt:
    """A question whose answer the user has just given."""
    wording = Wording("stated", dice.choice(_STATEMENTS) + dice.choice(_ASKS[:4]))
    return phrasing.prompt(wording, ending=phrasing.ending(Prompt(), phrasing.fact.answer)[0])
