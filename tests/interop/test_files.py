"""A pipeline must score a file's rows as it scores the frame that pandas makes of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ironsketch.interop.files import read_labelled
from ironsketch.readers.options import ReadOptions


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        (["02139", "10001", "00501"], {}),
        (["02139", "10001", ""], {}),
        (["True", "False", ""], {}),
        ([2**60, 2**60 + 1, 2**60 + 2], {}),
        ([0.1, 0.2, 0.3], {"dtype": {"code": np.float32}}),
        (["2024-01-01", "2024-01-02", "2024-01-03"], {"parse_dates": ["code"]}),
        ([" shop", " web", " ?"], {"skipinitialspace": True}),
        ([' "shop"', " web", " ?"], {"quotechar": "'", "converters": {"code": lambda cell: cell.replace('"', "")}}),
        (["shop", " shop", "web"], {}),
    ],
)
def test_encoded_cells_come_as_the_encoder_knows_them(tmp_path, cells, reading):
    path = tmp_path / "rows.csv"
    path.write_text("label,code,amount\n" + "".join(f"{row % 3},{cells[row % 3]},{row}\n" for row in range(30)))
    frame = pd.read_csv(path, **reading)
    y, encoder = frame.pop("label"), OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(make_column_transformer((encoder, ["code"])), LogisticRegression()).fit(frame, y)
    X, _ = read_labelled(model, [path], ReadOptions())
    assert model.score(frame, y) == 1
    assert np.array_equal(model.decision_function(X), model.decision_function(frame))
