"""What `analyze` found, and what to do with it."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

from mtum.study import sql, wording
from mtum.study.findings import Facts, Findings
from mtum.study.plan import Assigner, Plan
from mtum.study.reading import read_frame
from mtum.study.rules import simple_rules
from mtum.study.scoring import Scorer, make_scorer
from mtum.typing import Features


@dataclass(frozen=True, repr=False, eq=False)
class Study(Facts, Assigner):
    """What :func:`mtum.analyze` returns. It holds the campaign's rows, and can be pickled.

    Attributes
    ----------
    verdict : str
        The conclusion in words.
    decision : {"personalise", "one offer", "cannot answer"}
        The plan that is expected to earn most. "Cannot answer" means that no treatment can be
        compared with control: effects are then NaN, and there is no forecast or offer.
    evidence : {"clear", "unproven"}
        Whether the data show that the plan pays and, if it personalises, that it beats the best
        single offer by ``min_gain``. Any doubt about the design makes it "unproven".
    best_offer : arm name
        The best arm to give to everyone who is allowed it. It may be control.
    forecast : Estimate
        The plan's net gain per customer over treating nobody, measured on held-out rows.
    edge : Estimate or None
        The net gain per customer from personalising over the best single offer, measured on
        held-out rows whatever the decision. None without features.
    effects : DataFrame
        A row per treatment: value, se, low and high, in outcome units over control; and share,
        the part of the customers on whom that comparison rests.
    gains : DataFrame
        A row per treatment: its net gain per customer if given wherever it is allowed.
    heterogeneity : DataFrame
        A row per treatment: the slope of its measured effect on the held-out predicted one
        (value, se, low, high), and the p_value of the test that the effect is the same for all.
    leaderboard : Leaderboard
        The models beside the baselines, in net value per customer compared.
    model : estimator or None
        If the decision is to personalise, the model refitted on all rows. With ``minimize`` it
        predicts 1 minus an outcome of 0 or 1, and minus any other.
    balance : DataFrame
        The omnibus test of each treatment against control, before any correction.
    corrected : bool
        Whether the odds of assignment were found to differ between rows, and corrected for.
    propensity : DataFrame or Series
        Each row's chance of every arm; a Series if only the received arm's was given.
    left_out : DataFrame
        Rows not used, by arm and reason.

    Examples
    --------
    >>> import mtum
    >>> table = mtum.datasets.make_campaign(1_000).frame
    >>> study = mtum.analyze(
    ...     table, treatment="offer", control="none", outcome="bought", features=["age"],
    ...     value=400, cost={"email": 1, "voucher": 4}, models={"sma": mtum.SeparateModels()},
    ... )
    >>> offers = study.assign(table, budget=50)
    >>> bool(offers["expected_cost"].sum() <= 50)
    True
    """

    @property
    def verdict(self) -> str:
        return " ".join(wording.sentences(self))

    def plan(self) -> Plan:
        """Give the part of the study that scores new lists, without the campaign's rows.

        Returns
        -------
        plan : Plan
            It has the study's ``assign``, ``evaluate`` and ``drift``.
        """
        return Plan(self._scorer)

    def to_sql(self) -> str:
        """Write the report's simple rules as a CASE expression, to score inside a database.

        The rules come close to the plan, and respect eligibility, but know no budget. Each
        column must have the type, spelling and time zone that it had in the campaign's table.
        Durations are not used.

        Returns
        -------
        sql : str
            It gives each row's arm. Its first line is a comment with the rules' own gain per
            customer on held-out rows. Columns are named as in ``features``, in double quotes.

        Examples
        --------
        >>> import sqlite3
        >>> import pandas as pd
        >>> import mtum
        >>> X = pd.DataFrame({"channel": ["app", "web"] * 1_000})
        >>> data = mtum.datasets.simulate(X, {"none": 0.4, "email": [0.7, 0.1] * 1_000})
        >>> table = X.assign(offer=data.treatment, bought=data.y)
        >>> study = mtum.analyze(
        ...     table, treatment="offer", control="none", outcome="bought", features=["channel"],
        ...     models={"sma": mtum.SeparateModels()},
        ... )
        >>> query = f"SELECT {study.to_sql()} FROM (SELECT 'app' AS channel)"
        >>> database = sqlite3.connect(":memory:")
        >>> database.execute(query).fetchall()
        [('email',)]
        >>> database.close()
        """
        return sql.to_sql(simple_rules(self, self._answered(), self._scorer), self)

    def to_html(
        self, path: str | PathLike[str], offers: Features = None, *, currency: str | None = None
    ) -> None:
        """Write the report: one self-contained page, for a manager.

        It holds no customer's row, and no label that fewer than ten customers share.

        Parameters
        ----------
        path : str or Path
            The file to write. One that exists is replaced.
        offers : DataFrame, optional
            What ``assign`` returned. The report then leads with the offers that are really sent
            to that list, their cost and their forecast.
        currency : str, optional
            The name of the money that values and costs are in, such as "EUR".

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import mtum
        >>> table = mtum.datasets.make_campaign(2_000).frame
        >>> study = mtum.analyze(
        ...     table, treatment="offer", control="none", outcome="bought", features=[],
        ...     value=40, cost=1,
        ... )
        >>> path = pathlib.Path(tempfile.mkdtemp()) / "report.html"
        >>> study.to_html(path, offers=study.assign(table, budget=500), currency="EUR")
        >>> "of a budget of 500 EUR" in path.read_text(encoding="utf-8")
        True
        """
        # Loading matplotlib takes a while, and scoring has no need of it.
        from mtum.study.report import render

        offers = None if offers is None else read_frame(offers)
        scorer = None if self.findings is None and offers is None else self._scorer
        Path(path).write_text(render(self, scorer, offers, currency), encoding="utf-8")

    def __repr__(self) -> str:
        return wording.summary(self)

    @cached_property
    def _scorer(self) -> Scorer:  # type: ignore[override]
        return make_scorer(self, self._answered())

    def _answered(self) -> Findings:
        if self.findings is None:
            raise ValueError(f"No offers can be assigned. {self.verdict}")
        return self.findings
