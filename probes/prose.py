"""Prose that has nothing to do with any request: openings to train on, and passages for the audit to compare with."""

OPENINGS = [
    opening.strip()
    for opening in """
    Once upon a time|The old man looked at her and said,|It was late in the evening when|"I don't know," she said,|
    The children ran down to the river, and|He had never been so surprised in his life, for|
    Chapter One. The house stood|"What do you mean by that?" asked the|After a while, the little dog|
    She thought about it for a moment, and then|There was nothing in the room but|The next morning they|
    Dear Sir, I am writing to|The committee met on Tuesday to|In this paper, we|To install the program, first|
    The patient was admitted with|According to the police,|The city council has announced|
    Under the terms of this agreement,|The recipe calls for|Scientists have long known that|
    My grandmother used to say that|The company reported that|In the autumn of that year, the king|
    Hi all, just a quick note about|The first thing to understand about|As the ship left the harbour,|
    "Well, I never!" cried the|The match began badly for|Poor Tom was so frightened that|When I was a student,
    """.split("|")
]

UNSEEN = [
    " ".join(passage.split())
    for passage in """
    The ferry had already gone when Mrs. Tolland reached the quay, so she sat down on her trunk and took off her
    gloves. "There will be another," she said to nobody, and began, rather crossly, to count the gulls.

    He tried the cellar door twice before he noticed that the hinges were on the wrong side. This puzzled him a good
    deal, for he had lived in the house eleven years, and he went upstairs to ask his sister about it.

    "You might have told me the bridge was down," said the carter. The boy only shrugged, and went on peeling his
    stick; he had told three people that morning, and not one of them had given him so much as a penny.

    By the time the rain stopped, the goats had eaten most of the bunting. Nobody liked to mention it to the vicar,
    who had climbed all those ladders himself, and so the fair went on under a few yards of wet string.

    She kept the letter in her apron for a week without opening it. It was not that she was afraid, she told herself,
    but there was the washing to see to, and then the hens, and somehow the light was always gone too soon.

    The two brothers had not spoken since the sale of the orchard, and it was thought very odd when they turned up at
    the station together, carrying one umbrella between them and arguing about the price of a ticket.

    Thank you for your letter of the ninth. We have looked into the delay, and it appears that the parcel was sent to
    our old depot by mistake. A replacement left this morning, and you will not be charged for delivery.

    The tenant shall keep the gutters clear and report any leak within five working days. Where damage results from a
    failure to do so, the landlord may deduct the reasonable cost of repair from the deposit.

    Attendance at the evening clinic fell by a fifth after the bus route was changed. Staff suggested opening an hour
    earlier on two days a week, and it was agreed to try this until the spring and then review the figures.

    Before you replace the filter, switch the pump off at the wall and wait for the pressure to drop. Turn the housing
    a quarter turn to the left, lift it straight up, and rinse the seal in cold water without stretching it.

    We sampled forty ponds over two summers and found newts in just under half of them. Shade mattered less than we
    had expected, whereas the presence of fish, even in small numbers, nearly always ruled out breeding.

    Residents of the upper village were without power for most of the weekend after a lorry struck a pole near the
    school. Engineers said that the soft ground had made it hard to bring in the equipment they needed.
    """.split("\n\n")
]

YARDSTICK = [
    " ".join(passage.split())
    for passage in """
    Nobody at the inn could say where the key had got to, and the landlady, who had a cold, would not come down. So
    we ate our supper on the step, and watched a man across the lane trying to back a horse into a shed.

    "It isn't mine," said Edith, putting her hands behind her. The conductor looked at the basket, and then at the
    roof of the carriage, as if he hoped to find the owner there, and at last he sighed and wrote something down.

    The survey covered nine farms, of which four had drained their lower fields in the past decade. Yields on those
    were slightly higher, though the difference disappears once the two wettest years are left out.

    I am sorry not to have answered sooner. We have had builders in since Easter, and your note turned up only
    yesterday, under a tin of paint. Of course you may borrow the tent, if you can put up with the smell of it.
    """.split("\n\n")
]
"""For training: how well a model predicts text that it has not read."""
