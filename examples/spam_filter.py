"""Audit and harden a spam filter. The messages are generated; put your own strings and labels in their place."""

import ironsketch as isk

train, test = isk.datasets.make_messages(4000, seed=0), isk.datasets.make_messages(2000, seed=1)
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
