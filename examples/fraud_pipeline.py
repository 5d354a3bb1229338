"""Audit a scikit-learn fraud pipeline under column rules, on generated payments. It needs pandas."""

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ironsketch as isk

cells, labels = isk.datasets.make_payments(4000)
payments = pd.DataFrame(cells)
columns = make_column_transformer((OneHotEncoder(), ["channel"]), remainder=StandardScaler())
pipeline = make_pipeline(columns, LogisticRegression()).fit(payments[:3000], labels[:3000])

threat = isk.Columns(
    {
        "amount": isk.Rule(down=100, min=1),  # a smaller payment
        "account_days": isk.Rule(up=3, step=1),  # wait a few days
        "channel": isk.Rule(to={"web": ["shop"]}),
    },
    attackers=["fraud"],
)
audit = isk.audit(pipeline, payments[3000:], labels[3000:], threat, train=(payments[:3000], labels[:3000]))
audit.to_html("fraud_audit.html")
print(audit)

attack = isk.attack(pipeline, payments[3000:], labels[3000:], threat)
assert pipeline.score(attack.X, labels[3000:]) == audit.certified_accuracy
