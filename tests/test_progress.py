import re
import time

import pytest
from sklearn.linear_model import Ridge

import mtum
from mtum import progress as bars


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(bars, "QUIET_SECONDS", 0.01)
    monkeypatch.delenv("MTUM_PROGRESS", raising=False)


def work(label):
    for _ in bars.progress(range(2), label):
        time.sleep(0.11)


def test_only_the_outermost_bar_shows(capsys):
    for _ in bars.progress(range(1), "outer"):
        work("inner")
    shown = capsys.readouterr().err
    assert "outer" in shown
    assert "inner" not in shown
    assert "\n" not in shown


@pytest.mark.parametrize("model", [mtum.DRLearner, mtum.XLearner])
def test_a_fit_in_several_stages_fills_one_bar(capsys, model):
    class Slow(Ridge):
        def fit(self, X, y):
            time.sleep(0.06)
            return super().fit(X, y)

    data = mtum.datasets.make_campaign(2_000, confounding=1)
    model(Slow(), control="none").fit(data.X, data.y, treatment=data.treatment)
    frames = re.findall(r"\r([^\r:]+): +(\d+)%", capsys.readouterr().err)
    assert {label for label, _ in frames} == {model.__name__}
    done = [int(percent) for _, percent in frames]
    assert done == sorted(done) and done[0] < 60 and done[-1] == 100


def test_a_failure_does_not_silence_later_work(capsys):
    with pytest.raises(ZeroDivisionError):
        [1 / step for step in bars.progress(range(2), "failing")]
    work("later")
    assert "later" in capsys.readouterr().err


def test_bars_can_be_turned_off(capsys, monkeypatch):
    monkeypatch.setenv("MTUM_PROGRESS", "0")
    work("hidden")
    assert not capsys.readouterr().err
