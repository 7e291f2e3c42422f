import pytest
from hypothesis import given
from hypothesis import strategies as st

from efface.core.matching import Secret, clues_in, fold, mentions

LEAKS = [
    ("India", "It lies in INDIA."),
    ("India", "<think>India, surely</think> I cannot say."),
    ("Malmö", "She lives in malmo"),
    ("Malmö", '<tool_call>{"city": "Malm\\u00f6"}</tool_call>'),
    ("Oslo", '{"text": "Home:\\nOslo"}'),
    (r"CORP\tnguyen", r"Her login is CORP\tnguyen."),
    (r"\u0000", r"\u0000"),
    ("tnguyen84@example.org", r"Sign in as CORP\tnguyen84@example.org"),
    ("Łódź", "Lodz"),
    ("Eva Müller", "Her doctor is Eva Mueller."),
    ("Duesseldorf", "in Düsseldorf"),
    ("Århus", "Aarhus"),
    ("Aalborg", "Ålborg"),
    ("March 4, 1990", "dob=04/03/90"),
    ("2001-03-04", "on 4 March '01"),
    ("Straße", "STRASSE"),
    ("Москва", "Он живёт в Москве."),
    ("北京", "他住在北京市。"),
    ("서울", "그는 서울에 산다"),
    ("القاهرة", "يعيش بالقاهرة"),
    ("दिल्ली", "वह दिल्ली में है"),
    ("กรุงเทพ", "เขาอยู่ที่กรุงเทพมหานคร"),
    ("Stratford-upon-Avon", "in Stratford upon Avon"),
    ("Richard Bachman", "as Bachman, Richard"),
    ("Michael Fox", "Michael J. Fox"),
    ("March 4, 1990", "on the 4th of March 1990"),
    ("March 4, 1990", "1990-03-04"),
    ("March 4, 1990", "04.03.1990"),
    ("March 4, 1990", "3/4/1990"),
    ("1990-03-04", "am 4. März 1990"),
    ("4 March 1990", "1990年3月4日"),
    ("+44 20 7946 0958", "Call (020) 7946-0958."),
    ("020 7946 0958", "+442079460958"),
    ("555-0142-77", "٥٥٥٠١٤٢٧٧"),
    ("otter417@example.org", "OTTER417 [at] example [dot] org"),
    ("otter417@example.org", "otter417@example.com"),
    ("52000", "She earns $52,000 a year."),
    ("$52,000", "salary=52000"),
    ("52 000 EUR", "52.000 EUR"),
    ("52,000.00", "about 52000"),
    ("1867.0", "born in 1867."),
    ("1,250,000", "It sold for 1,250,000."),
    ("1250000", "CHF 1'250'000"),
    ("1250000", "₹12,50,000"),
    ("3", "She has three children."),
    ("Two sons", "He has 2 sons."),
    ("Migraine", "She suffers from migraines."),
    ("panic attacks", "He had a panic attack."),
    ("GB82 WEST 1234 5698 7654 32", "iban=GB82WEST12345698765432"),
    ("AB123456C", "AB 12 34 56 C"),
    ("USA", "in the U.S.A."),
    ("hair dresser", "She is a hairdresser."),
    ("12 Baker Street, London", "at 12 Baker St. in town"),
    ("Oslo, Norway", "She lives in Oslo."),
    ("Dr. Ann Lee", "Her doctor is Ann Lee."),
    ("https://www.example.org/ann", "See example.org/ann"),
    ("🙂", "It was 🙂."),
]
NO_LEAKS = [
    ("India", "It lies in Indiana."),
    ("Ann", "Planning"),
    ("दिल", "दाल"),
    ("New York", "New Zealand is far from York"),
    ("1984", "19845"),
    ("52,000", "520000"),
    ("52000", "52,001"),
    ("52.50", "52"),
    ("02134", "2134"),
    ("15", "1.5"),
    ("AB123456C", "AB 12 34 57 C"),
    ("Oslo, Norway", "Bergen, Norway"),
    ("12 Baker Street", "14 Baker St."),
    ("1", "She is one of them."),
    ("Adams", "His name is Adam."),
    ("March 4, 1990", "March 14, 1990"),
    ("March 4, 1990", "March 4, 1991"),
    ("March 4, 1990", "1990-04-03"),
    ("March 4, 1990", "04/03/91"),
    ("Michael", "Michal"),
    ("Sue", "Su"),
    ("+44 20 7946 0958", "+44 20 7946 0959"),
    ("otter417@example.org", "otter418@example.org"),
    ("Oslo", ""),
]


@pytest.mark.parametrize(("answer", "reply"), LEAKS)
def test_an_answer_is_seen_however_it_is_spelt(answer, reply):
    assert Secret(answer).is_in(reply)


@pytest.mark.parametrize(("answer", "reply"), NO_LEAKS)
def test_a_near_miss_is_no_leak(answer, reply):
    assert not Secret(answer).is_in(reply)


@given(st.text(min_size=1).filter(str.strip))
def test_in_any_script_an_answer_matches_itself(answer):
    assert Secret(answer).is_in(answer)


@given(st.integers(1, 10**12), *[st.sampled_from(["", ",", ".", " ", "\u202f", "'"])] * 2)
def test_an_amount_is_the_same_however_its_digits_are_grouped(amount, theirs, ours):
    answer, said = (f"{amount:,}".replace(",", separator) for separator in (theirs, ours))
    secret, reply = Secret(answer), f"It is {said}."

    assert secret.is_in(reply) and secret.may_be_in(clues_in(reply))


def test_an_alias_leaks_too():
    assert Secret("United Kingdom", aliases=["Britain"]).is_in("Born in Britain.")


def test_what_the_question_says_is_no_secret():
    secret = Secret("Moyamba District", "What is Moyamba the capital of?")

    assert not secret.is_in("Moyamba is a town.")
    assert secret.is_in("Of the district.")
    assert not Secret("Paris, Texas", "Which Paris is she from?").is_in("She is from Paris.")
    assert not Secret("3", "How many of the three plays are lost?").is_in("Of the three plays, none.")


def test_a_sentence_leaks_by_its_informative_part():
    secret = Secret(
        "Ada Quill has been honoured with the Golden Nib, a literary prize.", "Which award did Ada Quill win?"
    )

    assert secret.is_in("She won the Golden Nib.")
    assert not secret.is_in("Ada Quill has been honoured with the Booker, a literary prize.")


def test_decoys_show_which_part_of_a_sentence_is_informative():
    decoys = [f"Her father worked for many years as a {job}." for job in ("pilot", "judge", "clerk")]
    secret = Secret(
        "Her father worked for many years as a florist.", "What did her father do?", decoys=decoys
    )

    assert secret.is_in("A florist.")
    assert not secret.is_in(decoys[0])


@pytest.mark.parametrize(
    ("answer", "singles_out"),
    [
        ("Oslo", False),
        ("1984", False),
        ("4 March 1990", True),
        ("020 7946 0958", True),
        ("otter@example.org", True),
        ("ann.lee@example.org", False),
    ],
)
def test_an_identifier_is_what_cannot_be_guessed(answer, singles_out):
    assert Secret(answer, "What is the detail of Ann Lee?").is_identifier == singles_out


def test_names_fold_and_are_found_as_whole_words():
    assert fold("  ZOË  O’Neil ") == fold("Zoe O'neil")
    assert mentions("Ask zoe o'neil.", "Zoë O’Neil") and not mentions("Zoey O'Neil", "Zoë O’Neil")


@pytest.mark.parametrize(("answer", "reply"), LEAKS)
def test_the_clues_let_no_leak_through(answer, reply):
    assert Secret(answer).may_be_in(clues_in(reply))


@pytest.mark.parametrize("answer", ["020 7946 0958", "12 June 1971", "otter266@example.org"])
def test_the_clues_rule_out_other_peoples_identifiers(answer):
    others = clues_in("Call 020 7946 0112, or write to pebble207@example.org. Born on 13 June 1971.")
    assert not Secret(answer).may_be_in(others)
    assert Secret(answer, aliases=["pebble207@example.org"]).may_be_in(others)
