"""scikit-learn's side of the comparisons in peer_test.go. A table's last column is its label."""

import json
import sys
import time

import numpy as np
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier


def load(path: str) -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.float32)
    return table[:, :-1], table[:, -1].astype(np.int32)


def best_depth(training: str, test: str) -> dict[str, float]:
    """Each score is that of the depth that is best on the test rows."""
    (x, y), (test_x, test_y) = load(training), load(test)
    trees = [DecisionTreeClassifier(max_depth=depth, random_state=0).fit(x, y) for depth in [*range(6, 27), None]]
    answers = [tree.predict(test_x) for tree in trees]
    averages = {"f1": "binary" if y.max() == 1 else "macro", "weighted_f1": "weighted"}
    return {name: max(f1_score(test_y, a, average=average) for a in answers) for name, average in averages.items()}


def fit_time(training: str) -> dict[str, float]:
    start = time.perf_counter()
    x, y = load(training)
    loaded, cpu = time.perf_counter(), time.process_time()
    tree = DecisionTreeClassifier(random_state=0).fit(x, y)
    fit = time.perf_counter() - loaded
    return {"load_s": loaded - start, "fit_s": fit, "fit_cpu_s": time.process_time() - cpu, "leaves": int(tree.get_n_leaves())}


if __name__ == "__main__":
    json.dump(best_depth(*sys.argv[1:3]) if len(sys.argv) > 2 else fit_time(sys.argv[1]), sys.stdout)
