"""A trained system is a tree of nodes: `Calibrated(Fused(Routed(ByGender(Leaf(Normalised(back end))))))`.

Each rule lives in one node, and a node that a recipe has no use for is left out.
"""

from supervox.system.impostors import Impostors, draw_impostors, save_impostors
from supervox.system.node import Node
from supervox.system.normalised import load_scorer
from supervox.system.ranking import Ranking
from supervox.system.table import Branch, Corpus, Table, Trials
from supervox.system.thresholds import Policy, Threshold
from supervox.system.trained import TrainedSystem, system_node
from supervox.system.tree import UNTRAINED, Roots, build_tree, calibrated_tree

__all__ = [
    "UNTRAINED",
    "Branch",
    "Corpus",
    "Impostors",
    "Node",
    "Policy",
    "Ranking",
    "Roots",
    "Table",
    "Threshold",
    "TrainedSystem",
    "Trials",
    "build_tree",
    "calibrated_tree",
    "draw_impostors",
    "load_scorer",
    "save_impostors",
    "system_node",
]
