"""Writes a fitted scikit-learn decision tree for `coppice import`.

    from coppice_export import export
    export(classifier, "tree.json", feature_names=["ip_length", "ttl"])
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier


def export(classifier: DecisionTreeClassifier, path: str, feature_names: Sequence[str] | None = None) -> None:
    """The names default to those of the data frame that the tree was fitted on."""
    if not isinstance(classifier, DecisionTreeClassifier) or classifier.n_outputs_ != 1:
        raise TypeError("only a DecisionTreeClassifier with one output can be exported")
    names = getattr(classifier, "feature_names_in_", []) if feature_names is None else feature_names
    if len(names) != classifier.n_features_in_:
        raise ValueError(f"feature_names must name the tree's {classifier.n_features_in_} features")
    tree = classifier.tree_
    if not np.isfinite(tree.threshold).all():
        raise ValueError("the tree splits on missing values: fill them in before training")

    # Older releases store counts and newer ones fractions.
    values = tree.value[:, 0, :]
    counts = values * (tree.weighted_n_node_samples / values.sum(axis=1))[:, None]
    nodes: list[dict[str, Any]] = [
        {
            "feature": int(tree.feature[i]),
            "threshold": _last_value_going_left(tree.threshold[i]),
            "left": int(tree.children_left[i]),
            "right": int(tree.children_right[i]),
            "counts": counts[i].tolist(),
        }
        for i in range(tree.node_count)
    ]
    header = {"format": "coppice-scikit-tree", "version": 1}
    labels = {"features": [str(n) for n in names], "classes": [str(c) for c in classifier.classes_]}
    with open(path, "w", encoding="utf-8") as file:
        json.dump({**header, **labels, "nodes": nodes}, file)


def _last_value_going_left(threshold: float) -> float:
    """scikit-learn rounds a value to 32 bits before it compares; Coppice does not."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    middle = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return middle if np.float32(middle) == below else float(np.nextafter(middle, -np.inf))
