"""From a campaign's table to a decision."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mtum.docstrings import documented
from mtum.estimator import ArmEstimator
from mtum.inputs import Experiment, listing, read_experiment
from mtum.inputs.options import require_number
from mtum.learners.auto import AutoUplift
from mtum.nuisance.assignment import resolve_assignment
from mtum.nuisance.covariates import Columns
from mtum.nuisance.learner import draw_seed
from mtum.progress import progress_bar
from mtum.study.campaign import Campaign
from mtum.study.comparison import SCORING, check_names
from mtum.study.doubts import find_doubts
from mtum.study.drift import Population
from mtum.study.findings import in_outcome_units
from mtum.study.hindsight import doubt_hindsight
from mtum.study.investigation import MOST_FOLDS, count_folds, investigate
from mtum.study.leaks import refuse_leaks
from mtum.study.outcome_checks import uneven_gaps
from mtum.study.reading import read_campaign
from mtum.study.repeats import repeated_customers
from mtum.study.result import Study
from mtum.study.terms import Terms, read_terms
from mtum.study.trial import Trial
from mtum.study.unlisted import betrayed_design
from mtum.typing import Arm, Array, ByArm, Features

FEWEST_PER_ARM = 20


@documented()
def analyze(
    table: Features,
    *,
    treatment: Hashable | Iterable[Hashable],
    control: Arm,
    outcome: Hashable,
    features: Iterable[Hashable] | None = None,
    adjust_for: Iterable[Hashable] | None = None,
    propensity: ByArm = None,
    eligible: ByArm = None,
    success: Any = None,
    minimize: bool = False,
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    counts: Hashable | None = None,
    value: float | str | None = None,
    cost: ByArm = None,
    triggered_cost: ByArm = None,
    min_gain: float = 0,
    models: Mapping[Hashable, ArmEstimator] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Study:
    """Find out who should get which offer, from the table of a past campaign.

    This checks the design and corrects for it, estimates each offer's effect, and tests a model
    against the best single offer. It recommends the plan that is expected to earn most, and says
    separately whether the data prove it.

    Parameters
    ----------
    table : DataFrame
        A row per customer. Column and arm names are matched whatever their case or spacing.
    treatment : column name, or list of them
        The arm that each row got. Several columns are crossed: an arm is then named like
        "email + discount=5", and may be given as a tuple of labels, such as ``("email", 5)``.
    {control}
    outcome : column name
        Rows that lack it, or lack an arm, are left out and counted in ``Study.left_out``.
    features : list of column names
        What to target on. Required: only you know which columns were measured before the offers
        went out. An empty list gives average effects and the best single offer.
    adjust_for : list of column names, optional
        A week, wave or site that changed the odds of assignment. Comparisons are corrected for
        it, but it is never targeted on, and new lists need not have it. It must have been settled
        before the offers went out.
    propensity : float, column name or dict, optional
        Known odds: one share for all arms, a column with the chance of the arm received, or by
        arm a share or a column. By default the arms' shares, unless some listed column predicts
        the arm.
    eligible : dict, optional
        By arm name, a yes/no column that says who may get it, in this table and in new lists.
    success : label or list of labels, optional
        What to count, when the outcome holds labels such as "bought", or the codes 1 and 2.
    minimize : bool
        Whether less of the outcome is better, as with churn.
    groups : column name, optional
        Households, repeat customers, or stores that were assigned as a whole. Without it,
        repeated customers are recognised by an ID column or by their features.
    weights : column name, optional
        Sampling weights. Only their ratios matter.
    counts : column name, optional
        How many customers each row stands for, in a table of totals.
    value : float or column name, optional
        What gaining one unit of outcome is worth, or avoiding one if ``minimize``. By default 1,
        as for revenue. An outcome of 0 or 1 needs it if an offer costs 1 or more.
    cost : float, column name or dict, optional
        Paid for each offer made: by arm name, a number or a column.
    triggered_cost : float, column name or dict, optional
        Paid per unit of outcome: an amount per success if the outcome is 0 or 1, and a share
        (0.1 for a tenth off) if it is revenue. With ``minimize`` the outcome must be 0 or 1, and
        it is paid for each customer to whom the outcome does not happen.
    min_gain : float
        What personalising must add per customer, after costs, to be worth running.
    models : dict, optional
        Uplift models or learned policies by name, of which the best is kept. By default
        ``AutoUplift`` alone.
    {n_jobs, random_state}

    Returns
    -------
    study : Study

    Examples
    --------
    >>> import mtum
    >>> table = mtum.datasets.make_campaign(4_000, heterogeneity=0).frame
    >>> study = mtum.analyze(
    ...     table, treatment="offer", control="none", outcome="bought", features=[]
    ... )
    >>> study.decision, study.evidence, list(study.effects.index)
    ('one offer', 'clear', ['email', 'voucher'])
    """
    seed, models = draw_seed(random_state), _read_models(models)
    require_number("min_gain", min_gain, 0, np.inf)
    campaign = read_campaign(
        table,
        treatment,
        control,
        outcome,
        features,
        success=success,
        adjust_for=adjust_for,
        propensity=propensity,
        groups=groups,
        weights=weights,
        counts=counts,
    )
    models = models if campaign.X.shape[1] else {}
    data = _read_experiment(campaign, minimize)
    by_arm = map(campaign.crossing.by_name, (cost, triggered_cost, eligible))
    terms = read_terms(campaign.table, data.arms, 1 if value is None else value, *by_arm)
    _check_costs(campaign, terms, minimize, valued=value is not None)
    campaign = campaign.listed(terms.columns)
    # In units of one fit on all rows: the folds, the refit, the checks and the outcome models.
    work = len(models) * (count_folds(len(data)) - 1) + bool(models) + 2 * SCORING
    with progress_bar("analyze", work) as advance:
        refuse_leaks(campaign)
        others = campaign.table[list(campaign.unlisted)]
        if groups is None and counts is None:
            repeats = repeated_customers(others, campaign.X, data)
            if repeats is not None:
                campaign = replace(campaign, groups=repeats)
                data = replace(data, groups=repeats.to_numpy())
        _check_sizes(campaign, data)
        campaign = campaign.keeping(terms.columns)
        population = Population(campaign.X, campaign.groups) if models else None
        trial = _resolve(campaign, population, data, terms, seed)
        study = Study(
            campaign=campaign,
            everyone=campaign,
            reached=np.ones(len(campaign), dtype=bool),
            terms=terms,
            population=population,
            minimize=minimize,
            min_gain=min_gain,
            seed=seed,
            assignment=trial.assignment,
            arms=data.arms.names,
            doubts=tuple(betrayed_design(others, trial.data)),
            found_groups=groups is None and campaign.groups is not None,
        )
        advance(SCORING)
        return _answer(study, data, trial, models, n_jobs, advance)


def _answer(
    study: Study,
    given: Experiment,
    trial: Trial,
    models: Mapping[Hashable, ArmEstimator],
    n_jobs: int | None,
    advance: Callable[[float], object],
) -> Study:
    """Add the findings and the doubts about them, if any offer can be compared with control."""
    compared, eligible = trial.comparable_arms(), trial.eligible
    if len(compared) == 1:
        return study
    if len(compared) < len(given.arms):
        study, trial = _with_arms(study, trial, compared)
    study = replace(study, missing=uneven_gaps(study.campaign, trial.data))
    # The investigation counts per customer compared, and the study per customer.
    share = study.reached_share
    per_compared = replace(study, min_gain=study.min_gain / share)
    findings = investigate(per_compared, trial, models, n_jobs, advance).diluted(share)
    effects = in_outcome_units(findings.effects, study.minimize)
    late = doubt_hindsight(study.everyone, given, eligible, effects, study.seed)
    doubts = (*study.doubts, *late, *find_doubts(study, findings, trial))
    return replace(study, findings=findings, doubts=doubts)


def _read_models(models: Mapping[Hashable, ArmEstimator] | None) -> Mapping[Hashable, ArmEstimator]:
    if models is None:
        return {"AutoUplift": AutoUplift()}
    if not isinstance(models, Mapping) or not all(
        isinstance(model, ArmEstimator) for model in models.values()
    ):
        raise TypeError(
            "models must be a dict of mtum estimators, such as "
            "{'separate': mtum.SeparateModels(LogisticRegression())}."
        )
    check_names(models)
    return models


def _read_experiment(campaign: Campaign, minimize: bool) -> Experiment:
    return read_experiment(
        campaign.good(minimize),
        campaign.treatment,
        control=campaign.control,
        propensity=campaign.propensity,
        groups=campaign.groups,
        sample_weight=campaign.weights,
    )


def _check_costs(campaign: Campaign, terms: Terms, minimize: bool, valued: bool) -> None:
    economics = terms.economics(campaign.table)
    dearest = (economics.cost + economics.triggered).mean(axis=0).max()
    if campaign.zero_or_one and not valued and dearest >= 1:
        raise ValueError(
            f"An offer costs {dearest:.3g}, but nothing says what one {campaign.y.name!r} is "
            "worth, so it could never pay. Pass value=, in the same money as the costs."
        )
    if minimize and not campaign.zero_or_one and economics.triggered.any():
        raise ValueError(
            "With minimize=True, triggered_cost needs an outcome of 0 or 1, to say when it is "
            "paid. Pass success=, or fold the cost into cost or into the outcome."
        )


def _check_sizes(campaign: Campaign, data: Experiment) -> None:
    data.require_arm_size(FEWEST_PER_ARM, "analyze")
    if campaign.groups is not None:
        sizes = campaign.groups.groupby(campaign.treatment, observed=True).nunique()
        if sizes.min() < MOST_FOLDS:
            raise ValueError(
                f"arm {listing([sizes.idxmin()])} has {sizes.min()} groups, and analyze needs "
                f"{MOST_FOLDS} to test on. For average effects alone, use mtum.metrics.arm_effects."
            )


def _resolve(
    campaign: Campaign, population: Population | None, data: Experiment, terms: Terms, seed: int
) -> Trial:
    """Models see rare labels pooled. The assignment step also sees each label on its own."""
    features = Columns.read(population.features_of(campaign.X) if population else campaign.X)
    raw = replace(features, table=campaign.X) if population else features
    eligible = terms.allowed(campaign.table)
    assignment = resolve_assignment(raw, data, campaign.adjust_for, eligible, seed)
    return Trial(features, assignment, eligible, campaign.adjust_for)


def _with_arms(study: Study, trial: Trial, codes: Array) -> tuple[Study, Trial]:
    """Leave out the other arms and their rows, and note which of those can get no offer."""
    dropped = ~np.isin(trial.data.arm, codes)
    offered = trial.assignment.reach.allowed_coded(trial.features.coded)[:, codes[1:]]
    trial = trial.with_arms(codes)
    study = replace(
        study,
        campaign=study.campaign.without(dropped, "no control like them"),
        reached=~dropped | offered.any(axis=1),
        terms=study.terms.only(trial.data.arms),
        assignment=trial.assignment,
    )
    return study, trial
