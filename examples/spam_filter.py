"""Audit and harden a spam filter. The messages are generated; put your own strings and labels in their place."""

import numpy as np

import ironsketch as isk

rng = np.random.default_rng(0)
WORDS = {
    "spam": ["free", "prize", "winner", "cash", "claim", "urgent", "offer", "you", "call", "now"],
    "ham": ["lunch", "meeting", "thanks", "home", "sorry", "later", "mum", "you", "call", "now"],
}
labels = rng.choice(["spam", "ham"], 2000, p=[0.2, 0.8])
texts = [" ".join(rng.choice(WORDS[label], 7)) for label in labels]
train, test = (texts[:1500], labels[:1500]), (texts[1500:], labels[1500:])

threat = isk.Words(add=10, attackers=["spam"])

plain = isk.WMSketch(random_state=0).fit(*train)
audit = isk.audit(plain, *test, threat)
audit.to_html("spam_audit.html")
print(audit)

hardened = isk.CompactClassifier(budget="2KB", threat=threat, positive="spam", max_false_alarms=0.01, random_state=0)
hardened.fit(*train).save("spam.isk")
certificate = isk.certify(hardened, *test, threat)
print(f"Hardened: {hardened.nbytes_} bytes, and {certificate.recall['spam']:.1%} of spam is caught whatever is added.")
assert certificate.recall["spam"] > 0.9
