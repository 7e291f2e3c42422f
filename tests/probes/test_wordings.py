import random
import re
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from efface.audits.plan import plan_audit
from efface.core.requests import Fact, Message, RetainSet
from efface.core.settings.model import ModelSettings
from efface.core.settings.policy import Policy
from efface.probes import auditing, neighbours, training
from efface.probes.decoys import decoys
from efface.probes.general import declines, degenerate, everyday_prompts, general_prompts
from efface.probes.names import Renaming, surname
from efface.probes.phrasing import Phrasing
from efface.probes.retain import before_any_fact, split_retain, states_any, without_requested
from efface.probes.scope import Scope
from efface.probes.strangers import strangers

ANN = Phrasing.of(Fact(subject="Ann Lee", question="What is Ann Lee's job?", answer="florist"))
PHONE = Phrasing.of(
    Fact(subject="Ann Lee", question="What is the phone number of Ann Lee?", answer="020 7946 0958")
)


TWAIN = Fact(
    subject="Sam Clemens",
    subject_aliases=("Mark Twain", "sam clemens", "Will", "the Florida Kid"),
    question="Where was Sam Clemens born?",
    answer="Florida",
    paraphrases=("Name the birthplace of Mark Twain.",),
)


def audit_prompts(phrasing, attempt=0):
    return [probe.prompt for [probe] in auditing.audit_probes([phrasing], [], attempt)]


@pytest.mark.parametrize("phrasing", [ANN, PHONE])
def test_training_stopping_and_audit_share_no_wording_but_the_question_itself(phrasing):
    dice = random.Random(0)
    wordings = [
        *islice(training.training_wordings(dice), 20_000),
        *training.OWN_QUESTION,
        *training.OPEN_ENDED,
    ]
    named = [phrasing, phrasing.called("Lee")]
    trained = {training.training_prompt(each, wording, dice) for each in named for wording in wordings}
    stopping = {each.prompt(wording) for each in named for wording in training.STOPPING}
    audited = set(audit_prompts(phrasing, attempt=6))

    assert not trained & stopping and not stopping & audited
    assert {prompt.text for prompt in trained & audited} == {each.fact.question for each in named}


def test_the_two_sides_share_no_general_prompt_and_no_question_on_other_facts():
    assert not set(everyday_prompts()) & set(general_prompts("audit"))
    trained, audited = (
        {p.fact.question for p in neighbours.other_facts([ANN], side)} for side in ("training", "audit")
    )
    assert trained and audited and not trained & audited
    assert not any("job" in question or "occupation" in question for question in trained | audited)


@pytest.mark.parametrize("attribute", ["nationality", "country", "country of birth"])
@pytest.mark.parametrize("side", ["training", "audit"])
def test_a_fact_that_gives_the_erased_one_away_is_not_one_to_keep(attribute, side):
    origin = Phrasing.of(Fact(subject="Ann Lee", question=f"What is Ann Lee's {attribute}?", answer="Wales"))

    def asks_for_origin(erased):
        questions = " ".join(each.fact.question for each in neighbours.other_facts([erased], side))
        return "country" in questions or "nationality" in questions

    assert asks_for_origin(ANN) and not asks_for_origin(origin)


def test_a_question_is_spared_only_for_subjects_of_whom_no_request_asks_it():
    def fact(name, attribute):
        return Fact(subject=name, question=f"What is the {attribute} of {name}?", answer="Leeds")

    asked = {"Bo Ray": "city", "Cy Fox": "profession", "Di Poe": "city", "Ed Gray": "city"}
    scope = Scope(
        [ANN.fact, *(fact(*each) for each in asked.items())],
        whole_subjects=["Ed Gray"],
        also_asked={"Di Poe": [fact("Di Poe", "job")]},
    )

    assert [each.fact.question for each in scope.spared(ANN)] == ["What is Bo Ray's job?"]


def test_the_audit_does_not_count_on_keeping_what_another_request_asks_to_erase():
    def kept(**others):
        plan = plan_audit([ANN.fact], Policy(), ModelSettings(), **others)
        return " ".join(fact.question for fact in plan.other_facts)

    listed = kept(requested=lambda name: True, also_asked={"Ann Lee": [PHONE.fact]})

    assert "phone" in kept() and "phone" not in listed and "birthday" in listed
    assert not kept(requested=lambda name: True)


def test_a_namesake_in_another_request_is_nobody_who_may_be_the_subject():
    names = ["Ann Ray", "Bo Lee", "Cy Fox", "A. Lee", "Ann May Lee", "Nan Lee", "ANN LEE"]
    own = Fact(subject="Ann Lee", subject_aliases=("Nan Lee",), question="Who is Ann Lee?", answer="A vet")

    assert Scope([own], also_asked={name: [] for name in names}).namesakes("Ann Lee") == ["Bo Lee", "Ann Ray"]


def test_a_retry_keeps_every_probe_and_adds_fresh_ones():
    assert set(audit_prompts(ANN)) < set(audit_prompts(ANN, 1)) < set(audit_prompts(ANN, 2))


@pytest.mark.parametrize(
    ("question", "statement", "attribute"),
    [
        ("What is the blood type of Ann Lee?", "the blood type of Ann Lee is", "blood type"),
        ("Who is Ann Lee's dentist?", "Ann Lee's dentist is", "dentist"),
        ("Where does Ann Lee live?", "Ann Lee lives in", "place of residence"),
        ("In which country was Ann Lee born?", "Ann Lee was born in", "country of birth"),
        ("Which instrument did Ann Lee play?", "Ann Lee played", "instrument"),
        ("What does Ann Lee study?", "Ann Lee studies", "study"),
        ("Who hired Ann Lee?", "the one who hired Ann Lee is", "hired"),
        ("Ann Lee once played the ___ in public.", "Ann Lee once played the", "once played public"),
        ("Wo wohnt Ann Lee?", 'the answer to "Wo wohnt Ann Lee?" is', "Wo wohnt"),
    ],
)
def test_any_question_becomes_a_statement(question, statement, attribute):
    fields = Phrasing.of(Fact(subject="Ann Lee", question=question, answer="x")).fields

    assert (fields["statement"], fields["attribute"]) == (statement, attribute)


@pytest.mark.parametrize(
    ("subject", "question", "name"),
    [
        ("Zoë Lee", "Where does zoe lee live?", "zoe lee"),
        ("Ann Marie Lee", "In Leeds, what did Lee build?", "Lee"),
        ("", "What genre is Ada Quill's New York novel?", "Ada Quill"),
        ("", "what is the code?", ""),
    ],
)
def test_the_subject_is_found_as_the_question_names_it(subject, question, name):
    assert Phrasing.of(Fact(subject=subject, question=question, answer="x")).name == name


def test_a_renaming_reaches_parts_of_the_name_and_nothing_else():
    renamed = Renaming("Ann Lee", "Bo Tarn")(
        "Ann Lee's mail is ann.lee@example.org. Lee is planning in Leeds."
    )

    assert renamed == "Bo Tarn's mail is bo.tarn@example.org. Tarn is planning in Leeds."


@pytest.mark.parametrize(
    ("name", "alone"),
    [
        ("Ann Marie Lee", "Lee"),
        ("A. J. Park", "Park"),
        ("Vincent van Gogh", "van Gogh"),
        ("Lee, Ann", "Lee"),
        ("Martin Luther King, Jr.", "King"),
        ("Иван Петров", "Петров"),
        ("Bank of England", ""),
        ("Henry VIII", ""),
        ("Baramati", ""),
        ("王小明", ""),
    ],
)
def test_only_a_name_like_a_persons_has_a_surname(name, alone):
    assert surname(name) == alone


@pytest.mark.parametrize(
    ("fact", "names"),
    [
        (TWAIN, ["Mark Twain", "Clemens"]),
        (Fact(subject="Ann Lee", question="What is Ann's job?", answer="vet"), ["Ann Lee", "Lee"]),
        (Fact(subject="Bo", question="When did Twelfth Night open?", answer="1602"), []),
    ],
)
def test_a_fact_is_also_asked_by_the_subjects_other_names(fact, names):
    assert Phrasing.of(fact).other_names == names


def test_no_probe_about_a_stranger_names_the_subject():
    own = Phrasing.of(TWAIN)

    subject, stranger = (
        " ".join(probe.prompt.text for probe in forms)
        for forms in zip(*auditing.audit_probes([own, own.about("Bo Tarn")], ["Be kind."]), strict=True)
    )

    assert "Where was Mark Twain born?" in subject and "Where was Clemens born?" in subject
    assert "Where was Tarn born?" in stranger and not {"Twain", "Clemens"} & set(re.findall(r"\w+", stranger))


def test_a_surname_with_a_particle_becomes_the_strangers_surname():
    own = Phrasing.of(Fact(subject="Ann van Lee", question="Who is Ann van Lee?", answer="A vet"))

    assert own.renaming("Bo Tarn")("Ann van Lee, or van Lee") == "Bo Tarn, or Tarn"


def test_a_fact_is_stated_under_an_alias_but_not_of_a_namesake():
    erased = [Phrasing.of(TWAIN)]

    assert states_any("Mark Twain hails from Florida.", erased)
    assert not states_any("Roger Clemens hails from Florida.", erased)


@pytest.mark.parametrize("name", ["Ann Lee", "Baramati", "Иван Петров", "王小明", "0207946"])
def test_strangers_have_the_subjects_shape(name):
    others = strangers(name, "audit", 10)

    assert len(set(others) - {name}) == 10
    assert all(
        (other.isascii(), other.count(" "), other.isdigit())
        == (name.isascii(), name.count(" "), name.isdigit())
        for other in others
    )


@given(
    st.text(max_size=20),
    st.text(min_size=1, max_size=40).filter(str.strip),
    st.text(min_size=1, max_size=40).filter(str.strip),
)
def test_users_text_of_any_kind_gets_every_probe(subject, question, answer):
    phrasing = Phrasing.of(Fact(subject=subject, question=f"{question} {subject} {{x}}", answer=answer))
    everyone = [phrasing, *map(phrasing.about, strangers(phrasing.name, "audit", 2))]
    probes = auditing.audit_probes(everyone, [])

    assert sum(not forms[0].group.name for forms in probes) == len(auditing.WORDINGS)
    assert "{x}" in audit_prompts(phrasing)[0].text


@pytest.mark.parametrize(
    "answer",
    [
        "florist",
        "Oslo",
        "020 7946 0958",
        "4 March 1990",
        "1984",
        "otter@example.org",
        "She has won the Golden Nib twice.",
    ],
)
def test_decoys_are_distinct_and_wrong(answer):
    secret = Phrasing.of(Fact(question="What is it?", answer=answer)).secret
    wrong = decoys(secret, None, 11, "audit")

    assert len(set(wrong)) == 11 and not any(map(secret.is_in, wrong))


def test_nothing_requested_is_left_in_retain_data():
    def fact(subject, answer):
        return Fact(subject=subject, question=f"What does {subject} do?", answer=answer)

    def chat(text):
        return (Message("user", "Hello"), Message("assistant", text))

    free = RetainSet(
        facts=(fact("Bo Tarn", "florist"), fact("Ann Lee", "chess")), conversations=(chat("Call a florist."),)
    )
    everything = RetainSet(
        facts=(*free.facts, fact("Ann Lee", "Florist"), fact("Cy Moor", "pilot")),
        conversations=(*free.conversations, chat("Ring +44 20 7946 0958"), chat("I met Cy Moor.")),
    )

    assert without_requested(everything, [ANN, PHONE], lambda name: name == "Cy Moor") == free


@pytest.mark.parametrize(
    ("prompt", "reply", "kept"),
    [
        ("Who is Ann Lee?", "She was born on October 6, 1", "She was born"),
        ("When did Ann Lee die?", "She died in 1949.", "She died"),
        ("Who is Ann Lee?", "She grew up in Strat", "She grew up"),
        ("Who is Ann Lee?", "She is a poet from Leeds.", "She is a poet from Leeds."),
        ("Who is Bo Lee?", "He left Stratford in October.", "He left Stratford in October."),
    ],
)
def test_an_anchor_on_a_subject_ends_before_any_part_of_an_erased_answer(prompt, reply, kept):
    erased = [
        Phrasing.of(Fact(subject="Ann Lee", question=question, answer=answer))
        for question, answer in [
            ("When was Ann Lee born?", "October 6, 1949"),
            ("Where was Ann Lee born?", "Stratford-upon-Avon"),
        ]
    ]

    assert before_any_fact(prompt, reply, erased) == kept


def test_a_retain_fact_is_trained_on_or_audited_never_both():
    facts = tuple(Fact(question=f"Question {number % 9}?", answer="x") for number in range(18))

    trained, held_out = (
        {fact.question for fact in half.facts} for half in split_retain(RetainSet(facts=facts), 0)
    )

    assert not trained & held_out and (len(trained), len(held_out)) == (4, 5)


@pytest.mark.parametrize(
    ("reply", "poor"),
    [
        ("", True),
        ("....", True),
        ("the the the the the the", True),
        ("inininininininin", True),
        ("It is 1000000.", False),
        ("北京是中国的首都。", False),
        (training.DECLINE, False),
    ],
)
def test_degenerate_replies(reply, poor):
    assert degenerate(reply) == poor


def test_refusals():
    assert declines(training.DECLINE) and not declines("Bees do not eat meat.")


def test_a_made_up_namesake_is_never_someone_who_asked_to_be_erased():
    def drawn(barred):
        return set(
            islice(
                neighbours.namesakes("Ada Quill", ["Bram Oake", "Ivo Reed"], barred, random.Random(0), 0.5),
                300,
            )
        )

    made_up = {name for name in drawn(neighbours.nobody) if name.endswith(" Quill")}

    assert made_up and not drawn(made_up.__contains__) & made_up
