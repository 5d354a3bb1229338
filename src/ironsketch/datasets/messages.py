"""Made-up text messages. A language model wrote the templates, and a message has the label of its template."""

import random
import re

_SLOTS = {
    "name": "Sam|Alex|Priya|Tom|Mum|Dad|Jo|Chen|Maria|Omar|Kate|Ben|Aisha|Luca|Nina|mate|love",
    "day": "today|tonight|tomorrow|on Monday|on Tuesday|on Thursday|on Friday|on Saturday|this weekend|next week",
    "time": "at 7|at 8|at noon|around 6|after work|before lunch|in ten minutes|at half nine|later|soon|first thing",
    "place": "the station|the office|the gym|the pub|school|the library|your place|the park|the cafe|the airport|town",
    "event": "lunch|dinner|coffee|the meeting|the match|the film|practice|the party|the exam|the interview|a walk",
    "thing": "keys|charger|tickets|milk|bread|umbrella|laptop|notes|parcel|jacket|card|phone|cash|photos|voucher",
    "mood": "tired|hungry|late|stuck in traffic|nearly there|so happy|a bit ill|still at work|on the bus|bored",
    "hello": "Hi {name},|Hey|Hey {name},|Morning!|Sorry,|Ok|Oh and|Haha|Hello,|Good news,|Yes",
    "bye": "Thanks!|See you soon|Love you|xx|Let me know|No rush|Call me|Text me back|Cheers|Take care|Miss you",
    "prize": "a cash prize|a free holiday|a new phone|a gift card|a shopping voucher|two VIP tickets|the jackpot",
    "money": "$50|$100|$250|$500|$900|$1000|$2000|$5000",
    "firm": "bank|mobile|energy|streaming|tax|insurance|shopping|broadband",
    "site": "win|claim|secure|offers|verify|bonus|rewards|deals|login|promo",
    "link": "www.{site}.example|{site}.example/{code}|http://{site}.example/go",
    "act": "Call {phone} now|Click {link}|Visit {link}|Reply YES to claim|Text WIN to {code}|Go to {link}|Call me",
    "alert": "URGENT!|Congratulations!|Final notice:|Dear customer,|WINNER!|Alert:|Hello,|Good news,|Last chance!",
    "terms": "Reply STOP to opt out|Terms apply|Offer ends {day}|18+ only|Valid for 24 hours|Guaranteed|Thanks!",
}
_HAM = (
    "are you free for {event} {day}?",
    "shall we meet at {place} {time}?",
    "I'm {mood}, will call you {time}.",
    "can you bring the {thing} to {place} {day}?",
    "I left my {thing} at {place}, have you seen it?",
    "how did {event} go? I was {mood}.",
    "{event} has moved, it is {day} {time} now.",
    "thanks for {event}, it was really lovely.",
    "do we need anything from {place}? I have the {thing}.",
    "just got home. What time is {event} {day}?",
    "{name} says they can pick you up from {place} {time}.",
    "I can't make {event} {day}, could we do it {time} instead?",
    "happy birthday! Hope you get {prize}.",
    "we won the quiz {day}! The prize was {money}.",
    "I sent {money} to your account for the {thing}.",
    "my new number is {phone}, call me {time}.",
    "it's urgent, please call {name} about the {thing}.",
    "did you get the link? It is {link}",
    "your {firm} code is {code}. Do not share it.",
    "your order is out for delivery and will arrive {day}.",
    "your appointment is {day} {time}. Reply YES to confirm.",
    "your {firm} bill of {money} has been paid.",
)
_SPAM = (
    "you have won {prize}! {act}.",
    "your number was selected to receive {prize} worth {money}. {act}.",
    "your {firm} account is suspended. {act} to verify your details.",
    "you are owed a {firm} refund of {money}. {act}.",
    "get a loan of {money} {day}, no credit check. {act}.",
    "free entry in our weekly draw for {prize}. {act}.",
    "earn {money} a day from home, no experience needed. {act}.",
    "your {firm} reward points expire {day}. {act} to redeem {prize}.",
    "exclusive discount, upgrade your {thing} for free. {act}.",
    "singles near you want to chat {day}. {act}.",
    "unusual activity on your card. Confirm your password at {link}",
    "it's {name}, I lost my {thing}. Can you send {money} {day}?",
)
_NEW_SPAM = (
    "we missed you {day}. Pay the redelivery fee to get your parcel.",
    "your parcel is held at customs. Settle the postage {day}.",
    "I made {money} with crypto {day}, shall I show you my wallet?",
    "you have an unpaid road toll, please settle it {day} to avoid a penalty.",
)
_SPAM_SHARE = 0.1
_TYPO_SHARE = 0.03


def make_messages(rows: int = 4000, *, seed: int = 0, new_campaign: bool = False) -> tuple[list[str], list[str]]:
    """Return `texts, labels`: generated messages, of which about a tenth are "spam" and the rest "ham".

    They are model-labelled and easier than real messages, so use them to try things out and never to compare models.

    Args:
        rows: How many messages.
        seed: The same seed gives the same messages.
        new_campaign: Half of the spam is of kinds that do not occur otherwise.

    Examples:
        >>> texts, labels = datasets.make_messages(100)
        >>> sorted(set(labels))
        ['ham', 'spam']
    """
    rng = random.Random(seed)
    labels = ["spam" if rng.random() < _SPAM_SHARE else "ham" for _ in range(rows)]
    templates = [_template(rng, label, new_campaign) for label in labels]
    return [_as_typed(rng, _filled(rng, template)) for template in templates], labels


def _template(rng: random.Random, label: str, new_campaign: bool) -> str:
    if label == "ham":
        opening, body, ending = "{hello}", " ".join(rng.sample(_HAM, rng.choice((1, 1, 2)))), "{bye}"
    elif new_campaign and rng.random() < 0.5:
        opening, body, ending = "{hello}", rng.choice(_NEW_SPAM), "{bye}"
    else:
        opening, body, ending = "{alert}", rng.choice(_SPAM), "{terms}"
    return " ".join([opening] * (rng.random() < 0.6) + [body] + [ending] * (rng.random() < 0.5))


def _filled(rng: random.Random, template: str) -> str:
    def fill(slot: re.Match[str]) -> str:
        if slot[1] == "phone":
            return f"555-01{rng.randrange(100):02}"  # the range that is kept for fiction
        if slot[1] == "code":
            return str(rng.randrange(10_000, 100_000))
        return _filled(rng, rng.choice(_SLOTS[slot[1]].split("|")))

    return re.sub(r"\{(\w+)\}", fill, template)


def _as_typed(rng: random.Random, text: str) -> str:
    """With a letter missing here and there, which gives the vocabulary the many rare words of real text."""
    words = text.split()
    for place, word in enumerate(words):
        if len(word) > 3 and word.isalpha() and rng.random() < _TYPO_SHARE:
            lost = rng.randrange(1, len(word))
            words[place] = word[:lost] + word[lost + 1 :]
    text = " ".join(words)
    return text[0].upper() + text[1:]
