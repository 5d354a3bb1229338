"""The examples, and every Python and console block in the docs, run as written."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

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
def test_page(page, cli):
    assert cli("samples").status == 0
    names = {}
    for language, title, code in BLOCK.findall(page.read_text()):
        if title and language == "toml":
            assert not Path(title).exists() or tomllib.loads(Path(title).read_text()) == tomllib.loads(code)
            Path(title).write_text(code)
        elif language == "python" and not code.startswith(("# needs a cluster", "--8<--")):
            exec(compile(code, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ ironsketch (.+)", code.replace("\\\n", ""), re.MULTILINE):
                ran = cli(*shlex.split(line, comments=True))
                assert ran.status == 0, (line, ran.err)
