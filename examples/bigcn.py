"""BiGCN as a rumorwatch detector. It needs the `train` extra, for torch.

    rumorwatch evaluate SOURCE --window 1h --detector fused --detector examples/bigcn.py:BiGCN

The method is that of Bian et al., "Rumor Detection on Social Media with Bi-Directional Graph Convolutional
Networks", AAAI 2020. Two graph convolutional networks read the TF-IDF vectors of a cascade's posts. One passes
them down the tree, and the other passes them up. Each layer's output is joined with the root's input to it.

The sizes and rates are those of the authors' code. That code stops training by the loss on the test fold.
Here a tenth of the training cascades decides when to stop.
"""

import copy
import json
from typing import NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import CountVectorizer
from torch import Tensor, nn

from rumorwatch import api

WORDS, HIDDEN = 5000, 64
DROP_EDGE, DROPOUT = 0.2, 0.5
LEARNING_RATE, WEIGHT_DECAY, BATCH_SIZE = 5e-4, 1e-4, 128
MAX_EPOCHS, PATIENCE = 200, 10


class Batch(NamedTuple):
    """Several cascades as one graph."""

    posts: csr_matrix
    """A row of TF-IDF values for each node."""
    edges: Tensor
    roots: Tensor
    cascade: Tensor
    """The cascade that each node belongs to."""


class Cascades:
    """The graphs of some cascades, with the words of their posts."""

    def __init__(self, graphs: list[api.Graph], idf: dict[str, float]) -> None:
        counts = CountVectorizer(vocabulary=list(idf)).transform([text for graph in graphs for text in graph.texts])
        self._graphs, self._posts = graphs, counts.multiply(list(idf.values())).astype(np.float32).tocsr()
        self._starts = np.cumsum([0, *(graph.num_nodes for graph in graphs)])

    def batch(self, rows: np.ndarray) -> Batch:
        sizes = np.diff(self._starts)[rows]
        roots = sizes.cumsum() - sizes
        nodes = np.arange(sizes.sum()) + np.repeat(self._starts[rows] - roots, sizes)
        edges = np.hstack([self._graphs[row].edge_index + root for row, root in zip(rows, roots, strict=True)])
        return Batch(self._posts[nodes], *map(torch.from_numpy, (edges, roots, np.repeat(np.arange(len(rows)), sizes))))


def dropout(values: Tensor, random: torch.Generator | None) -> Tensor:
    """Here and below, a random generator is given in training only."""
    if random is None:
        return values
    return values * (torch.rand(values.shape, generator=random) >= DROPOUT) / (1 - DROPOUT)


def project(posts: csr_matrix, weights: Tensor, random: torch.Generator | None = None) -> Tensor:
    """Multiplies sparse rows by a matrix, after dropout."""
    words, starts = torch.from_numpy(posts.indices).long(), torch.from_numpy(posts.indptr[:-1]).long()
    values = dropout(torch.from_numpy(posts.data), random)
    return nn.functional.embedding_bag(words, weights, starts, mode="sum", per_sample_weights=values)


def convolve(nodes: Tensor, edges: Tensor) -> Tensor:
    """Multiplies by the adjacency matrix, with self-loops and symmetric normalisation."""
    senders, receivers = edges
    scale = (1 + torch.bincount(receivers, minlength=len(nodes))).rsqrt()[:, None]
    scaled = nodes * scale
    return scaled.index_add(0, receivers, scaled.index_select(0, senders)) * scale


class Direction(nn.Module):
    """The two layers that pass messages in one direction."""

    def __init__(self, words: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.empty(words, HIDDEN))
        # The second layer reads a node's hidden vector joined with its root's words, so its weights have two parts.
        self.second = nn.Parameter(torch.empty(HIDDEN, HIDDEN))
        self.second_of_root = nn.Parameter(torch.empty(words, HIDDEN))
        self.first_bias, self.second_bias = nn.Parameter(torch.zeros(HIDDEN)), nn.Parameter(torch.zeros(HIDDEN))

    def forward(self, batch: Batch, edges: Tensor, random: torch.Generator | None) -> Tensor:
        if random is not None:
            edges = edges[:, torch.rand(edges.shape[1], generator=random) >= DROP_EDGE]
        first = (convolve(project(batch.posts, self.first), edges) + self.first_bias).relu()
        of_root = project(batch.posts[batch.roots.numpy()], self.second_of_root, random).index_select(0, batch.cascade)
        second = (convolve(dropout(first, random) @ self.second + of_root, edges) + self.second_bias).relu()
        total = torch.zeros(len(batch.roots), HIDDEN).index_add(0, batch.cascade, second)
        return torch.cat([total / torch.bincount(batch.cascade)[:, None], first[batch.roots]], dim=1)


class Network(nn.Module):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__()
        self.top_down, self.bottom_up = Direction(words), Direction(words)
        self.output = nn.Linear(4 * HIDDEN, classes)

    def forward(self, batch: Batch, random: torch.Generator | None = None) -> Tensor:
        both = [self.top_down(batch, batch.edges, random), self.bottom_up(batch, batch.edges.flip(0), random)]
        return self.output(torch.cat(both, dim=1))

    @torch.no_grad()
    def logits(self, cascades: Cascades, rows: np.ndarray) -> Tensor:
        return torch.cat([self(cascades.batch(rows[at : at + BATCH_SIZE])) for at in range(0, len(rows), BATCH_SIZE)])


def fit_network(cascades: Cascades, words: int, data: api.TrainingData) -> Network:
    rng, random = np.random.default_rng(data.seed), torch.Generator().manual_seed(data.seed)
    network, targets = Network(words, len(data.classes)), torch.from_numpy(data.targets)
    for weights in network.parameters():
        nn.init.xavier_uniform_(weights, generator=random) if weights.ndim == 2 else nn.init.zeros_(weights)
    rates = {network.top_down: LEARNING_RATE, network.bottom_up: LEARNING_RATE / 5, network.output: LEARNING_RATE}
    groups = [{"params": part.parameters(), "lr": rate} for part, rate in rates.items()]
    optimiser = torch.optim.Adam(groups, weight_decay=WEIGHT_DECAY, fused=True)

    validation, training = np.split(rng.permutation(len(data)), [1 + len(data) // 10])
    best, best_epoch, least_loss = network, 0, np.inf
    for epoch in range(MAX_EPOCHS):
        for rows in np.array_split(rng.permutation(training), -(-len(training) // BATCH_SIZE)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(cascades.batch(rows), random), targets[rows]).backward()
            optimiser.step()
        loss = nn.functional.cross_entropy(network.logits(cascades, validation), targets[validation]).item()
        if loss < least_loss:
            best, best_epoch, least_loss = copy.deepcopy(network), epoch, loss
        elif epoch - best_epoch >= PATIENCE:
            break
    return best


def fit_idf(graphs: list[api.Graph]) -> dict[str, float]:
    """The commonest words, each with its inverse document frequency over the posts that have text."""
    texts = [text for graph in graphs for text in graph.texts if text]
    vectorizer = CountVectorizer(max_features=WORDS, binary=True)
    posts = np.asarray(vectorizer.fit_transform(texts).sum(axis=0))[0]
    return dict(zip(vectorizer.get_feature_names_out(), 1 + np.log(len(texts) / posts), strict=True))


class BiGCN(api.Detector):
    """A network and a vocabulary for each window."""

    reads_text = True
    fits_each_window_alone = True
    is_thread_safe = True  # each fit has its own random generators

    def __init__(self) -> None:
        self.idf: dict[str, dict[str, float]] = {}
        self.networks: dict[str, Network] = {}

    def check(self, data: api.TrainingData) -> None:
        if not any(data.last_window.root_texts()):
            raise api.RumorwatchError(f"{data.name}: no labelled root has text, which BiGCN needs")

    def fit(self, data: api.TrainingData) -> None:
        torch.set_num_threads(1)  # the folds share the cores
        for window, evidence in data.windows.items():
            graphs = evidence.graphs()
            self.idf[window] = idf = fit_idf(graphs)
            self.networks[window] = fit_network(Cascades(graphs, idf), len(idf), data)

    def predict(self, evidence: api.Evidence, window: str) -> np.ndarray:
        cascades = Cascades(evidence.graphs(), self.idf[window])
        return self.networks[window].logits(cascades, np.arange(len(evidence))).double().softmax(dim=1).numpy()

    def save(self) -> api.Saved:
        files = {f"{window}.safetensors": safetensors.torch.save(n.state_dict()) for window, n in self.networks.items()}
        return api.Saved(files | {"idf.json": json.dumps(self.idf).encode()})

    @classmethod
    def load(cls, saved: api.Saved, manifest: api.Manifest) -> Self:
        detector = cls()
        detector.idf = json.loads(saved.files["idf.json"])
        for window, idf in detector.idf.items():
            detector.networks[window] = Network(len(idf), len(manifest.classes))
            detector.networks[window].load_state_dict(safetensors.torch.load(saved.files[f"{window}.safetensors"]))
        return detector
