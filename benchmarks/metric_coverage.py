"""How often intervals cover and a useless offer clearly pays, by outcome, design and size.

Run: python benchmarks/metric_coverage.py [--calls arm_effects curves compare analyze] [--runs 300]
See --help for choosing cells.
"""

import argparse
import warnings
from collections import namedtuple
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

import mtum
from mtum import metrics
from mtum.progress import progress

# Each outcome's mean under control. Revenue is 0 for 85% of customers, and else lognormal.
OUTCOMES = {"binary": 0.2, "rare": 0.005, "counts": 0.8, "revenue": 0.15 * np.exp(3 + 1.5**2 / 2)}
DESIGNS = {
    "equal arms": [1 / 3] * 3,
    "5% holdout": [0.05, 0.475, 0.475],
    "15 arms": [1 / 15] * 15,
    "households": [1 / 3] * 3,
}
SIZES = (1_000, 5_000, 20_000)
SHARES = (0.02, 0.1, 0.5, 1)
Row = namedtuple("Row", "value se low high")


@dataclass(frozen=True)
class Cell:
    """A trial. Odd arms are useless; even ones raise the mean by up to ``lift``, as x grows."""

    outcome: str
    design: str
    size: int
    lift: float = 0.6

    def means(self, x):
        """Every arm's expected outcome, a column each."""
        arms = np.arange(len(DESIGNS[self.design]))
        useful = (arms > 0) & (arms % 2 == 0)
        return OUTCOMES[self.outcome] * ((0.5 + x)[:, None] + self.lift * np.outer(x, useful))

    def effect(self, arm, share=1.0):
        """The gain per customer from giving an arm to the share with the largest x."""
        return (arm % 2 == 0) * OUTCOMES[self.outcome] * self.lift * (share - share**2 / 2)

    def draw(self, rng):
        """A household shares its x, its arm, and most of its luck."""
        n, shares = self.size, DESIGNS[self.design]
        home = np.arange(n)
        if self.design == "households":
            home = np.repeat(home, rng.integers(1, 6, n))[:n]
        x, arm = rng.random(n)[home], rng.choice(len(shares), n, p=shares)[home]
        luck = np.where(rng.random(n) < 0.8, rng.random(n)[home], rng.random(n))
        relative = 0.5 + x + self.lift * x * ((arm > 0) & (arm % 2 == 0))
        mean = OUTCOMES[self.outcome] * relative
        if self.outcome == "counts":  # Geometric, whose variance exceeds its mean.
            y = np.floor(np.log1p(-luck) / np.log(mean / (1 + mean)))
        elif self.outcome == "revenue":
            y = (luck < 0.15 * relative) * rng.lognormal(3, 1.5, n)
        else:
            y = 1.0 * (luck < mean)
        return x, arm, y, home if self.design == "households" else None


def judge(name, estimate, truth, df=np.inf, useless=None):
    """One interval's record. Width is beside that of value ± t se, the large-sample interval."""
    plain = 2 * stdtrit(df, 0.975) * estimate.se
    low, high = estimate.low, estimate.high
    useless = truth == 0 if useless is None else useless
    pays = float(low > 0) if useless else np.nan
    return name, low - 1e-12 <= truth <= high + 1e-12, pays, high - low, plain


def judge_effects(cell, effects, df=np.inf):
    for row in effects.itertuples():
        name = "useless offer" if row.Index % 2 else "useful offer"
        yield judge(name, row, cell.effect(row.Index), df)


def arm_effects(cell, rng):
    _, arm, y, home = cell.draw(rng)
    df = np.inf if home is None else min(len(set(home[arm == k])) for k in range(3)) - 1
    yield from judge_effects(cell, metrics.arm_effects(y, arm, 0, groups=home), df)


def curves(cell, rng):
    x, arm, y, home = cell.draw(rng)
    never = dict.fromkeys(range(1, len(DESIGNS[cell.design])), np.full(len(x), -1.0))
    for offer in (1, 2):
        curve = metrics.uplift_curve(y, arm, never | {offer: x}, 0, groups=home)
        qini = curve.qini()
        yield judge(f"Qini {offer}", qini, cell.effect(offer) / 6, qini.df)
        for share in SHARES:
            point = Row(*curve.table.to_numpy()[round(100 * share)])
            yield judge(f"top {share:.0%} {offer}", point, cell.effect(offer, share), qini.df)


def compare(cell, rng):
    """Gains over treating nobody: with useless offers only, and then with useful ones too."""
    for world in (Cell(cell.outcome, cell.design, cell.size, lift=0), cell):
        x, arm, y, home = world.draw(rng)
        X = pd.DataFrame({"x": x, "noise": rng.random(len(x))})
        models = {"separate models": mtum.SeparateModels()}
        board = mtum.compare(models, X, y, treatment=arm, control=0, groups=home)
        means = world.means(x)
        for name in ("best single offer", *models):
            given = board.recommendations[name].to_numpy(dtype=int)
            truth = (means[np.arange(len(x)), given] - means[:, 0]).mean()
            gain = board.difference(name, "treat nobody")
            yield judge(f"{name}, lift {world.lift}", gain, truth, gain.df, not world.lift)


def analyze(cell, rng):
    """The forecast and the effects, with the default models."""
    for world in (Cell(cell.outcome, cell.design, cell.size, lift=0), cell):
        x, arm, y, home = world.draw(rng)
        table = pd.DataFrame({"x": x, "noise": rng.random(len(x)), "arm": arm, "y": y})
        study = mtum.analyze(
            table.assign(home=home),
            treatment="arm",
            control=0,
            outcome="y",
            features=["x", "noise"],
            groups=None if home is None else "home",
        )
        given = study.assign(table[["x", "noise"]])["recommended"].to_numpy(dtype=int)
        means = world.means(x)
        truth = (means[np.arange(len(x)), given] - means[:, 0]).mean()
        gain = study.forecast
        yield judge(f"forecast, lift {world.lift}", gain, truth, gain.df, not world.lift)
        if world is cell:
            yield from judge_effects(cell, study.effects)


CALLS = {call.__name__: call for call in (arm_effects, curves, compare, analyze)}


def study(call, cell, runs, seed=0):
    """By interval: its coverage, how often a useless offer clearly pays, and its width."""
    rng, records = np.random.default_rng(seed), []
    with warnings.catch_warnings():
        # A rare outcome is now and then absent altogether. That run counts, as a miss.
        warnings.filterwarnings("ignore", "y is 0 in all")
        warnings.filterwarnings("ignore", "On this list the offers are forecast to lose")
        for _ in range(runs):
            try:
                records += list(CALLS[call](cell, rng))
            except ValueError as refusal:
                if call in ("arm_effects", "curves"):
                    raise
                records.append((f"refused: {refusal}", *[np.nan] * 4))
    table = pd.DataFrame(records, columns=["interval", "covers", "pays", "width", "plain"])
    by_interval = table.astype({"covers": float}).groupby("interval")
    means = by_interval.mean().assign(n=by_interval.size())
    return means.assign(width=means["width"] / means.pop("plain"))


def summary(result):
    """The worst coverage and false alarm of any interval, the median width, and any refusals."""
    text = f"{result['covers'].min():.1%}, {result['pays'].max():.1%}"
    text += f", {result['width'].median():.2f}"
    refused = result.loc[result.index.str.startswith("refused"), "n"].sum()
    if refused > 10 * result.loc[~result.index.str.startswith("refused"), "n"].sum():
        return "refused"
    return f"{text} ({refused} refused)" if refused else text


def print_margins(results):
    """The same figures with the cells of each outcome, design and size pooled."""
    table = pd.concat(results, names=["outcome", "design", "size"])
    print("\n| Cells | Pooled |\n|---|---:|")
    for level in table.index.names[:3]:
        for name, part in table.groupby(level, sort=False):
            counted = part.notna().mul(part["n"], axis=0).groupby("interval").sum()
            pooled = part.mul(part["n"], axis=0).groupby("interval").sum() / counted
            print(f"| {name} | {summary(pooled.assign(n=counted['n']))} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=["arm_effects", "curves"])
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--outcomes", nargs="+", choices=OUTCOMES, default=list(OUTCOMES))
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--details", action="store_true", help="list every interval of a cell")
    options = parser.parse_args()
    for call in options.calls:
        print(f"\n{call}: worst coverage, worst rate of a useless offer paying, relative width\n")
        print("| Outcome | Design | " + " | ".join(f"{n:,} rows" for n in options.sizes) + " |")
        print("|---|---|" + "---:|" * len(options.sizes))
        found = {}
        for outcome, design in progress(list(product(options.outcomes, options.designs)), call):
            seed = [list(OUTCOMES).index(outcome), list(DESIGNS).index(design)]
            cells = [Cell(outcome, design, size) for size in options.sizes]
            results = [study(call, cell, options.runs, [*seed, cell.size]) for cell in cells]
            print(f"| {outcome} | {design} | {' | '.join(map(summary, results))} |", flush=True)
            found |= {(outcome, design, n): r for n, r in zip(options.sizes, results, strict=True)}
            if options.details:
                print(pd.concat(results, keys=options.sizes).round(3).to_string())
        print_margins(found)


if __name__ == "__main__":
    main()
