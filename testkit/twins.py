"""Slow and plainly right versions of what the library does fast.

The tests compare answers with these, and the benchmarks compare speed.
"""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import torch
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cosine
from scipy.stats import spearmanr
from torch.nn.utils.rnn import pad_sequence


def tree_distances(heads):
    """Shortest paths in the tree, through a virtual root 0."""
    graph = np.zeros((len(heads) + 1,) * 2)
    graph[np.arange(1, len(heads) + 1), heads] = 1
    return shortest_path(graph, directed=False)[1:, 1:]


def tree_depths(heads):
    def depth(word):
        return 1 + depth(heads[word] - 1) if heads[word] else 0

    return np.array([depth(word) for word in range(len(heads))])


def spanning_tree(distances, skipped):
    """Kruskal's algorithm. Ties go to the smaller pair."""
    component = {word: word for word in range(len(distances)) if not skipped[word]}
    edges = set()
    for i, j in sorted(combinations(component, 2), key=lambda pair: (distances[pair], pair)):
        if component[i] != component[j]:
            old, new = component[i], component[j]
            component = {word: new if c == old else c for word, c in component.items()}
            edges.add((i, j))
    return edges


def _mean_over_lengths(correlations):
    means = [np.mean(found) for length, found in correlations.items() if 5 <= length <= 50]
    return np.mean(means) if means else np.nan


def distance_scores(predicted, sentences, masks):
    correct = total = 0
    correlations = defaultdict(list)
    for matrix, sentence, mask in zip(predicted, sentences, masks):
        gold = tree_distances(sentence.heads)
        wanted = spanning_tree(gold, mask)
        correct += len(wanted & spanning_tree(matrix, mask))
        total += len(wanted)
        if len(gold) >= 5:
            correlations[len(gold)] += [spearmanr(p, g).statistic for p, g in zip(matrix, gold)]
    return {"uuas": correct / total if total else np.nan, "dspr": _mean_over_lengths(correlations)}


def depth_scores(predicted, sentences, masks):
    roots, correlations = [], defaultdict(list)
    for depths, sentence, mask in zip(predicted, sentences, masks):
        if candidates := [word for word in range(len(depths)) if not mask[word]]:
            roots.append(min(candidates, key=lambda word: depths[word]) == sentence.heads.index(0))
        if len(depths) >= 5:
            correlations[len(depths)].append(spearmanr(depths, tree_depths(sentence.heads))[0])
    accuracy = sum(roots) / len(roots) if roots else np.nan
    return {"root_accuracy": accuracy, "nspr": _mean_over_lengths(correlations)}


def predict(kind, matrix, vectors, squared=True, psd=True):
    """A probe's predictions for `(..., n, width)` vectors, from n x n x rank differences."""
    points = vectors @ matrix.T if psd else vectors
    if kind == "distance":
        points = points[..., :, None, :] - points[..., None, :, :]
    if not psd:
        return (points @ matrix * points).sum(-1)
    return points.square().sum(-1) if squared else torch.linalg.vector_norm(points, dim=-1)


def batch_loss(kind, matrix, vectors, targets, **options):
    """The paper's loss: L1, averaged within each sentence and summed over them."""
    predicted = predict(kind, matrix, pad_sequence(vectors, batch_first=True), **options)
    return sum(
        (padded[tuple(map(slice, target.shape))] - target).abs().mean()
        for padded, target in zip(predicted, targets)
    )


def fit(kind, vectors, sentences, rank, epochs, seed=0):
    """Appendix A.2 by autograd, without its plateaus."""
    gold = tree_distances if kind == "distance" else tree_depths
    targets = [torch.tensor(gold(s.heads), dtype=torch.float32) for s in sentences]
    vectors = [torch.as_tensor(words) for words in vectors]
    rng = np.random.default_rng(seed)
    matrix = torch.tensor(rng.uniform(-0.05, 0.05, (rank, vectors[0].shape[1]))).float()
    optimiser = torch.optim.Adam([matrix.requires_grad_()], lr=0.001)
    for _ in range(epochs):
        order = rng.permutation(len(vectors))
        for start in range(0, len(order), 20):
            batch = order[start : start + 20]
            optimiser.zero_grad()
            inputs, wanted = [vectors[i] for i in batch], [targets[i] for i in batch]
            batch_loss(kind, matrix, inputs, wanted).backward()
            optimiser.step()
    return matrix.detach()


def word_vectors(model, tokenizer, words, start=(), pooling="mean"):
    """`(layers, words, width)` from one direct call, aligned without offsets.

    A word's pieces are those that it adds to the text before it.
    """
    encoded = tokenizer(" ".join(words), return_special_tokens_mask=True)
    first = len(start) + encoded["special_tokens_mask"].index(0)
    texts = [" ".join(words[:count]) for count in range(1, len(words) + 1)]
    ends = [first + len(ids) for ids in tokenizer(texts, add_special_tokens=False)["input_ids"]]
    reader = model.get_encoder() if model.config.is_encoder_decoder else model
    with torch.no_grad():
        output = reader(torch.tensor([[*start, *encoded["input_ids"]]]), output_hidden_states=True)
    states = torch.cat(output.hidden_states)
    pool = {"mean": lambda p: p.mean(1), "first": lambda p: p[:, 0], "last": lambda p: p[:, -1]}
    spans = zip([first, *ends], ends)
    return torch.stack([pool[pooling](states[:, a:b]) for a, b in spans], dim=1).numpy()


def attachment_scores(trees, sentences, masks):
    """LAS, UAS and label accuracy, a word at a time."""
    hits = []
    for (heads, relations), sentence, mask in zip(trees, sentences, masks):
        for word in range(len(sentence)):
            if not mask[word]:
                has_head = heads[word] == sentence.heads[word]
                has_label = relations[word] == sentence.relations[word].split(":")[0]
                hits.append((has_head and has_label, has_head, has_label))
    return dict(zip(("las", "uas", "label_accuracy"), np.mean(hits, axis=0)))


def depprobe_tree(distances, logits, labels):
    """The three steps of DepProbe's paper."""
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    root = chances[:, labels.index("root")].argmax()
    heads = {root: 0}
    while outside := [word for word in range(len(distances)) if word not in heads]:
        head, word = min(product(heads, outside), key=lambda pair: distances[pair])
        heads[word] = head + 1
    best = [max((p, name) for p, name in zip(row, labels) if name != "root")[1] for row in chances]
    best[root] = "root"
    return [heads[word] for word in range(len(distances))], best


def polar_arcs(points, prototypes, names):
    """For both directions of each edge of the spanning tree, its best cosine and relation."""
    distances = np.square(points[:, None] - points).sum(-1)
    return {
        (head, word): max(
            (1 - cosine(points[head] - points[word], prototype), name)
            for prototype, name in zip(prototypes, names)
        )
        for edge in spanning_tree(distances, [False] * len(points))
        for head, word in (edge, edge[::-1])
    }


def polar_tree(arcs, length):
    """The best of all the trees that the arcs can form."""
    options = [[0, *(head + 1 for head, other in arcs if other == word)] for word in range(length)]

    def is_tree(heads):
        pairs = {frozenset((head - 1, word)) for word, head in enumerate(heads) if head}
        return heads.count(0) == 1 and len(pairs) == length - 1

    def chosen(heads):
        return [arcs[head - 1, word] if head else (0, "root") for word, head in enumerate(heads)]

    trees = filter(is_tree, product(*options))
    heads = max(trees, key=lambda heads: sum(score for score, _ in chosen(heads)))
    return list(heads), [name for _, name in chosen(heads)]


def gold_edges(matrix, vectors, sentences):
    """B(h_head - h_dependent) for every gold edge, and its relation."""
    found = [
        (matrix @ (words[head - 1] - words[word]), relation.split(":")[0])
        for words, sentence in zip(vectors, sentences)
        for word, (head, relation) in enumerate(zip(sentence.heads, sentence.relations))
        if head
    ]
    return torch.stack([edge for edge, _ in found]), np.array([name for _, name in found])


def angle_loss(matrix, vectors, sentences):
    """The polar probe's loss on angles, from the matrix of all pairs of edges."""
    edges, names = gold_edges(matrix, vectors, sentences)
    cosines = torch.cosine_similarity(edges[:, None], edges, dim=-1)
    return (cosines - torch.tensor(names[:, None] == names).float()).square().mean()
