"""Detectors as a user would write them, with nothing but `rumorwatch.api`."""

import json
from collections import Counter

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from rumorwatch import api

bayes = MultinomialNB(alpha=0.5)


class WordCounts(api.Detector):
    """Naive Bayes on the words of a cascade's posts."""

    reads_text = True

    def fit(self, data):
        counts = [Counter() for _ in data.classes]
        for graph, target in zip(data.last_window.graphs(), data.targets, strict=True):
            counts[target].update(" ".join(graph.texts).split())
        words = sorted(set().union(*counts))
        self.logs = {word: [np.log((own[word] + 1) / (own.total() + len(words))) for own in counts] for word in words}

    def predict(self, evidence, window):
        none = 0 * np.array(next(iter(self.logs.values())))
        words = [" ".join(graph.texts).split() for graph in evidence.graphs()]
        logs = np.array([sum((self.logs.get(word, none) for word in own), none) for own in words])
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def save(self):
        return api.Saved({"words.json": json.dumps(self.logs).encode()})

    @classmethod
    def load(cls, saved, manifest):
        detector = cls()
        detector.logs = json.loads(saved.files["words.json"])
        return detector
