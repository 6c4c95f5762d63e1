import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from hustings.analysis.statistics.interval import share_interval


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_a_share_of_single_trials_has_wilsons_interval_and_copies_add_nothing(hits):
    single = np.arange(20) < hits
    wilson = proportion_confint(hits, 20, method="wilson")
    assert share_interval(single, np.ones(20)) == pytest.approx(wilson)
    assert share_interval(6 * single, np.full(20, 6)) == pytest.approx(wilson, abs=0.02)
