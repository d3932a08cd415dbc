"""The rules for trees and WL labels, written plainly and sharing no code with the product."""

import math
from collections import Counter
from functools import cache

MASK = 2**64 - 1


def mix(value):
    value = (value + 0x9E3779B97F4A7C15) & MASK
    value = ((value ^ (value >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    value = ((value ^ (value >> 27)) * 0x94D049BB133111EB) & MASK
    return value ^ (value >> 31)


def key(name):
    data = str(name).encode()
    value = mix(len(data))
    for start in range(0, len(data), 8):
        value = mix(value ^ int.from_bytes(data[start : start + 8], "big"))
    return value


def window_tree(events, cascade, seconds):
    """Each node's parent in one window, or None if the cascade has no root."""
    best = {}
    for event in events:
        if event.cascade == cascade and event.kind != "delete":
            parent = cascade if event.parent is None else event.parent
            copy = (event.time, key(parent), parent)
            best[event.id] = min(best.get(event.id, copy), copy)
    if cascade not in best:
        return None
    named = {node: parent for node, (time, _, parent) in best.items() if time <= best[cascade][0] + seconds}
    del named[cascade]

    def on_cycle(node):
        at = node
        for _ in named:
            at = named.get(at)
            if at == node:
                return True
        return False

    parents = {node: up if up in named and not on_cycle(node) else cascade for node, up in named.items()}
    return parents | {cascade: None}


def children_of(parents):
    children = {node: [] for node in parents}
    for node, parent in parents.items():
        if parent is not None:
            children[parent].append(node)
    return children


def tag(children):
    return math.floor(math.log2(1 + len(children)))


def wl_counts(parents, iterations):
    children = children_of(parents)

    @cache
    def label(node, iteration):
        if iteration == 0:
            return mix(tag(children[node]))
        below = sum(label(child, iteration - 1) for child in children[node])
        return mix((mix(label(node, iteration - 1)) + below) & MASK)

    return Counter(f"{i}:{label(node, i) >> 4:015x}" for node in parents for i in range(iterations + 1))
