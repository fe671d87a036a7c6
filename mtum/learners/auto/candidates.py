"""The basis that the candidates share, and the priors that set them apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import prod

import numpy as np

from mtum.learners.auto.basis import Basis, Factor, Term
from mtum.learners.auto.screening import FREE, ORDER_PRIOR, Screening, best_first
from mtum.learners.auto.susie import Choices, Effect
from mtum.typing import Array

# Limits on the basis, which bound the time of a fit.
_MOST_COEFFICIENTS = 900
_MOST_LINES = 120
_MOST_WAVY, _MOST_CROSSED, _MOST_CURVED = 20, 8, 5
_MOST_SCREENED = 30
# The shares of the smooth candidate's prior variance in lines, waves and products.
_SMOOTH = (0.45, 0.3, 0.25)
# The prior probability that lines act independently, or along the features' principal components.
_TILTS = {0.0: 1 / 3, 1.0: 2 / 3}
# Added to a term's variance, so that a rare segment is not expected to have a huge effect.
_FLOOR = 0.3
# Prior weights: of a pattern that moves several treatments, beside one that moves one, and of a
# feature's whole curve.
_SHARED, _WHOLE = 0.2, 0.25
# The number of sparse effects with one treatment, and the prior odds of the first.
_SPARSE_EFFECTS, _SPARSE_ODDS = 16, 3.0
# The prior odds of a dense effect: in a candidate by itself, and after the sparse effects.
_DENSE_ODDS, _REST_ODDS = 3.0, 0.25
# Control's outcome: its number of sparse effects, and the odds of the first and of a dense part.
_CONTROL_EFFECTS, _CONTROL_ODDS, _CONTROL_DENSE = 8, 5.0, 0.5


def make_patterns(n_treatments: int) -> Array:
    """The proportions in which a term may move the treatments: one alone, all, or as a dose."""
    alone, dose = np.eye(n_treatments), np.arange(1, n_treatments + 1) / n_treatments
    return np.vstack([alone, np.ones(n_treatments), dose][: min(n_treatments, 3)])


def _ever_less_likely(menu: int, odds: float, count: int) -> list[Effect]:
    return [Effect(menu, odds / np.sqrt(k + 1)) for k in range(count)]


class Dictionary:
    """The terms worth fitting, and the choices that they form.

    The terms that screening found, and those ``known`` to move the baseline, are for the sparse
    candidate alone, whose prior pays for the search.
    """

    def __init__(
        self,
        factors: list[Factor],
        relevance: Array,
        found: Screening,
        known: Sequence[Term],
        n_rows: int,
        width: int,
    ) -> None:
        self.factors, self.relevance, self.patterns = factors, relevance, make_patterns(width)
        self._inherited = found.inherited
        self._by_kind: dict[tuple[int, str], list[Term]] = defaultdict(list)
        for k, factor in enumerate(factors):
            self._by_kind[factor.feature, factor.kind].append((k,))
        most, labels = max(_MOST_COEFFICIENTS // width, 4), 12 + n_rows // 1_000

        order, likeliest = best_first(relevance), best_first(found.evidence + np.log(relevance))
        lines = self._of("line", order) + self._of("label", order, labels)
        self.lines = lines[: min(_MOST_LINES, 2 * most // 3)]
        self.waves = self._of("wave", order, 2)[: 2 * _MOST_WAVY]
        leading = [
            term for j in likeliest for term in (self._of("line", [j]) or self._of("label", [j]))
        ]
        self.products = [tuple(sorted(a + b)) for a, b in combinations(leading[:_MOST_CROSSED], 2)]

        # Each of the likeliest features, as a whole: a smooth curve, or an effect by label.
        self.wholes = [
            self._of("line", [j]) + self._of("wave", [j], 6) + self._of("label", [j], labels)
            for j in likeliest[:_MOST_CURVED]
        ]
        fixed = self._of("reciprocal", order)
        wanted = [(), *fixed, *self.lines, *found.singles[:10], *found.pairs[:10], *self.waves]
        wanted += found.singles[:_MOST_SCREENED] + found.pairs[:_MOST_SCREENED] + found.triples[:15]
        wanted += [term for whole in self.wholes for term in whole] + [*known, *self.products]
        self.basis = Basis(factors, list(dict.fromkeys(wanted))[:most])

    def priors(
        self, variance: Array, *, pooled: bool
    ) -> tuple[list[list[Choices]], dict[str, list[Effect]]]:
        """The menus, and each candidate's effects, given the variance of every term but the 1.

        ``pooled`` adds effects for control's outcome, whose pattern comes after the others.
        """
        position = {term: k for k, term in enumerate(self.basis.terms[1:])}
        width, n_terms = self.patterns.shape[1], len(position)
        offsets = n_terms * np.arange(len(self.patterns))
        usual = np.where(np.arange(len(offsets)) < width, 1, _SHARED)

        def together(*parts: tuple[list[Term], float]) -> tuple[Array, Array]:
            """Give each part its share of a variance of 1; less if it is nearly always zero."""
            terms, spreads = [], []
            for members, share in parts:
                at = [position[term] for term in members if term in position]
                spread = np.array([self._spread(term) for term in members if term in position])
                terms += at
                spreads += list(spread * np.sqrt(share / (spread**2 @ variance[at] + _FLOOR)))
            return np.array([terms], dtype=int), np.array([spreads])

        def in_any_pattern(terms: Array, spread: Array, prior: Array) -> Choices:
            columns = np.concatenate(offsets[:, None, None] + terms)
            chances = np.outer(usual / usual.sum(), prior).ravel()
            return Choices(columns, np.tile(spread, (len(offsets), 1)), chances)

        lines = together((self.lines, 1))
        smooth = together(*zip((self.lines, self.waves, self.products), _SMOOTH, strict=True))
        if not lines[0].size:
            return [], {}
        each, singly = np.arange(n_terms)[:, None], 1 / np.sqrt(variance[:, None] + _FLOOR)
        prior = np.array([self._prior(term) for term in position])
        sparse = [
            in_any_pattern(each, singly, (1 - FREE) * prior),
            Choices(each + offsets[:width], singly.repeat(width, axis=1), FREE * prior),
        ]
        for whole in self.wholes:
            terms, spread = together((whole, 1))
            relevance = self.relevance[[self.factors[term[0]].feature for term in whole[:1]]]
            if terms.size > 2:
                sparse.append(in_any_pattern(terms, spread, _WHOLE * relevance))

        # A menu for each pattern: of straight lines, and then of smooth surfaces.
        menus = [
            [Choices(terms + at, spread, np.array([share]), tilt) for tilt, share in tilts.items()]
            for (terms, spread), tilts in ((lines, _TILTS), (smooth, {0.0: 1.0}))
            for at in offsets
        ]
        linear, curved = np.arange(len(menus)).reshape(2, -1)
        # The dense part comes last, for what the sparse effects leave.
        few = _ever_less_likely(len(menus), _SPARSE_ODDS, _SPARSE_EFFECTS + width - 1)
        rest = map(Effect, [*linear, *curved], _REST_ODDS * np.tile(usual, 2))
        menus.append(sparse)
        control: list[Effect] = []
        if pooled:
            at, one = n_terms * len(offsets), np.ones(1)
            control = _ever_less_likely(len(menus), _CONTROL_ODDS, _CONTROL_EFFECTS)
            menus.append([Choices(each + at, singly, prior)])
            # The last can take up a tangled outcome whole, so that no effect is needed to help.
            for terms, spread in (lines, together((list(position), 1))):
                control.append(Effect(len(menus), _CONTROL_DENSE))
                menus.append([Choices(terms + at, spread, one)])
        return menus, {
            "linear": [*control, *map(Effect, linear, _DENSE_ODDS * usual)],
            "smooth": [*control, *map(Effect, curved, _DENSE_ODDS * usual)],
            "sparse": [*control, *few, *rest],
        }

    def _of(self, kind: str, features: Iterable[int], most: int = 1) -> list[Term]:
        return [term for j in features for term in self._by_kind[j, kind][:most]]

    def _prior(self, term: Term) -> float:
        """The term's probability among all possible terms."""
        factors = [self.factors[k] for k in term]
        chance = prod(factor.prior * self.relevance[factor.feature] for factor in factors)
        return ORDER_PRIOR[len(term) - 1] * chance + self._inherited.get(term, 0)

    def _spread(self, term: Term) -> float:
        """The relative prior standard deviation: waves fall off as a random walk's do."""
        first = self.factors[term[0]]
        if first.kind == "wave" and len(term) == 1:
            return 1 / (1 + self._by_kind[first.feature, "wave"].index(term))
        return 2.0 if first.kind == "label" else 1.0
