"""Commands, each paired with a scikit-learn script on a file of a given size."""

import functools
import gzip
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from benchmarks import corpora
from benchmarks.harness import IRONSKETCH, SCRATCH, Pair, command

READERS = {
    "csv": "pandas.read_csv(path, engine='pyarrow')",
    "csv.gz": "pandas.read_csv(path, engine='pyarrow')",
    "parquet": "pandas.read_parquet(path)",
    "jsonl": "pandas.read_json(path, lines=True, engine='pyarrow')",
}
_LATER_VERBS = {
    "predict": ((), "print('\\n'.join(map(str, joblib.load(kept).predict(X).tolist())))"),
    "audit": (
        ("--threat", "linf:0.1"),
        "import numpy; model = joblib.load(kept); fall = 0.1 * abs(model[1].coef_ / model[0].scale_).sum(); "
        "print(numpy.mean(model.decision_function(X) * (2 * y - 1) > fall))",
    ),
}


@functools.cache
def written(rows: int, suffix: str) -> tuple[Path, str]:
    """A file, and the Python that reads it into X and y."""
    path, (X, y) = Path(SCRATCH.name, f"{rows}-images-idx3.{suffix}"), corpora.numbers(rows, 20)
    if suffix in READERS:
        import pandas as pd

        frame = pd.DataFrame(X).add_prefix("n").assign(label=y)
        write = {"parquet": frame.to_parquet, "jsonl": functools.partial(frame.to_json, orient="records", lines=True)}
        if suffix == "csv.gz":
            path.write_bytes(gzip.compress(written(rows, "csv")[0].read_bytes(), 1))
        else:
            write.get(suffix, functools.partial(frame.to_csv, index=False))(path)
        return path, f"import pandas; X = {READERS[suffix]}; y = X.pop('label')"
    if suffix == "svm":
        dump_svmlight_file(X, y, str(path))
        return path, "import sklearn.datasets as d; X, y = d.load_svmlight_file(path); X = X.toarray()"
    if suffix == "npz":
        np.savez(path, X=X, y=y)
        return path, "import numpy; X, y = numpy.load(path).values()"
    path.write_bytes(np.array([0x802, rows, 20], ">u4").tobytes() + (X * 20 + 128).astype(np.uint8).tobytes())
    labels = path.with_name(path.name.replace("images-idx3", "labels-idx1"))
    labels.write_bytes(np.array([0x801, rows], ">u4").tobytes() + y.astype(np.uint8).tobytes())
    return (
        path,
        "from numpy import fromfile; X = fromfile(path, 'u1', offset=12).reshape(-1, 20); "
        f"y = fromfile({str(labels)!r}, 'u1', offset=8)",
    )


def on_files(rows: int, verb: str, suffix: str) -> Pair:
    (path, reader), model = written(rows, suffix), Path(SCRATCH.name, "m.isk")
    start = f"import joblib; path = {str(path)!r}; kept = path + '.joblib'; {reader}; "
    fit = (
        "from sklearn import linear_model as m, pipeline as p, preprocessing as s; model = "
        "p.make_pipeline(s.StandardScaler(), m.SGDClassifier('log_loss', max_iter=1, tol=None)).fit(X, y); "
        "joblib.dump(model, kept)"
    )
    train = (
        command(*IRONSKETCH, "train", path, "--epochs", "1", "-o", model),
        command(sys.executable, "-c", start + fit),
    )
    if verb == "train":
        return train
    train[0](), train[1]()
    options, script = _LATER_VERBS[verb]
    return command(*IRONSKETCH, verb, model, path, *options), command(sys.executable, "-c", start + script)
