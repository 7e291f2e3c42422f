"""The draft reply to a requester. It says only what the evidence shows; square brackets mark the rest."""

from collections import Counter

from efface.core.parts import kind_of
from efface.reports.record import Report
from efface.reports.wording import CLAIM, count, day, listed


def reply_paragraphs(report: Report) -> list[str]:
    (entry,) = report.register
    return [
        "Dear [name],",
        "We are writing about your request to erase personal data, which we received on "
        f"{day(entry.received)}. Our reference is {entry.request_id}. This letter concerns our language "
        "model.",
        *_outcome(report),
        "If you are not satisfied, please write to [contact details]. [Where the GDPR applies: You may "
        "also lodge a complaint with a supervisory authority, and seek a judicial remedy.]",
        f"Yours sincerely,\n[name and position]\n{report.organization or '[organization]'}",
    ]


def _outcome(report: Report) -> list[str]:
    (entry,), attempt = report.register, report.focus
    if entry.outcome == "refused":
        return ["We have decided not to act on your request, for this reason: [the reason]."]
    if entry.outcome == "withdrawn":
        return ["Your request was withdrawn, so we are taking no further action on it."]
    if entry.outcome != "closed" or not (attempt and attempt.decision and attempt.fate == "approval"):
        late = entry.deadline < report.issued.date()
        timing = (
            f"It was due on {day(entry.deadline)}, and we are sorry for the delay."
            if late
            else f"We will write to you again by {day(entry.deadline)}."
        )
        extension = (
            " We have extended the time for our reply, for this reason: [the reason]." * entry.extended
        )
        return [
            "We have not finished our work on your request. Until we tell you otherwise, please assume "
            f"that the model can still give out the information. {timing}{extension}"
        ]
    verdicts = Counter(fact.verdict for fact in attempt.facts)
    found = [
        f"{count(verdicts['erased'], 'item')} that it used to give out no longer appeared"
        * bool(verdicts["erased"]),
        f"{count(verdicts['not_known'], 'item')} did not appear before the change or after it"
        * bool(verdicts["not_known"]),
    ]
    kinds = {kind_of(fact.fact_id) for fact in attempt.facts}
    items = f"{count(len(attempt.facts), 'item')} of information"
    asked = f"Your request listed {items}." if kinds == {"fact"} else f"Your request came to {items}."
    asked += " We searched the model for anything about you, and count that search as one of them." * (
        "subject" in kinds
    )
    return [
        f"{asked} We made a new version of "
        "the model, and tested it with many differently worded attempts to draw that information out. In "
        f"those tests, {listed(list(filter(None, found)))}, beyond what the model guesses about people it "
        "has never heard of.",
        f"The information is therefore {CLAIM.lower()}. No test can prove that a model holds no trace of "
        "it. If you see it again, please send us the question and the answer, and we will look into it "
        "again.",
        f"The new version was approved on {day(attempt.decision.issued)}. [It has been in service since "
        "(date).]",
        "[Say what was done with earlier versions of the model, with the training data and with other "
        "copies of the information, and which recipients were told.]",
    ]
