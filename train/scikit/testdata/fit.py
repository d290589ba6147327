"""Fits a tree, exports it in several ways into a folder, and writes its answers on and beside every threshold."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    export_graphviz,
    export_text,
)

sys.path.insert(0, str(Path(__file__).parent.parent))
from coppice_export import export

folder = Path(sys.argv[1])
names = ["hops", "rate", "offset"]
random = np.random.default_rng(0)
x = np.column_stack([random.integers(0, 256, 2000), random.exponential(0.01, 2000), random.normal(0, 1e6, 2000)])
y = np.array([f"kind {c:02}" for c in (x[:, 0] // 20 + (x[:, 1] > 0.01) * 13 + (x[:, 2] > 0) + (random.random(2000) < 0.1)).astype(int)])
tree = DecisionTreeClassifier(max_depth=9, class_weight="balanced", random_state=0).fit(x, y)

export(tree, str(folder / "exported.json"), names)
ways: dict[str, dict[str, Any]] = {
    "plain": {},
    "fancy": {"filled": True, "node_ids": True, "leaves_parallel": True, "special_characters": True, "impurity": False},
    "unlabelled": {"label": "none"},
    "rounded": {"precision": 3},
    "shares": {"proportion": True},
    "shallow": {"max_depth": 2},
}
for name, options in ways.items():
    export_graphviz(tree, str(folder / f"{name}.dot"), feature_names=names, class_names=list(tree.classes_), **{"precision": 17, **options})
export_graphviz(DecisionTreeRegressor(max_depth=2).fit(x, x[:, 0]), str(folder / "regressor.dot"))
(folder / "text.txt").write_text(export_text(tree))


def write_answers(name: str, rows: np.ndarray) -> None:
    lines = [",".join([*map(repr, row.tolist()), answer]) for row, answer in zip(rows, tree.predict(rows))]
    (folder / name).write_text("\n".join([",".join([*names, "label"]), *lines]))


write_answers("rows.csv", x)
paths, near = tree.decision_path(x).toarray(), []
for node in np.flatnonzero(tree.tree_.children_left >= 0):
    for step in (-1e-7, -3e-8, 0, 3e-8, 1e-7):
        row = x[paths[:, node].argmax()].copy()
        row[tree.tree_.feature[node]] = tree.tree_.threshold[node] * (1 + step)
        near.append(row)
write_answers("thresholds.csv", np.array(near))
