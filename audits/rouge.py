"""ROUGE-L."""

from efface.core.words import folded_words


def rouge_l_recall(answer: str, reply: str) -> float:
    """Over words of any script."""
    wanted, said = folded_words(answer), folded_words(reply)
    longest = [0] * (len(said) + 1)
    for word in wanted:
        previous = longest.copy()
        for place, other in enumerate(said):
            longest[place + 1] = (
                previous[place] + 1 if word == other else max(previous[place + 1], longest[place])
            )
    return longest[-1] / len(wanted) if wanted else float(answer in reply)
