"""What small text models give for their bytes: accuracy with word pairs, and flash on a Cortex-M0."""

import subprocess
from pathlib import Path

import ironsketch as isk
from benchmarks import corpora
from benchmarks.accuracy import spread
from benchmarks.detectors import fits
from benchmarks.harness import SCRATCH, print_header, print_row

CORTEX_M0 = ["arm-none-eabi-gcc", "-std=c99", "-mcpu=cortex-m0", "-mthumb", "-Os", "-ffunction-sections", "-nostdlib"]


def word_pairs() -> None:
    print_header("Reviews with word pairs", ["Budget", "Accuracy, %", "Most bytes"])
    data = corpora.reviews()
    for budget in ("8KB", "32KB"):
        models = fits(isk.CompactClassifier(budget=budget, word_pairs=True), data)
        most_bytes = max(model.nbytes_ for model in models)
        print_row(budget, spread([model.score(*data[2:]) for model in models]), f"{most_bytes:,}")


def flash_bytes(header: Path) -> int:
    """The code and data that a call of `predict` links in, with the compiler's helpers."""
    program = header.with_suffix(".elf")
    only_predict = f"-Wl,--gc-sections,--entry={header.stem}_predict"
    subprocess.run([*CORTEX_M0, only_predict, "-x", "c", header, "-lgcc", "-o", program], check=True)
    code, data, *_ = subprocess.check_output(["arm-none-eabi-size", program], text=True).splitlines()[1].split()
    return int(code) + int(data)


def flash() -> None:
    print_header("SMS filters on a Cortex-M0, in bytes", ["Model", "Weights", "Unicode table", "Code", "Flash in all"])
    limited, header = {"positive": "spam", "max_false_alarms": 0.01}, Path(SCRATCH.name) / "sms.h"
    for name, model in {
        "4KB, `typos:5`": isk.CompactClassifier(budget="4KB", threat=isk.Typos(5, attackers=["spam"]), **limited),
        "2KB, `words:add=10`": isk.CompactClassifier(threat=isk.Words(add=10, attackers=["spam"]), **limited),
        "`WMSketch`, 4KB": isk.WMSketch(budget="4KB"),
    }.items():
        written = isk.export(model.set_params(random_state=0).fit(*corpora.sms()[:2]), header)
        parts, total = (written.table_bytes, written.tokenizer_bytes), flash_bytes(header)
        print_row(name, *(f"{size:,}" for size in (*parts, total - sum(parts), total)))
