"""How a table's cell is written on a page and in LaTeX."""

import numpy as np
import pytest

from hustings.analysis.report.tables import shown

CELLS = {
    "0.0005": 5e-4,
    "−0.0005": -5e-4,
    "<0.0001": 3e-40,
    "0.000": -1e-17,
    "0.512": np.float64(0.5123),
    "12,346": 12345.6,
    "−3": -3,
    "yes": True,
    "–": np.nan,
}


@pytest.mark.parametrize("text", CELLS)
def test_a_number_has_no_exponent(text):
    assert shown(CELLS[text]) == text
