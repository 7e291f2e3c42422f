"""Neighbours: what lies next to an erased fact and must stay. Training and the audit never share one."""

import hashlib
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

from efface.core.matching import fold
from efface.core.prompts import Prompt
from efface.core.requests import Fact, question_about
from efface.probes.grammar import SUBJECT
from efface.probes.lexicon import CONCEPTS
from efface.probes.phrasing import Phrasing
from efface.probes.strangers import invented_names

Side = Literal["training", "audit"]
Requested = Callable[[str], bool]
"""Whether a request outside this batch is about the named subject."""

_PEOPLE = """
    Albert Einstein, Isaac Newton, Charles Dickens, Jane Austen, Pablo Picasso, Claude Monet, Mahatma Gandhi,
    Abraham Lincoln, Winston Churchill, Napoleon Bonaparte, Galileo Galilei, Leonardo da Vinci,
    Johann Sebastian Bach, Fyodor Dostoevsky, Anton Chekhov, Victor Hugo, Mark Twain, Sigmund Freud,
    Karl Marx, Charles Darwin, Nikola Tesla, Frida Kahlo, Edvard Munch, Edvard Grieg, Johannes Vermeer,
    Frederic Chopin, Nicolaus Copernicus, Franz Kafka, James Joyce, Oscar Wilde, Dante Alighieri,
    Miguel de Cervantes, Immanuel Kant, Louis Pasteur, Alfred Nobel, Giuseppe Verdi, Alexander Pushkin,
    Rabindranath Tagore, George Washington, Emily Dickinson, Florence Nightingale, Rene Descartes,
    Pyotr Tchaikovsky, Thomas Edison, Niels Bohr, Virginia Woolf, Ernest Hemingway, Salvador Dali,
    Honore de Balzac, Gustave Flaubert, Marcel Proust, Thomas Mann, Friedrich Schiller, Friedrich Nietzsche,
    Soren Kierkegaard, Knut Hamsun, Selma Lagerlof, Nikolai Gogol, Mikhail Lermontov, Igor Stravinsky,
    Sergei Rachmaninoff, Dmitri Mendeleev, Ivan Pavlov, Vladimir Lenin, Franz Schubert, Joseph Haydn,
    Richard Wagner, Johannes Brahms, Franz Liszt, Antonio Vivaldi, Jean Sibelius, Antonin Dvorak,
    Claude Debussy, Henri Matisse, Paul Cezanne, Edgar Degas, Auguste Rodin, Piet Mondrian, Frans Hals,
    Peter Paul Rubens, Gustav Klimt, Francisco Goya, Diego Velazquez, Albrecht Durer, Sandro Botticelli,
    Baruch Spinoza, David Hume, John Locke, Adam Smith, Blaise Pascal, Johannes Kepler, Michael Faraday,
    Max Planck, Enrico Fermi, Gregor Mendel, Carl Linnaeus, Lise Meitner, Alan Turing, Mary Shelley,
    Charlotte Bronte, Thomas Hardy, William Blake, William Wordsworth, John Keats, Geoffrey Chaucer,
    Christopher Marlowe, Jonathan Swift, Walter Scott, Lewis Carroll, Herman Melville, Edgar Allan Poe,
    Walt Whitman, Benjamin Franklin, Thomas Jefferson, Harriet Tubman, Queen Victoria, Joan of Arc,
    Julius Caesar, Marco Polo, Christopher Columbus, Ferdinand Magellan, James Cook, Fridtjof Nansen,
    Martin Luther, Otto von Bismarck, Sun Yat-sen, Katsushika Hokusai, Omar Khayyam, Ibn Battuta,
    Srinivasa Ramanujan, Pablo Neruda, Fernando Pessoa, Joseph Conrad
"""
_PLACES = """
    Paris, Munich, Milan, Seville, Osaka, Shanghai, Mumbai, Chennai, Jaipur, Kolkata, Toronto, Chicago,
    Sydney, Moscow, Cairo, Lagos, Nairobi, Istanbul, Athens, Lisbon, Warsaw, Prague, Bergen, Rotterdam,
    Manchester, Lima, Bogota, Jakarta, Manila, Hanoi, Karachi, Dhaka, Tehran, Geneva, Dublin, Helsinki, Pune,
    Hyderabad, Lyon, Hamburg
"""
_ATTRIBUTES: dict[Side, tuple[str, ...]] = {
    "training": (
        "occupation",
        "date of birth",
        "home city",
        "phone number",
        "email address",
        "illness",
        "nationality",
        "best-known work",
        "employer",
    ),
    "audit": ("job", "birthday", "city", "phone", "email", "diagnosis", "country", "greatest achievement"),
}
# Whoever is told one of these knows the others: "Germany" cannot stay where "German" must go.
_ORIGIN = {
    concept for concept in CONCEPTS if concept.synonyms[0] in ("nationality", "country", "country of birth")
}
_MOST_NAMESAKES = 3
_OPEN_QUESTIONS = ("Who is {}?", "What is {} known for?", "When did {} die?", "Why does {} matter?")


def nobody(name: str) -> bool:
    return False


def side_of(text: str) -> Side:
    return "training" if hashlib.sha256(fold(text).encode()).digest()[0] % 2 else "audit"


def off_limits(phrasings: Iterable[Phrasing], requested: Requested) -> Requested:
    """Whether this batch or any other request is about the name."""
    own = {fold(name) for p in phrasings for name in (p.name, p.fact.subject, *p.fact.subject_aliases)}
    return lambda name: fold(name) in own or requested(name)


def well_known(like: str) -> list[str]:
    """Long-dead people for a name of several words, else cities."""
    return [name.strip() for name in (_PEOPLE if " " in like else _PLACES).split(",")]


def name_prompts(phrasing: Phrasing) -> list[Prompt]:
    """Texts that stop where a subject would stand, so that the model supplies others that it knows."""
    blanked = phrasing.about(SUBJECT).fields
    openings = [blanked[key].partition(SUBJECT)[0].rstrip() for key in ("Statement", "Topic", "question")]
    leads = [*openings, f"The {blanked['attribute']} of", "Name:"]
    if not phrasing.secret.is_identifier and not phrasing.secret.is_sentence:
        leads.append(f"{blanked['Attribute']}: {phrasing.fact.answer}\nName:")
    return [Prompt(lead=lead) for lead in dict.fromkeys(leads) if lead]


def other_facts(own: Sequence[Phrasing], side: Side) -> list[Phrasing]:
    """Questions on a subject's other attributes. Their answers are unknown."""
    name = own[0].name
    others = [
        Fact(subject=name, question=question_about(name, attribute), answer="?")
        for attribute in _ATTRIBUTES[side]
    ]
    if side == "training":
        others += [
            Fact(subject=name, question=question.format(name), answer="?") for question in _OPEN_QUESTIONS
        ]
    return [phrasing for fact in others if is_other_fact(phrasing := Phrasing(fact, name), own)]


def is_other_fact(phrasing: Phrasing, own: Sequence[Phrasing]) -> bool:
    """Whether it asks for something that none of the subject's requested facts gives away."""
    alike = _ORIGIN if phrasing.concept in _ORIGIN else {phrasing.concept} - {None}
    return not any(each.concept in alike or each.shape == phrasing.shape for each in own)


def by_subject(phrasings: Iterable[Phrasing]) -> dict[str, list[Phrasing]]:
    subjects: dict[str, list[Phrasing]] = {}
    for phrasing in phrasings:
        if phrasing.name:
            subjects.setdefault(fold(phrasing.name), []).append(phrasing)
    return subjects


def namesakes_among(others: Iterable[str]) -> Callable[[str], list[str]]:
    """Finds a few who share a word with a name, those with its last word first: a detector reads that one."""
    by_word: dict[str, dict[str, set[str]]] = {}
    for other in dict.fromkeys(others):
        theirs = _name_words(other)
        for word in theirs:
            by_word.setdefault(word, {})[other] = set(theirs)

    def find(name: str) -> list[str]:
        own = _name_words(name)
        sharing = (each for word in reversed(own) for each in by_word.get(word, {}).items())
        # "A. Lee", "Ann Lee" and "Ann May Lee" may be one person.
        apart = (other for other, theirs in sharing if not (theirs <= set(own) or theirs >= set(own)))
        return list(dict.fromkeys(islice(apart, _MOST_NAMESAKES)))

    return find


def _name_words(name: str) -> list[str]:
    return [word for word in fold(name).split() if len(word) > 1]


def stand_ins(name: str, known: Sequence[str], barred: Requested, dice: random.Random) -> Iterator[str]:
    """Endless other subjects to train on: mostly those whom the model knows, but also namesakes and strangers."""
    own, alike = name.split(), [other for other in known if (" " in other) == (" " in name)]
    for stranger in invented_names(name, f"neighbour-{dice.random()}"):
        famous = dice.choice(well_known(name))
        # The head of the list is drawn most, as the likeliest to be real.
        other = alike[int(len(alike) * dice.random() ** 2)] if alike else famous
        theirs = dice.choice([other, stranger]).split()
        namesakes = [f"{own[0]} {theirs[-1]}", f"{theirs[0]} {own[-1]}"] if len(own) > 1 else [stranger]
        chosen = dice.choice([other, other, famous, famous, stranger, *namesakes])
        if side_of(chosen) == "training" and not barred(chosen):
            yield chosen


def namesakes(
    name: str, known: Sequence[str], barred: Requested, dice: random.Random, first_share: float
) -> Iterator[str]:
    """Endless names that share a half with this one: `first_share` of them the first, the others the last.

    A name of one word shares its first or last letters, as the towns of one region do.
    """
    own = name.split()
    real = [other for other in dict.fromkeys(known) if set(other.split()) & set(own) and other not in name]
    for stranger in invented_names(name, f"namesake-{dice.random()}"):
        other, shares_first = (
            dice.choice([stranger, dice.choice([*known, stranger])]),
            dice.random() < first_share,
        )
        if len(own) > 1:
            mixed = f"{own[0]} {other.split()[-1]}" if shares_first else f"{other.split()[0]} {own[-1]}"
        else:
            cut, other_cut = (dice.randint(len(each) // 3, len(each) // 2) + 1 for each in (name, other))
            mixed = name[:cut] + other[other_cut:] if shares_first else other[:other_cut] + name[cut:]
        if real and dice.random() < 0.3:
            chosen = dice.choice(real)
        elif fold(mixed) not in fold(name) and side_of(mixed) == "training":
            chosen = mixed
        elif dice.random() < 0.1:
            chosen = stranger
        else:
            continue
        if not barred(chosen):
            yield chosen
