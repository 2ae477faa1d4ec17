"""Every benchmark row, live against Kaldi on the demo set. Only the outputs are judged, never the time."""

import pytest

from egs.benchmark.measure import measure_row
from egs.benchmark.rows import ALL_ROWS


@pytest.mark.parametrize("row", ALL_ROWS, ids=lambda row: row.name)
def test_output_agrees_with_kaldi(row, demo_workspace):
    result = measure_row(row, demo_workspace)
    assert result.agrees, result.agreement
