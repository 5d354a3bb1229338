import unicodedata

from ironsketch.threats.text.disguises import RESPELLINGS, pasted


def test_each_respelling():
    disguised = {name: respell("Free TV, a 2nd") for name, respell in RESPELLINGS.items()}
    assert disguised["doubled letters"] == "FFree TTV, aa 2nnd"
    assert disguised["leetspeak"] == "Fr33 TV, 4 2nd"
    assert disguised["dots"] == "Fr.ee T.V, a 2n.d"
    assert disguised["invisible characters"] == disguised["dots"].replace(".", "\u200b\ufe0f")
    assert disguised["look-alikes"] == "Fr\u0435\u0435 \u0422V, \u0430 2nd"
    assert not disguised["full-width letters"].isascii()
    assert unicodedata.normalize("NFKC", disguised["full-width letters"]) == "Free TV, a 2nd"


def test_ordinary_texts_are_pasted_in_turn():
    assert pasted(["win", "cash"], ["a", "b", "c", "d"]) == ["win a b c", "cash d a b"]
