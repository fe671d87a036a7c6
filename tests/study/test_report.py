import base64
import html
import re
from dataclasses import replace

import numpy as np
import pytest

import mtum
from mtum.metrics import Estimate

ARMS = ["<b>none</b>", "<script>document.title='ran'</script>", "_$5 & $10 割引"]
FEATURE = '<img src=x onerror="document.title=`ran`">'
OUTCOME = "</title><i>bought</i>"
PRICES = {"value": 40, "cost": {"email": 0.1, "voucher": 4}}
DATA = mtum.datasets.make_campaign(5_000, heterogeneity=2)


def analyze(table, features=tuple(DATA.X), **options):
    options = {"treatment": "offer", "outcome": "bought", "control": "none", **options}
    models = {"<u>sma</u>": mtum.SeparateModels()}
    return mtum.analyze(table, features=list(features), models=models, **options)


def report(study, folder, *offers, **options):
    """The page's text, and that of its figures."""
    study.to_html(folder / "report.html", *offers, **options)
    page = (folder / "report.html").read_text(encoding="utf-8")
    figures = [base64.b64decode(x).decode() for x in re.findall(r'base64,([^"]+)', page)]
    text = re.sub(r"<[^>]+>", " ", page.partition("<body>")[2])
    return " ".join(html.unescape(text).split()), figures


def marked_up_study(case):
    data = mtum.datasets.make_campaign(
        4_000, arms=ARMS, heterogeneity=0 if case == "one offer" else 3, confounding=0.7
    )
    table = data.frame.rename(columns={"age": FEATURE, "bought": OUTCOME})
    table.loc[:4, OUTCOME] = None
    if case == "cannot answer":
        table = table[(table["offer"] == ARMS[0]) == (table[FEATURE] > 50)]
    cost = {ARMS[1]: 0.1, ARMS[2]: 0.1 if case == "personalise" else 30}
    options = {"control": ARMS[0], "outcome": OUTCOME, "value": 40, "cost": cost}
    least = 5 * (case == "one offer")
    return analyze(table, [FEATURE, "recency", "channel", "income"], min_gain=least, **options)


@pytest.mark.parametrize("case", ["personalise", "one offer", "cannot answer"])
def test_report_shows_names_as_text_and_fits_a_phone(browser, tmp_path, case):
    study = marked_up_study(case)
    assert study.decision == case
    study.to_html(tmp_path / "report.html", currency="<s>EUR</s>")
    page = browser.new_page(viewport={"width": 375, "height": 700})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())

    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert page.locator("script, b, i, u, s, img[onerror]").count() == 0
    assert study.verdict.startswith(page.inner_text("h1"))
    assert all(name in page.inner_text("body") for name in [*ARMS, FEATURE, OUTCOME])
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert all(widths) and len(widths) == {"personalise": 2, "one offer": 1}.get(case, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    lines = "[...document.querySelectorAll('td.n span')].map(x => x.getClientRects().length)"
    assert set(page.evaluate(lines)) <= {1}


@pytest.fixture(scope="module")
def study():
    return analyze(DATA.frame, **PRICES)


def test_figures_are_the_studys_own(study, tmp_path):
    text, figures = report(study, tmp_path, currency="EUR")
    assert text.count(f"{study.edge.value * 1_000:,.0f} EUR per 1,000 customers") == 1
    assert all(f" {gain * 1_000:,.0f} " in text for gain in study.gains["value"])
    assert re.search(r"Report of \d+ \w+ 20\d\d", text) and len(figures) == 1


def test_a_budgeted_list_is_described_as_sent(study, tmp_path):
    log = study.assign(DATA.X, budget=300, holdout=0.1)
    text, figures = report(study, tmp_path, log, currency="EUR")
    assert f"Send an offer to {(log['sent'] != 'none').sum():,} of the 5,000" in text
    assert f"total gain of {log.attrs['forecast']['value']:,.0f} EUR" in text
    assert f"cost {log['expected_cost'].sum():,.0f} EUR, of a budget of 300 EUR" in text
    assert not figures and "in a few rules" not in text


def test_effects_may_differ_while_the_best_offer_does_not(tmp_path):
    rng = np.random.default_rng(0)
    table = DATA.X.assign(offer=rng.choice(["none", "tutor"], len(DATA)))
    effect = (table["offer"] == "tutor") * np.where(table["member"], 30, 10)
    study = analyze(table.assign(bought=rng.normal(500 + effect, 20)), ["member"])
    text, figures = report(study, tmp_path)
    assert "than for others? Yes" in text and "customers? This test does not show it" in text
    assert "per 1,000" not in text and not figures


def test_a_confounded_study_gives_its_sensitivity_and_no_rare_label(tmp_path):
    data = mtum.datasets.make_campaign(3_000, heterogeneity=3, confounding=1)
    table = data.frame.assign(contact=[f"p{i // 2}@example.com" for i in range(3_000)])
    table.loc[:5, "region"] = "Tiny Island"
    study = analyze(table, [*data.X, "contact"], **PRICES)
    text, figures = report(study, tmp_path)
    assert len(figures) == 2
    arms = {"treatment": data.treatment, "control": "none", "effects": study.effects["value"]}
    found = mtum.balance.sensitivity(data.X, data.y, **arms)
    shown = re.search(r"listed column email ([\d.]+)%", text)[1]
    assert float(shown) == pytest.approx(100 * found.table.loc["email", "robustness"], abs=0.3)
    assert not re.search("example.com|Tiny Island", text + "".join(figures) + study.to_sql(), re.I)


def test_an_offer_is_compared_only_with_the_controls_who_could_get_it(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    consent = rng.random(len(DATA)) < np.where(DATA.X["member"], 0.95, 0.4)
    table = DATA.frame.assign(consent=consent, wave=rng.integers(2, size=len(DATA)))
    table = table[consent | (table["offer"] != "email")]
    study = analyze(table, eligible={"email": "consent"}, adjust_for=["wave"], **PRICES)
    assert "(see 'consent')" in study.verdict
    drawn, love_plot = {}, mtum.plots.love_plot

    def spy(tables, **options):
        drawn.update(tables)
        return love_plot(tables, **options)

    monkeypatch.setattr(mtum.plots, "love_plot", spy)
    assert "among those allowed it" in report(study, tmp_path)[0]
    members = table[table["consent"]].groupby("offer")["member"].mean()
    row = drawn["as sent"].loc[("email", "member")]
    assert row["control_mean"] == pytest.approx(members["none"])
    assert drawn["corrected"]["difference"].abs().max() < 0.15


def with_findings(study, **changes):
    return replace(study, findings=replace(study.findings, clear=False, **changes))


def test_a_plan_that_lost_its_test_is_not_said_to_have_won(study, tmp_path):
    text, _ = report(with_findings(study, edge=Estimate(-0.1, 0.5)), tmp_path)
    assert "Personalise" in text and "too small to settle it" in text
    assert "lost 100 per 1,000" in text and "a loss of 1,080 to a gain of 880" in text
    assert "customers? Possibly" in text and "did better" not in text


@pytest.mark.parametrize(
    ("edge", "words"),
    [
        (Estimate(0, 0.1), "added nothing"),
        (Estimate(-2, 0.5), "a loss of 2,980 to a loss of 1,020"),
        (Estimate(0.1, 0.5), "Allowing for luck"),
    ],
)
def test_a_model_that_is_not_followed_gets_its_reason(study, edge, words):
    single = replace(study.findings.choice, model=None)
    assert words in with_findings(study, edge=edge, choice=single).verdict


def test_the_edge_is_over_a_named_offer_only_if_the_figures_add_up():
    X, named = DATA.X[["channel"]], set()
    app = (X["channel"] == "app") - (X["channel"] == "app").mean()
    for seed in range(8):
        rates = {"none": 0.2, "email": 0.5 + 0.4 * app, "voucher": 0.5 - 0.4 * app}
        data = mtum.datasets.simulate(X, rates, random_state=seed)
        study = analyze(X.assign(offer=data.treatment, bought=data.y), ["channel"])
        lead = study.forecast.value - study.gains.loc[study.best_offer, "value"]
        adds_up = bool(np.isclose(study.edge.value, lead))
        assert ("over the best single offer, which is" in study.verdict) == adds_up
        assert ("close call" in study.verdict) != adds_up
        named.add(adds_up)
    assert named == {True, False}


def test_the_curve_and_rules_that_are_the_plan_repeat_its_forecast(tmp_path, monkeypatch):
    X, drawn, curves = DATA.X[["channel"]], [], mtum.plots.curves
    data = mtum.datasets.simulate(X, {"none": 0.3, "email": 0.3 + 0.3 * (X["channel"] == "app")})
    study = analyze(X.assign(offer=data.treatment, bought=data.y), ["channel"], value=40, cost=2)
    monkeypatch.setattr(mtum.plots, "curves", lambda x, ax: drawn.append(x) or curves(x, ax=ax))
    report(study, tmp_path)
    end, forecast = drawn[0].table.iloc[-1], study.forecast
    assert [end["low"], end["high"]] == pytest.approx([forecast.low, forecast.high], abs=0.005)
    assert str(forecast) in study.to_sql()


def test_hidden_confounding_is_judged_on_the_reports_own_effect(tmp_path):
    """A bent confounder and no effect: a line finds a sturdy effect, and a harmless column."""
    rng, table = np.random.default_rng(0), DATA.X[[]].copy()
    table["x"] = x = rng.uniform(-1, 1, len(table))
    table["offer"] = np.where(rng.random(len(x)) < 0.2 + 0.6 * x**2, "email", "none")
    table["bought"] = 3 * x**2 + rng.normal(size=len(x))
    analyze(table, ["x"]).to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    share, times = re.search(r"([\d.]+)%</td>\s*<td>([\d.]+) times as strong as x", page).groups()
    assert float(share) < 4 and float(times) < 0.5


def test_a_confounder_that_is_mostly_zero_gets_its_credit(tmp_path):
    rng, table = np.random.default_rng(0), DATA.X[[]].copy()
    active = rng.random(len(table)) < 0.07
    table["x"] = active * rng.uniform(1, 2, len(table))
    table["offer"] = np.where(rng.random(len(table)) < 0.4 + 0.45 * active, "email", "none")
    table["bought"] = 3 * active + rng.normal(size=len(table))
    analyze(table, ["x"]).to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert float(re.search(r"<td>([\d.]+) times as strong as x", page).group(1)) < 0.5
