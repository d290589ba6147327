"""Run scikit-learn's baselines on two tables and print the figures as JSON.

usage: peers.py mlp|novelty TRAIN.csv TEST.csv LABEL FEATURE,... [WIDTH,...]
"""

import csv
import json
import sys
import time
import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

Table = tuple[np.ndarray, np.ndarray]


def read(path: str, label: str, features: list[str]) -> Table:
    with open(path, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    values = np.array([[float(row[name]) for name in features] for row in rows])
    # The baselines take packet lengths as they are, and the logarithm of all else.
    lengths = np.array([name.startswith("len_") for name in features])
    values = np.where(lengths, values, np.sign(values) * np.log1p(np.abs(values)))
    return values, np.array([row[label] for row in rows])


def mlp(train: Table, test: Table, hidden: list[int]) -> dict[str, object]:
    epochs = 200 if len(train[1]) > 10_000 else 2000
    start = time.process_time()
    network = MLPClassifier(hidden, max_iter=epochs, random_state=0).fit(*train)
    return {
        "cpu_seconds": time.process_time() - start,
        "f1": f1_score(test[1], network.predict(test[0]), average="weighted"),
    }


def novelty(train: Table, test: Table) -> dict[str, object]:
    forest = RandomForestClassifier(random_state=0).fit(*train)
    neighbours = NearestNeighbors(n_neighbors=1).fit(train[0])
    radius = np.percentile(neighbours.kneighbors()[0], 99)
    known = np.isin(test[1], train[1])
    return {
        "forest_accuracy": forest.score(test[0][known], test[1][known]),
        "forest_flags": (forest.predict_proba(test[0]).max(axis=1) < 0.8).tolist(),
        "neighbour_flags": (neighbours.kneighbors(test[0])[0][:, 0] > radius).tolist(),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    kind, train_path, test_path, label, features, *widths = sys.argv[1:]
    train, test = (read(path, label, features.split(",")) for path in (train_path, test_path))
    scaler = StandardScaler().fit(train[0])
    train, test = ((scaler.transform(values), labels) for values, labels in (train, test))
    if kind == "mlp":
        print(json.dumps(mlp(train, test, [int(width) for width in widths[0].split(",")])))
    else:
        print(json.dumps(novelty(train, test)))


if __name__ == "__main__":
    main()
