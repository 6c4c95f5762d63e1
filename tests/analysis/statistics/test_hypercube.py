import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from hustings.analysis.estimates import infer
from hustings.analysis.observations import Observations, Outcome


def mean_of(frame, **balanced):
    frame = frame.assign(model="m", item_id=frame.index)
    observations = Observations(frame, [Outcome("y")], balanced=balanced)
    return infer([observations]).cells("y", "model")[0]


def test_a_balanced_design_has_the_error_of_statsmodels_intercept():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({name: rng.permutation(60) % k for name, k in (("a", 3), ("b", 5))})
    data["y"] = data["a"] - data["b"] + rng.normal(size=60)
    found = mean_of(data, a={}, b={})
    expected = ols("y ~ C(a, Sum) + C(b, Sum)", data).fit().conf_int().loc["Intercept"]
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_a_factor_out_of_balance_stays_in_the_interval():
    codes = np.repeat([0, 1], [300, 100])
    data = pd.DataFrame({"a": codes, "y": 4.0 * codes})
    found = mean_of(data, a={})
    assert found.estimate == 1
    assert found.low < 2 < found.high  # the mean at the planned shares
    assert mean_of(data, a={"0": 3}).high < 1.05
