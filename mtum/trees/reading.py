"""A tree's nodes as a table, with the way to each in words."""

import pandas as pd

from mtum.inputs.feature import Feature
from mtum.trees.binning import Bins
from mtum.trees.conditions import describe, read_conditions
from mtum.trees.machine import unpack_bits
from mtum.trees.nodes import LEAF, Nodes
from mtum.typing import Array


def describe_nodes(nodes: Nodes, bins: Bins, features: list[Feature], gaps: Array) -> pd.DataFrame:
    """A row per node. ``position`` numbers the nodes so that left comes before right."""
    rows: dict[int, dict] = {}
    # For each feature met on the way down, the bins that can still reach the node.
    pending: list[tuple[int, int, int, dict[int, Array]]] = [(0, -1, 0, {})]
    while pending:
        node, parent, depth, reach = pending.pop()
        conditions = read_conditions(reach, features, bins, gaps)
        newest = conditions[list(reach).index(nodes.feature[parent])] if node else "all"
        rows[node] = {
            "parent": parent,
            "depth": depth,
            "position": len(rows),
            "condition": str(newest),
            "rule": describe(conditions) or "all",
            "leaf": nodes.child[node] == LEAF,
        }
        if nodes.child[node] != LEAF:
            j, left_child = int(nodes.feature[node]), int(nodes.child[node])
            left, held = unpack_bits(nodes.goes_left[node], bins.sizes[j]), reach.get(j, True)
            pending.append((left_child + 1, node, depth + 1, reach | {j: held & ~left}))
            pending.append((left_child, node, depth + 1, reach | {j: held & left}))
    return pd.DataFrame.from_dict(rows, orient="index").sort_index().rename_axis("node")
