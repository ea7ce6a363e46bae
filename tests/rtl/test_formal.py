# SPDX-License-Identifier: Apache-2.0
"""The properties of the common modules and the FIFO shells hold, and faults break them."""

import pytest
from formal import Design

pytestmark = pytest.mark.rig

SMALL = {
    "gm_credits": {"WIDTH": 4},
    "gm_fifo": {"WIDTH": 1, "ADDRESS_BITS": 2, "SLACK": 2},
    "gm_widen": {"IN_BITS": 2, "OUT_BITS": 8},
    "gm_narrow": {"IN_BITS": 8, "OUT_BITS": 2},
    "gm_xillybus_shell": {"STREAM_BITS": 8, "FIFO_ADDRESS_BITS": 2},
    "gm_xdma_shell": {"STREAM_BITS": 64, "FIFO_ADDRESS_BITS": 2, "QUIET_BITS": 1},
}
VARIANTS = [
    ("gm_fifo", {"ADDRESS_BITS": 3, "SLACK": 5}),
    ("gm_widen", {"IN_BITS": 8}),
    ("gm_narrow", {"OUT_BITS": 4}),
    ("gm_narrow", {"OUT_BITS": 8}),
    ("gm_xdma_shell", {"PASSES_LAST": 1}),
]
FAULTS = [
    ("gm_credits", "give_i || several", "several"),
    ("gm_fifo", "(DEPTH - SLACK)", "(DEPTH - SLACK + 1)"),
    ("gm_fifo", "if (pop) out_data_o", "if (any) out_data_o"),
    ("gm_fifo", "any || (out_valid_o && !out_ready_i)", "any"),
    ("gm_widen", "&beat_q && !rst", "&beat_q"),
    ("gm_narrow", "(BEATS - 2)", "(BEATS - 1)"),
    ("gm_xillybus_shell", ".SLACK(2)", ".SLACK(1)"),
    ("gm_xillybus_shell", " && (user_w_full || user_w_wren)", ""),
    ("gm_xillybus_shell", ".rst(reader_gone)", ".rst(closed)"),
    ("gm_xdma_shell", "room || draining_q", "room"),
    ("gm_xdma_shell", " && s_axis_tready && !restart_q", " && !restart_q"),
]


@pytest.mark.parametrize(("top", "changes"), [(top, {}) for top in SMALL] + VARIANTS, ids=str)
def test_properties_hold_and_data_flows(top, changes, tmp_path):
    design = Design(top, SMALL[top] | changes, tmp_path)
    assert design.broken_assertions() == []
    assert design.unreached_covers() == []


@pytest.mark.parametrize(("top", "right", "wrong"), FAULTS)
def test_a_fault_breaks_a_property(top, right, wrong, tmp_path):
    assert Design(top, SMALL[top], tmp_path).with_fault(top, right, wrong).broken_assertions()


def test_a_design_that_moves_nothing_misses_its_cover(tmp_path):
    design = Design("gm_fifo", SMALL["gm_fifo"], tmp_path)
    stuck = design.with_fault("gm_fifo", "out_valid_o <= any ||", "out_valid_o <=")
    assert stuck.unreached_covers() == ["f_order.flows"]
