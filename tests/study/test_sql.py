"""The simple rules, executed by SQLite."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import mtum
from mtum.study.rules import simple_rules

NONE, CALL, GIFT = "none", 'o\'clock "call"', "gift'); DROP TABLE t; --"
NAME = 'it\'s "the" column'
N = 4_000


def column_and_side(kind, rng):
    """A feature with gaps, and whom it marks out."""
    if kind == "number":
        values = pd.Series(rng.normal(size=N))
        side = values > 0.3
    elif kind in ("day", "time"):
        unit, span = ("D", 60) if kind == "day" else ("s", 10**6)
        values = pd.Series(
            pd.to_datetime(rng.integers(span, size=N), unit=unit, origin="2025-01-01")
        )
        side = values > values.median()
    elif kind in ("zoned", "iso", "digits"):
        steps = pd.Series(rng.integers(20, size=N))
        values, side = pd.to_datetime(steps, unit="h", origin="2025-01-01"), steps >= 10
        values = {
            "zoned": values.dt.tz_localize("America/New_York"),
            "iso": values.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "digits": steps.astype(str),
        }[kind]
    elif kind == "spellings":
        values = pd.Series(rng.choice(["Zürich", "ZÜRICH", "no mail", "No_Mail.", "a", "b"], N))
        side = ~values.isin(["a", "b"])
    elif kind == "boolean":
        values = side = pd.Series(rng.random(N) < 0.5, dtype="boolean")
    else:
        values = pd.Series(rng.choice(["St. John's", 'a "b"', "Zürich", "web"], N), dtype=object)
        values[:40] = [f"rare{i // 2}@example.com" for i in range(40)]
        values[40:60] = " WEB"
        side = values.isin(["St. John's", "Zürich"])
    gaps = rng.random(N) < 0.1
    return values.mask(gaps), (side | gaps).to_numpy(bool)


def run(sql, table):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        return [arm for (arm,) in database.execute(f"SELECT {sql} FROM t ORDER BY rowid")]


def analyze(table, features, **options):
    models = {"tree": mtum.SeparateModels(DecisionTreeRegressor(max_depth=3, min_samples_leaf=50))}
    columns = {"treatment": "offer", "outcome": "y", "features": features}
    return mtum.analyze(table, control=NONE, models=models, **columns, **options)


@pytest.mark.parametrize(
    "kind", ["number", "day", "time", "zoned", "iso", "digits", "boolean", "label", "spellings"]
)
def test_sqlite_gives_the_same_offers(kind):
    rng = np.random.default_rng(0)
    column, side = column_and_side(kind, rng)
    ok = rng.random(N) < 0.7
    offer = np.where(ok, rng.choice([NONE, CALL, GIFT], N), rng.choice([NONE, CALL], N))
    effect = {CALL: np.where(side, 1.0, -1.0), GIFT: np.where(side, 2.0, -2.0)}
    y = rng.normal(size=N) + sum(gain * (offer == arm) for arm, gain in effect.items())
    table = pd.DataFrame({NAME: column, "ok": np.where(ok, "Yes", "no"), "offer": offer, "y": y})
    study = analyze(table, [NAME], eligible={GIFT: "ok"})
    sql, rules = study.to_sql(), simple_rules(study, study.findings, study._scorer)

    offers = np.array(run(sql, table))
    assert offers.tolist() == study.terms.arms.decode(rules.given).tolist()
    assert np.mean(offers == np.where(side, np.where(ok, GIFT, CALL), NONE)) > 0.93
    assert ok[offers == GIFT].all() and "example.com" not in sql
    truth = np.mean(sum(gain * (offers == arm) for arm, gain in effect.items()))
    assert float(re.search(r"control: (\S+)", sql)[1]) == pytest.approx(truth, abs=0.12)


def test_rules_fitted_to_noise_are_not_credited_with_it():
    rng, gains = np.random.default_rng(0), []
    for _ in range(12):
        table = pd.DataFrame(rng.normal(size=(600, 4)), columns=["a", "b", "c", "y"])
        study = analyze(table.assign(offer=rng.choice([NONE, CALL], 600)), ["a", "b", "c"])
        gains.append(simple_rules(study, study.findings, study._scorer).gain)
    assert sum(gain.low > 0 for gain in gains) <= 2


def test_one_offer_stays_where_it_was_tested():
    rng = np.random.default_rng(0)
    region = rng.choice(["north", "south", "east"], N)
    offer = np.where(region == "north", NONE, rng.choice([NONE, CALL], N))
    table = pd.DataFrame(
        {"region": region, "offer": offer, "y": rng.normal(size=N) + (offer == CALL)}
    )
    assert (
        run(analyze(table, ["region"]).to_sql(), table)
        == np.where(region == "north", NONE, CALL).tolist()
    )
    south = table[region == "south"]
    assert set(run(analyze(south, []).to_sql(), south)) == {CALL}


def test_text_that_sql_would_misread_is_refused():
    rng = np.random.default_rng(0)
    off, offer = rng.integers(40, size=N), rng.choice([NONE, CALL], N)
    y = rng.normal(size=N) + (offer == CALL) * np.sign(off - 20)
    table = pd.DataFrame({"off": [f"{x}%" for x in off], "offer": offer, "y": y})
    with pytest.raises(ValueError, match="'off', which holds text"):
        analyze(table, ["off"]).to_sql()
