"""Score tests that pick, from far too many basis functions, those worth fitting.

Products are grown from the best single factors, as in MARS (Friedman 1991). A term keeps the
prior probability that it had among all terms, so the fit still pays for the search.
"""

from collections import Counter
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from mtum.learners.auto.basis import Basis, Factor, Term, tabulate
from mtum.learners.auto.loss import Loss
from mtum.typing import Array

# A real effect is expected to stand about three standard errors from zero.
_SIGNAL = 9.0
# The prior probability that a term has one, two or three factors, times their possible orders.
ORDER_PRIOR = (0.65, 0.27 * 2, 0.08 * 6)
# The prior probability that an effect cuts a segment of another effect in two.
_HEREDITY = 0.15
# The prior probability that a term moves each treatment by its own amount, in no pattern.
FREE = 0.25
_SHOWN = 0.9
_MOST_ROWS = 60_000
# The search for products: its rounds, the terms extended in each, and the features tried.
_ROUNDS, _BEAM, _LEADERS, _MOST_FEATURES = 3, 5, 7, 14
_MOST_PAIRED, _MOST_RANKED = 40, 600


class Screening(NamedTuple):
    """The terms of one, two and three factors, best first."""

    singles: list[Term]
    pairs: list[Term]
    triples: list[Term]
    # By feature, the log Bayes factor for its having an effect by itself.
    evidence: Array
    # By product, the prior probability that it inherits from a segment which it divides.
    inherited: dict[Term, float]


def screen(loss: Loss, factors: list[Factor], relevance: Array, patterns: Array) -> Screening:
    """Rank terms by their posterior odds, one at a time. ``relevance`` is a prior by feature."""
    if not factors:
        return Screening([], [], [], np.zeros(len(relevance)), {})
    tests = _ScoreTests(loss.sample(_MOST_ROWS), factors, patterns)
    feature = np.array([factor.feature for factor in factors])
    kind = np.array([factor.kind for factor in factors])
    own_prior = np.log([factor.prior for factor in factors])
    prior = own_prior + np.log(relevance[feature])

    alone = tests.of_products([()], np.arange(len(factors)))[0, :, 0]
    evidence = np.full(len(relevance), -np.inf)
    np.logaddexp.at(evidence, feature, alone + own_prior)
    ranked = best_first(alone + prior)
    # Until it is multiplied by something, a step down or a sign only repeats a step up.
    repeats = [f.kind == "sign" or (f.kind == "step" and f.values[1] == 1) for f in factors]
    singles = _varied([(k,) for k in ranked[:_MOST_RANKED].tolist() if not repeats[k]], feature, 5)

    paired = tests.best_pairs(ranked[kind[ranked] == "line"][:_MOST_PAIRED])
    strongest = best_first(evidence + np.log(relevance))
    features = list(dict.fromkeys([*feature[paired.ravel()], *strongest]))[:_MOST_FEATURES]
    seeds, cuts = list(paired[:, 0]), np.isin(kind, ["step", "label"])
    for j in strongest[:_BEAM]:
        own = ranked[feature[ranked] == j]
        seeds += [*own[cuts[own]][:2], *own[kind[own] == "line"]]
    children = np.flatnonzero(np.isin(feature, features))
    products, inherited = _grow(tests, seeds, children, alone, prior, cuts, feature)
    pairs, triples = ([term for term in products if len(term) == size] for size in (2, 3))
    return Screening(singles, pairs, triples, evidence, inherited)


def _grow(
    tests: "_ScoreTests",
    seeds: list[int],
    children: Array,
    alone: Array,
    prior: Array,
    cuts: Array,
    feature: Array,
) -> tuple[list[Term], dict[Term, float]]:
    """Multiply the best terms by each child, in rounds. Returns the products, best first.

    A product earns its place by what it adds to the better of its parts. A segment that is
    likely to be real may also be cut again, as in a tree, and then passes on some prior.
    """
    parents: list[Term] = [(k,) for k in dict.fromkeys(map(int, seeds))]
    # By term: its log posterior odds, its log Bayes factor, and the prior that it inherits.
    found = {term: (alone[term] + prior[term], alone[term], 0.0) for term in parents}
    products: list[Term] = []
    tried, features = set(parents), feature.tolist()
    for _ in range(_ROUNDS):
        if not parents:
            break
        joint, beyond = tests.of_products(parents, children)
        known = [found.get(term) or (alone[term] + prior[term], alone[term], 0) for term in parents]
        odds, evidence, _ = np.transpose(known)
        own = [prior[list(term)].sum() + np.log(ORDER_PRIOR[len(term)]) for term in parents]
        afresh = joint - np.maximum.outer(alone[children], evidence).clip(0) + own
        real = expit(odds) * [cuts[list(term)].all() for term in parents]
        passed = _HEREDITY * np.outer(cuts[children], real / max(real.sum(), 1))
        nested = beyond - alone[children, None].clip(0) / 2 + np.log(passed + 1e-300)
        merit = (np.logaddexp(afresh, nested) + prior[children, None]).round(5)
        best = np.unravel_index(best_first(merit.ravel())[:_MOST_RANKED], merit.shape)
        passed *= np.exp(prior[children, None])
        records = zip(*(each[best].tolist() for each in (merit, joint, passed)), strict=True)
        for child, at, record in zip(children[best[0]].tolist(), best[1], records, strict=True):
            if all(features[child] != features[k] for k in parents[at]):
                term = tuple(sorted((*parents[at], child)))
                found[term] = max(record, found.get(term, record), key=itemgetter(0))
        products = sorted((term for term in found if len(term) > 1), key=lambda t: -found[t][0])
        leaders = _varied((term for term in products if len(term) == 2), feature, 2)[:_LEADERS]
        # A leading pair may gain a third factor, or swap either of its own for a better one.
        wanted = dict.fromkeys([*leaders, *((k,) for term in leaders for k in term)])
        parents = [term for term in wanted if term not in tried]
        tried.update(parents)
    products = _varied(products, feature, 3)
    return products, {term: found[term][2] for term in products}


def best_first(scores: Array) -> Array:
    """Positions in descending order, with ties that rounding error cannot break."""
    return np.argsort(-scores.round(5), kind="stable")


def _varied(terms: Iterable[Term], feature: Array, most: int) -> list[Term]:
    """Keep the first few terms on each set of features."""
    seen: Counter[tuple] = Counter()
    kept, features = [], feature.tolist()
    for term in terms:
        key = tuple(features[k] for k in term)
        seen[key] += 1
        if seen[key] <= most:
            kept.append(term)
    return kept


class _ScoreTests:
    """Log Bayes factors of one term against constant effects, from sums over bins."""

    def __init__(self, loss: Loss, factors: list[Factor], patterns: Array) -> None:
        self.binned, self.factors, self.patterns = loss.binned, factors, patterns
        z, weight = loss.z, loss.weight * loss.scale**2
        self.scores = np.ascontiguousarray(z.T * (loss.weight * loss.residual()))
        information = z.T * loss.weight @ z
        self.information = np.sum(patterns @ information * patterns, axis=1)
        self.sizes, self.axes = np.linalg.eigh(information + 1e-12 * np.eye(len(information)))
        # A term's variance is judged partly by the noise that its own rows show. Otherwise, a few
        # sales in a small segment would pass for overwhelming evidence.
        shown = weight * loss.weight * loss.residual() ** 2
        self.share = (1 - _SHOWN) * weight / weight.sum() + _SHOWN * shown / (shown.sum() or 1)
        self.tables = tabulate(factors)

    def of_products(self, parents: list[Term], children: Array) -> Array:
        """Test each factor times each term: alone, and given the term itself.

        Its shape is (2, n_children, n_parents).
        """
        owners = np.array([self.factors[k].feature for k in children])
        features, n_bins = np.unique(owners), self.tables.shape[1]
        sums = np.zeros((len(features) * n_bins, (len(self.scores) + 2) * len(parents)))
        for rows, values in Basis(self.factors, parents).blocks(self.binned):
            cells = self.binned[rows][:, features] + n_bins * np.arange(len(features))
            starts = len(features) * np.arange(len(rows) + 1)
            layout = (np.ones(cells.size), cells.ravel(), starts)
            weighted = values * self.share[rows]
            columns = np.vstack([weighted, weighted * values, *self.scores[:, None, rows] * values])
            sums += sparse.csc_array(layout, (len(sums), len(rows))) @ columns.T
        scores = np.empty((2, len(children), len(parents), len(self.scores)))
        by_feature = sums.reshape(len(features), n_bins, -1, len(parents))
        parent = by_feature[0].sum(axis=0)
        for j, totals in zip(features, by_feature, strict=True):
            tables = self.tables[children[owners == j]]
            mean, score = tables @ totals[:, 0], np.tensordot(tables, totals[:, 2:], 1)
            covariance = tables @ totals[:, 1] - mean * parent[0]
            variance = tables**2 @ totals[:, 1] - mean**2
            slopes = np.multiply.outer([0, 1], covariance / (parent[1] - parent[0] ** 2 + 1e-9))
            # The floor keeps a term that is nearly always zero from standing out by chance.
            spread = np.sqrt((variance - slopes * covariance).clip(0) + 0.005)
            left = score.swapaxes(1, 2) - slopes[..., None] * parent[2:].T
            scores[:, owners == j] = left / spread[..., None]
        return self._log_bayes_factor(scores)

    def best_pairs(self, lines: Array) -> Array:
        """The three pairs of lines whose products stand out most, which neither need do alone."""
        sums = np.zeros((len(self.scores), len(lines), len(lines)))
        for rows, values in Basis(self.factors, [(k,) for k in lines]).blocks(self.binned):
            sums += (self.scores[:, None, rows] * values) @ values.T
        pairs = np.triu_indices(len(lines), 1)
        best = best_first(self._log_bayes_factor(sums[:, *pairs].T))[:3]
        return lines[np.column_stack(pairs)[best]]

    def _log_bayes_factor(self, scores: Array) -> Array:
        """Wakefield's (2009) approximation, averaged over the patterns and over having none."""
        squares = (scores @ self.patterns.T) ** 2 / (self.information + 1e-12)
        each = (squares * _SIGNAL / (1 + _SIGNAL) - np.log1p(_SIGNAL)) / 2
        patterned = np.logaddexp.reduce(each, axis=-1) + np.log((1 - FREE) / len(self.patterns))
        signal = _SIGNAL * self.sizes / self.sizes.mean()
        free = (scores @ self.axes) ** 2 @ (signal / (1 + signal) / self.sizes)
        return np.logaddexp(patterned, (free - np.log1p(signal).sum()) / 2 + np.log(FREE))
