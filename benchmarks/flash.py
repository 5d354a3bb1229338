"""What exported headers take on a Cortex-M0, and whether the compiled adult models agree with Python."""

import re
import subprocess
from pathlib import Path

import numpy as np

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import SCRATCH, print_header, print_row

_GCC = ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m0", "-mthumb", "-Os"]
_CALLS = re.compile(r'sourcename: "([^"]+)" targetname: "([^"]+)"')
_FRAMES = re.compile(r'title: "([^"]+)" label: "[^"]*?(\d+) bytes')


def footprint(folder: Path) -> tuple[int, int]:
    """The flash of `model_predict` with what it needs of libgcc, and its deepest stack without libgcc's."""
    subprocess.run([*_GCC, "-fcallgraph-info=su", "-c", "-x", "c", "model.h", "-o", "model.o"], cwd=folder, check=True)
    link = ["-nostdlib", "-Wl,-e,model_predict", "model.o", "-lgcc", "-o", "model.elf"]
    subprocess.run([*_GCC, *link], cwd=folder, check=True)
    text, data = subprocess.check_output(["arm-none-eabi-size", "model.elf"], cwd=folder, text=True).split()[6:8]
    graph = (folder / "model.ci").read_text()
    calls, frames = _CALLS.findall(graph), dict(_FRAMES.findall(graph))

    def stack(function: str) -> int:
        return int(frames.get(function, 0)) + max((stack(to) for by, to in calls if by == function), default=0)

    return int(text) + int(data), stack("model_predict")


def rows_that_differ(model: isk.Scorecard, folder: Path) -> tuple[int, int, int]:
    """The test rows of adult, and those on which C and ONNX differ from Python."""
    import onnxruntime

    rows = corpora.labelled_table("adult")[2]
    listed = isk.export(model, folder / "model.onnx", input="float").categories
    isk.export(model, folder / "model.h", input="float", categories="enum")
    numbers = rows.drop(columns=list(listed)).to_numpy(np.float32)
    codes = np.column_stack([rows[column].map(known).fillna(0) for column, known in listed.items()])
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    in_onnx = session.run(["position"], {"x": numbers, "categories": codes.astype(np.int32)})[0]
    (folder / "main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\nint main(void) { model_input_t x;'
        "while (fread(x.numbers, sizeof x.numbers, 1, stdin) && fread(x.categories, sizeof x.categories, 1, stdin))"
        "putchar(model_predict(&x)); }"
    )
    subprocess.run(["gcc", "-O2", "main.c", "-o", "main"], cwd=folder, check=True)
    fed = b"".join(row.tobytes() + more.tobytes() for row, more in zip(numbers, codes.astype(np.uint16), strict=True))
    in_c = np.frombuffer(subprocess.check_output([folder / "main"], input=fed), np.uint8)
    expected = np.searchsorted(model.classes_, model.predict(rows))
    return len(rows), int((in_c != expected).sum()), int((in_onnx != expected).sum())


def main() -> None:
    adult, folder = corpora.labelled_table("adult")[:2], Path(SCRATCH.name)
    threat = isk.Linf(0.1, bounds=(0, 1))
    digits = isk.CompactClassifier(budget=256, threat=threat, random_state=0).fit(*isk.datasets.load_mnist_3v7()[:2])
    scorecard = isk.Scorecard(budget=2048, random_state=0).fit(*adult)
    compact = isk.CompactClassifier(budget=512, random_state=0).fit(*adult)
    limited = {"positive": "spam", "max_false_alarms": 0.01, "random_state": 0}
    filters = {
        "compact, 2 KB, `words:add=10`": isk.CompactClassifier(threat=isk.Words(add=10, attackers=["spam"]), **limited),
        "compact, 4 KB, `typos:5`": isk.CompactClassifier(
            budget="4KB", threat=isk.Typos(5, attackers=["spam"]), **limited
        ),
        "sketch, 4 KB": isk.WMSketch(budget="4KB", random_state=0),
    }
    cases = [
        ("digits, compact, 256 B", digits, {"input": "uint8", "scale": 255}),
        ("digits, compact, 256 B", digits, {"input": "float"}),
        ("digits, compact, 256 B", digits, {}),
        ("adult, scorecard, 2 KB", scorecard, {"input": "float", "categories": "enum"}),
        ("adult, scorecard, 2 KB", scorecard, {"input": "int32", "categories": "enum"}),
        ("adult, scorecard, 2 KB", scorecard, {}),
        ("adult, compact, 512 B", compact, {"input": "float", "categories": "enum"}),
        ("adult, compact, 512 B", compact, {}),
        *((f"SMS, {name}", model.fit(*corpora.sms()[:2]), {}) for name, model in filters.items()),
    ]
    print_header("Bytes on a Cortex-M0", ["Model", "Options", "Tables", "Tokenizer", "Flash", "Stack"])
    for name, model, options in cases:
        written = isk.export(model, folder / "model.h", **options)
        typed = " ".join(f"--{option} {value}" for option, value in options.items())
        sizes = written.table_bytes, written.tokenizer_bytes, *footprint(folder)
        print_row(name, f"`{typed}`" if typed else "", *(f"{size:,}" for size in sizes))
    print_header("The adult scorecard against Python", ["Test rows", "Differ in C", "Differ in ONNX"])
    print_row(*(f"{count:,}" for count in rows_that_differ(scorecard, folder)))
