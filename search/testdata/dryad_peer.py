"""Time the Dryad authors' search and compile, and print the seconds of the fastest run of either variant.

usage: dryad_peer.py TREE.json STAGES ALPHA, in a scratch copy of their repository
"""

import contextlib
import copy
import importlib
import io
import json
import sys
import time
from typing import Any

RUNS = 3


def adapt(peer: Any, search: Any, tree: Any, stages: int, alpha: float) -> float:
    for shared in (peer.THDDEPTH, peer.THDBONUS, peer.FOUNDED):
        del shared[:]
    start = time.perf_counter()
    form, depth, bit = search(tree, stages=stages, alpha=alpha)
    prune = peer.prune_util
    tree = prune.soft_prune(prune.soft_prune_mark(prune.hard_prune(tree, 0, depth)))
    peer.complier(tree, form, bit, stages=stages)
    return time.perf_counter() - start


def main() -> None:
    sys.path.insert(0, ".")
    peer = importlib.import_module("install_process")
    with open(sys.argv[1], encoding="utf-8") as file:
        tree = json.load(file)
    stages, alpha = int(sys.argv[2]), float(sys.argv[3])
    with contextlib.redirect_stdout(io.StringIO()):
        seconds = min(
            adapt(peer, search, copy.deepcopy(tree), stages, alpha)
            for search in (peer.evaluator, peer.evaluator_mthread)
            for _ in range(RUNS)
        )
    print(seconds)


if __name__ == "__main__":
    main()
