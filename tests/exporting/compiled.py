"""Running exported headers through gcc, and the generated data that the export tests share."""

import shutil
import struct
import subprocess

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SANITIZED = [*STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Each field gets a block of exactly its size, so that the sanitizer sees any read past its end.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"
#define FIELDS %d
int main(void) {
    char *field[FIELDS];
    uint32_t size[FIELDS];
    for (;;) {
        for (int at = 0; at < FIELDS; at++) {
            if (fread(&size[at], 4, 1, stdin) != 1) return 0;
            field[at] = malloc(size[at]);
            if (fread(field[at], 1, size[at], stdin) != size[at]) return 1;
        }
        %s
        for (int at = 0; at < FIELDS; at++) free(field[at]);
    }
}
"""
ARRAY_CALL = """
    if (size[0] != model_FEATURES * sizeof(model_input_t)) return 2;
    printf("%d\\n", model_predict((const model_input_t *)field[0]));"""
TEXT_CALL = 'printf("%d\\n", model_predict(field[0], size[0]));'
TABLE_CALL = """
    model_input_t x;
    memcpy(x.numbers, field[0], sizeof x.numbers);
    for (int at = 1; at < FIELDS; at++) x.strings[at - 1].utf8 = field[at], x.strings[at - 1].length = size[at];
    printf("%d\\n", model_predict(&x));"""


def run(folder, source, data=b"", flags=()):
    (folder / "main.c").write_text(source)
    subprocess.run([*SANITIZED, *flags, "main.c", "-o", "main"], cwd=folder, check=True)
    # The leak checker needs ptrace, which containers often deny, and the header allocates nothing.
    environment = {"ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.run([folder / "main"], input=data, stdout=subprocess.PIPE, check=True, env=environment).stdout


def run_rows(folder, call, rows, flags=()):
    data = b"".join(struct.pack("=I", len(field)) + field for row in rows for field in row)
    return np.array(run(folder, DRIVER % (len(rows[0]), call), data, flags).split())


def c_predictions(model, folder, X, flags=(), **options):
    """Export the model, and return the class position that the compiled header gives each row of X."""
    isk.export(model, folder / "model.h", **options)
    dtype = {"float": "float32"}.get(name := options.get("input", "double"), name)
    if isinstance(X, list):
        call, rows = TEXT_CALL, [[utf8(text)] for text in X]
    elif isinstance(X, pd.DataFrame) and (strings := model.model_.features.strings):
        numbers = X.drop(columns=strings).to_numpy(dtype)
        cells = X[strings].fillna("").to_numpy()
        call, rows = TABLE_CALL, [[row.tobytes(), *map(utf8, more)] for row, more in zip(numbers, cells, strict=True)]
    else:
        call, rows = ARRAY_CALL, [[row.tobytes()] for row in np.asarray(X, dtype)]
    return run_rows(folder, call, rows, flags).astype(int)


def python_predictions(model, X):
    return np.searchsorted(model.classes_, model.predict(X))


def utf8(text):
    return text if isinstance(text, bytes) else text.encode()


def object_file(folder, optimisation):
    """The bytes of constant data in the compiled header, and the symbols that it needs from elsewhere."""
    flags = [optimisation, "-fno-stack-protector", "-fno-pie", "-c", "-x", "c", "model.h", "-o", "model.o"]
    subprocess.run([*STRICT, *flags], cwd=folder, check=True)
    sections = subprocess.check_output(["size", "-A", "model.o"], cwd=folder, text=True).splitlines()
    sizes = [int(line.split()[1]) for line in sections if line.startswith((".rodata", ".data", ".bss"))]
    return sum(sizes), subprocess.check_output(["nm", "-u", "model.o"], cwd=folder, text=True).split()


def noisy_labels(rng, X, classes):
    return (X @ rng.normal(size=(X.shape[1], classes)) + rng.normal(size=(len(X), classes)) / 2).argmax(axis=1)


def numbers(classes, *, unlike=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 40))
    return X * (10.0 ** rng.integers(-2, 3, 40) if unlike else 1), noisy_labels(rng, X, classes)


def texts(classes):
    rng = np.random.default_rng(1)
    words = ["Straße", "STRASSE", "ΣΟΦΟΣ", "σοφος", "İstanbul", "ﬃx", "日本語", "été", "e\u0301", "𐐀𐐨", "Привет", "٣"]
    words += [f"Word{number}" for number in range(200)]
    odds = 1 / np.arange(5, 5 + len(words))
    chosen = [rng.choice(len(words), rng.integers(0, 25), p=odds / odds.sum()) for _ in range(600)]
    gaps = [" ", ", ", "—", "🙂", "\n", "_", "\0"]
    X = ["".join(words[at] + gaps[rng.integers(len(gaps))] for at in row)[:-1] for row in chosen]
    return X, noisy_labels(rng, np.array([np.bincount(row, minlength=len(words)) for row in chosen]), classes)


def table(classes):
    """Numbers with gaps, a category and a text."""
    rng = np.random.default_rng(2)
    X, colours = rng.normal(size=(600, 3)), rng.integers(0, 6, 600)
    spellings = np.array(["red", " Red\t", "GRÜN", "grün", "ß / *", None], object)
    frame = pd.DataFrame({"amount": np.round(X[:, 0] * 900 + 3000), "colour": spellings[colours]})
    frame = frame.assign(age=np.round(X[:, 1] * 9 + 40), text=texts(2)[0], rate=np.round(X[:, 2] * 2))
    frame.loc[rng.random(600) < 0.1, "amount"] = frame.loc[rng.random(600) < 0.1, "rate"] = np.nan
    return frame, noisy_labels(rng, np.column_stack([X, np.eye(6)[colours], texts(2)[1]]), classes)
