import numpy as np
import pandas as pd
import pytest

from mtum.inputs import Arms, read_economics, read_eligible
from mtum.study.terms import read_terms

ARMS = Arms(("none", "email", "voucher"))
INDEX = pd.RangeIndex(3)


def test_a_triggered_cost_is_per_unit_of_outcome():
    economics = read_economics(ARMS, INDEX, triggered_cost={"email": 0.3, "voucher": 0})
    assert economics.net(np.array([[50.0, 50.0, 0.0]])).tolist() == [[50, 35, 0]]


@pytest.mark.parametrize(
    "column", [[True, False, True], [1, 0, 1], ["Yes", "no", "y"], pd.array([True, False, True])]
)
def test_eligibility_is_read_however_it_is_spelt(column):
    allowed = read_eligible({"voucher": column}, ARMS, INDEX)
    assert allowed[:, :2].all()
    assert allowed[:, 2].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("eligible", "message"),
    [
        ({"voucher": [1, None, 0]}, "missing in 1 of"),
        ({"voucher": [1, 2, 0]}, "holds 2, which is neither"),
        ({"voucher": [1, 0]}, "differ in rows"),
        ({"gift": [1, 0, 1]}, "'gift'"),
        ({"none": [1, 0, 1]}, "rules out the control"),
        ([1, 0, 1], "by arm name"),
    ],
)
def test_bad_eligibility_is_refused(eligible, message):
    with pytest.raises(ValueError, match=message):
        read_eligible(eligible, ARMS, INDEX)


def test_terms_are_read_from_each_table_by_name():
    past = pd.DataFrame({"Margin": [10, 20], "face": [1, 2], "ok": ["yes", "no"]})
    cost = {"Email": 0.1, "voucher": "face"}
    terms = read_terms(past, ARMS, "margin", cost, eligible={"voucher": "ok"})
    new = pd.DataFrame({"margin": [5], "face": [3], "ok": [False]})
    assert terms.economics(new).net(np.ones((1, 3))).tolist() == [[5, 4.9, 2]]
    assert terms.allowed(new).tolist() == [[True, True, False]]
    assert terms.columns == ["margin", "face", "ok"]
    with pytest.raises(ValueError, match="cost column 'face' is not among"):
        terms.economics(new.drop(columns="face"))
    with pytest.raises(ValueError, match="name that column"):
        read_terms(past, ARMS, past["Margin"])
