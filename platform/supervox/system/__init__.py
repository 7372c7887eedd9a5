"""A trained system is a tree of nodes: `Calibrated(Fused(Routed(ByGender(Leaf(Normalised(back end))))))`.

Each rule lives in one node, and a node that a recipe has no use for is left out.
"""
