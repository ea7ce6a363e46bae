# SPDX-License-Identifier: Apache-2.0
"""The properties of the DMA's and the Vitis shell's modules hold, and faults break them."""

import pytest
from formal import Design

pytestmark = pytest.mark.rig

NARROW = {"DATA_BITS": 1, "ADDRESS_BITS": 2, "BURST_BITS": 1}
SMALL = {
    "gm_dma_splitter": {"ADDRESS_BITS": 4, "SIZE_BITS": 4, "BURST_BITS": 2},
    "gm_dma_buffer": {"WIDTH": 1, "DEPTH_BITS": 2, "BURST_BITS": 1},
    "gm_dma_reader": NARROW | {"READS_BITS": 1},
    "gm_dma_writer": NARROW | {"SIZE_BITS": 3, "DEPTH_BITS": 2, "WRITES_BITS": 3},
    "gm_vitis_control": {},
    "gm_vitis_job": {},
}
FAULTS = [
    ("gm_dma_splitter", "<= to_line_q;", "< to_line_q;"),
    ("gm_dma_splitter", "busy_o && !take_i;", "busy_o;"),
    ("gm_dma_buffer", " - (1 << BURST_BITS))", " - 1)"),
    ("gm_dma_reader", "if (!read_valid_o) begin", "begin"),
    ("gm_dma_reader", "{list_valid_i, beats", "{!piece_valid_i, beats"),
    ("gm_dma_writer", "unclaimed_q >= HELD_BITS'(beats)", "unclaimed_q != '0"),
    ("gm_dma_writer", "enough_q && !write_valid_o", "enough_q"),
    ("gm_vitis_control", " && !s_axi_bvalid;", ";"),
    ("gm_vitis_control", "!command[gm_vitis_pkg::CONTINUE_BIT]", "!control_read"),
    ("gm_vitis_job", " && !dma_start_o && !dma_abort_o;", " && !dma_start_o;"),
    ("gm_vitis_job", "reset_q || !dma_failed_i", "1'b1"),
]


@pytest.mark.parametrize("top", SMALL)
def test_properties_hold_and_data_flows(top, tmp_path):
    design = Design(top, SMALL[top], tmp_path)
    assert design.broken_assertions() == []
    assert design.unreached_covers() == []


@pytest.mark.parametrize(("top", "right", "wrong"), FAULTS)
def test_a_fault_breaks_a_property(top, right, wrong, tmp_path):
    assert Design(top, SMALL[top], tmp_path).with_fault(top, right, wrong).broken_assertions()
