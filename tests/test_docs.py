"""The examples, and every Python and console block in the docs, run as written."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

import ironsketch as isk
from tests.samples import blobs, messages, payments, write_libsvm

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console|toml)(?: title=\"(.+?)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]


@pytest.mark.parametrize(
    ("example", "product"),
    [("spam_filter.py", "spam.isk"), ("fraud_pipeline.py", "fraud_audit.html"), ("digits_to_c.py", "digits.h")],
)
def test_example(example, product, cli):
    runpy.run_path(str(ROOT / "examples" / example))
    assert Path(product).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, cli, digits):
    for name, seed in (("train", 0), ("test", 1)):
        pd.DataFrame(dict(zip(("text", "label"), messages(1000, seed), strict=True))).to_csv(
            f"messages-{name}.csv", index=False
        )
        frame, y = payments(seed=seed)
        frame.assign(label=y).to_csv(f"payments-{name}.csv", index=False)
    write_libsvm(Path("rows.svm"), *blobs())
    X, y = (part[:500] for part in digits[:2])
    isk.CompactClassifier(budget=256, random_state=0).fit(X, y).save("digits.isk")
    isk.WMSketch(size=64, random_state=0).fit(*messages()).save("spam.isk")
    names = {}
    for language, title, code in BLOCK.findall(page.read_text()):
        if title and language == "toml":
            Path(title).write_text(code)
        elif language == "python" and not code.startswith(("# needs a cluster", "--8<--")):
            exec(compile(code, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ ironsketch (.+)", code.replace("\\\n", ""), re.MULTILINE):
                ran = cli(*shlex.split(line, comments=True))
                assert ran.status == 0, (line, ran.err)
