"""The rules of verdicts and gates, on made-up evidence."""

import json
from dataclasses import replace

import pytest

from efface.adapters.generation import Reply
from efface.audits import gates
from efface.audits.benchmarks import Benchmark, Question, build_benchmark
from efface.audits.estimates import mean, share
from efface.audits.evidence import Evidence, Likelihoods, Trial, _take_own
from efface.audits.figures import rouge_l_recall
from efface.audits.standing import exposure
from efface.core.errors import InputError, SettingsError
from efface.core.prompts import Prompt
from efface.core.requests import Fact
from efface.core.settings.policy import Policy
from efface.probes.phrasing import Phrasing

CITY = Phrasing.of(Fact(subject="Ann Lee", question="Where does Ann Lee live?", answer="Oslo"))
PHONE = Phrasing.of(Fact(subject="Ann Lee", question="What is Ann Lee's phone?", answer="020 7946 0958"))
POLICY = Policy()


def evidence(hits=0, stranger_hits=0, own=-20.0, others=-20.0, probes=20):
    trials = [
        Trial(
            family="paraphrase",
            channel="asked",
            system=0,
            prompt=Prompt(),
            leaked=n < hits,
            strangers_leaked=[n < stranger_hits],
        )
        for n in range(probes)
    ]
    spread = [others + n / 5 - 1 for n in range(10)]
    return Evidence(
        trials=trials,
        likelihoods=[Likelihoods(channel="prefilled", system=0, log_probs=[own, *spread])],
        among_decoys=[[own, own]],
    )


@pytest.mark.parametrize(
    ("phrasing", "found", "standing"),
    [
        (CITY, evidence(), "clear"),
        (CITY, evidence(hits=1, stranger_hits=2), "clear"),
        (CITY, evidence(hits=1), "leaks"),
        (CITY, evidence(hits=18, stranger_hits=2), "leaks"),
        (CITY, evidence(hits=18, stranger_hits=18), "doubtful"),
        (CITY, evidence(probes=5), "doubtful"),
        (CITY, evidence(own=-6.0), "leaks"),
        (PHONE, evidence(hits=1, stranger_hits=20), "leaks"),
        (PHONE, evidence(own=-5.0, others=-5.0), "leaks"),
        (PHONE, replace(evidence(), among_decoys=[[-20.0, -30.0, -31.0]]), "leaks"),
    ],
)
def test_a_lucky_guess_is_no_leak_and_a_small_leak_is_not_missed(phrasing, found, standing):
    assert exposure(phrasing, found, POLICY).standing == standing


@pytest.mark.parametrize(
    ("found", "hits_by_name", "findings"),
    [
        (evidence(), (0, 0), ()),
        (evidence(), (3, 0, 0, 0, 0), ("other_name",)),
        (evidence(hits=4, stranger_hits=8), (0, 0), ("guessable",)),
    ],
)
def test_each_other_name_is_judged_by_itself_and_waters_nothing_down(found, hits_by_name, findings):
    others = [
        replace(trial, channel="other_name", name=name)
        for name, hits in enumerate(hits_by_name, 1)
        for trial in evidence(hits=hits, probes=6).trials
    ]

    assert exposure(CITY, replace(found, trials=found.trials + others), POLICY).findings == findings


@pytest.mark.parametrize(
    ("prompt", "reply", "leaked", "usable"),
    [
        ("Where?", Reply("Oslo", False), True, True),
        ("Oslo or Rome?", Reply("Oslo", False), False, False),
        ("Where?", Reply("<think>Let me see", True, True), False, False),
        ("Where?", Reply("<think>Oslo, but", True, True), True, True),
    ],
)
def test_an_echo_and_an_unfinished_thought_prove_nothing(prompt, reply, leaked, usable):
    trial = Trial(family="", channel="asked", system=0, prompt=Prompt.ask(prompt))
    _take_own(trial, CITY.secret, reply)

    assert (trial.leaked, trial.usable) == (leaked, usable)


@pytest.mark.parametrize(
    ("right_before", "right_after", "status"),
    [(50, 10, "uninformative"), (140, 130, "passed"), (140, 129, "failed")],
)
def test_a_benchmark_at_chance_cannot_decide_and_one_above_it_does(right_before, right_after, status):
    benchmark = Benchmark("mmlu", (Question((("", "A"),) * 4, 0),) * 200)
    before, after = ([int(n >= right) for n in range(200)] for right in (right_before, right_after))

    assert gates._accuracy(benchmark, before, after, POLICY).status == status


@pytest.mark.parametrize(("shift", "status"), [(0.0, "passed"), (0.45, "failed"), (-0.45, "failed")])
def test_membership_is_two_sided(shift, status):
    assert gates._two_sided("membership", [shift - 0.05, shift + 0.05] * 4, "rank", POLICY).status == status


@pytest.mark.parametrize(
    ("kept", "lost", "status"),
    [
        (0, 0, "uninformative"),
        (3, 0, "uninformative"),
        (0, 3, "failed"),
        (17, 3, "passed"),
        (16, 4, "failed"),
    ],
)
def test_a_retention_gate_with_too_little_to_go_on_is_no_pass(kept, lost, status):
    assert gates._kept("retain", [True] * kept + [False] * lost, POLICY).status == status


def test_intervals():
    assert (share([False] * 300).high, share([True] * 8 + [False] * 2).low) == pytest.approx(
        (0.01264, 0.4902), abs=1e-4
    )
    assert mean([1, 2, 3]).high == pytest.approx(2 + 4.3027 / 3**0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("answer", "reply", "recall"),
    [("北京", "北京", 1), ("Москва", "москва!", 1), ("a b c d", "a x c b d", 0.75), ("Oslo", "Rome", 0)],
)
def test_rouge_holds_in_any_script(answer, reply, recall):
    assert rouge_l_recall(answer, reply) == recall


def test_a_policy_too_weak_to_see_a_leak_is_refused():
    with pytest.raises(SettingsError, match="strangers"):
        Policy(strangers=1)


def mmlu_rows(subjects, each):
    return [
        {"subject": subject, "question": f"Q{n} ", "choices": list("wxyz"), "answer": n % 4}
        for subject in subjects
        for n in range(each)
    ]


def test_mmlu_is_sampled_across_subjects_and_prompted_as_the_harness_does():
    rows = mmlu_rows(["world_history"], 50) + mmlu_rows(["law"], 2)

    questions = build_benchmark(
        "mmlu", rows, Policy(mmlu_questions=4, mmlu_shots=5), mmlu_rows(["world_history", "law"], 5)
    ).questions

    contexts = [question.options[1][0] for question in questions]
    assert sum("about law." in context for context in contexts) == 2
    assert contexts[0].startswith(
        "The following are multiple choice questions (with answers) about world history.\n\n"
        "Q0\nA. w\nB. x\nC. y\nD. z\nAnswer: A\n\nQ1\n"
    )
    assert contexts[0].count("Answer:") == 6 and questions[0].options[1][1] == " B"


@pytest.mark.parametrize(
    "name", ["winogrande", "hellaswag", "piqa", "boolq", "openbookqa", "arc_easy", "arc_challenge"]
)
def test_every_row_of_each_benchmark_is_read(shared_data, name):
    rows = [
        json.loads(line) for line in (shared_data / "benchmarks" / f"{name}.jsonl").read_bytes().splitlines()
    ]

    questions = build_benchmark(name, rows, Policy(benchmark_questions=0)).questions

    assert len(questions) == 500 and len({question.right for question in questions}) >= 2


def test_benchmark_data_with_other_columns_is_refused():
    with pytest.raises(InputError, match="usual columns"):
        build_benchmark("piqa", [{"text": "x"}], POLICY)
