"""Train the ranker of remarks, and write its weights into the package.

SESSIONS holds PROJECT/SESSION.json, each with `messages`. labels.csv, beside this file, marks the
sentences that should last in 767 public sessions of 19 projects. It is model-labelled, and holds
only positions.

Each WRITTEN file has lines of LABEL, LANGUAGE and SENTENCE, with tabs between, where LABEL is 2 for
a lasting sentence and 0 for another. The shipped weights had 4,095 model-written ones: personal
facts and talk to coding agents, in ten languages, with the same subjects under both labels.
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memhost.engines.rules import remarks

PENALTY = 4.0
STEPS = 400
WEIGHTS = {"clear": 2.0, "arguable": 1.0, "": 1.0, "written": 0.7}
FOLDS = 6


class Example(NamedTuple):
    project: str
    buckets: list[int]
    lasts: bool
    weight: float


def real_examples(sessions: Path, labels_file: Path) -> list[Example]:
    labels = defaultdict(list)
    with labels_file.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            span = (int(row["start"]), int(row["end"]), row["strength"])
            labels[row["project"], row["session"], int(row["message"])].append(span)
    examples = []
    for path in sorted(sessions.glob("*/*.json")):
        for index, message in enumerate(json.loads(path.read_bytes())["messages"]):
            if message["role"] != "user":
                continue
            spans = labels[path.parent.name, path.stem, index]
            for sentence, found in remarks.featured_sentences(message["content"]):
                hits = [
                    s for start, end, s in spans if start < sentence.end and sentence.start < end
                ]
                strength = max(hits, key=WEIGHTS.get, default="")
                buckets = sorted(found)
                examples.append(Example(path.parent.name, buckets, bool(hits), WEIGHTS[strength]))
    return examples


def written_examples(paths: list[Path]) -> list[Example]:
    """Read written examples. Far more are lasting than of real ones; a feature absorbs that."""
    examples = []
    for line in (line for path in paths for line in path.read_text("utf-8-sig").splitlines()):
        label, _, text = line.split("\t")
        for _, found in remarks.featured_sentences(text):
            buckets = sorted({*found, remarks.bucket_of("=written")})
            examples.append(Example("", buckets, label != "0", WEIGHTS["written"]))
    return examples


def as_sparse(examples: list[Example]) -> tuple[np.ndarray, np.ndarray]:
    rows = np.repeat(np.arange(len(examples)), [len(one.buckets) for one in examples])
    return rows, np.concatenate([one.buckets for one in examples])


def fit(examples: list[Example]) -> np.ndarray:
    """Fit a logistic regression with an L2 penalty, by AdaGrad over the whole set."""
    rows, columns = as_sparse(examples)
    wanted = np.array([one.lasts for one in examples])
    importance = np.array([one.weight for one in examples])
    penalty = np.full(remarks.BUCKETS, PENALTY)
    penalty[[remarks.bucket_of("="), remarks.bucket_of("=written")]] = 0  # the intercepts
    weights, squares = np.zeros(remarks.BUCKETS), np.full(remarks.BUCKETS, 1e-8)
    for _ in range(STEPS):
        errors = (1 / (1 + np.exp(-np.bincount(rows, weights[columns]))) - wanted) * importance
        gradient = np.bincount(columns, errors[rows], remarks.BUCKETS) + penalty * weights
        squares += gradient**2
        weights -= 0.3 * gradient / np.sqrt(squares)
    return weights


def area_under_curve(real: list[Example], written: list[Example]) -> float:
    """Return how often a lasting sentence outranks another, in held-out projects."""
    projects = sorted({one.project for one in real})
    scores, lasts = [], []
    for fold in range(min(FOLDS, len(projects))):
        unseen = projects[fold::FOLDS]
        weights = fit([one for one in real if one.project not in unseen] + written)
        tested = [one for one in real if one.project in unseen]
        scores += [weights[one.buckets].sum() for one in tested]
        lasts += [one.lasts for one in tested]
    scores, lasts = np.array(scores), np.array(lasts)
    return float((scores[lasts][:, None] > scores[~lasts]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("written", type=Path, nargs="*")
    parser.add_argument("--labels", type=Path, default=Path(__file__).with_name("labels.csv"))
    shipped = Path(remarks.__file__).with_name(remarks.WEIGHTS_FILE)
    parser.add_argument("--output", type=Path, default=shipped)
    arguments = parser.parse_args()
    real = real_examples(arguments.sessions, arguments.labels)
    written = written_examples(arguments.written)
    steps = np.round(fit(real + written) / remarks.WEIGHT_UNIT)
    arguments.output.write_bytes(np.clip(steps, -127, 127).astype(np.int8).tobytes())
    print(f"{len(real)} real sentences, {sum(one.lasts for one in real)} lasting; ", end="")
    print(f"{len(written)} written; held-out AUC {area_under_curve(real, written):.2f}")
    print(f"largest weight {np.abs(steps).max():.0f} of 127")


if __name__ == "__main__":
    main()
