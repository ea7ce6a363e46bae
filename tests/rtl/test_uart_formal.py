# SPDX-License-Identifier: Apache-2.0
"""The UART shell gives each word once and in order, whatever frames are lost, and faults show."""

import pytest
from formal import Design

pytestmark = pytest.mark.rig

WINDOW = {"WIDTH": 1, "ADDRESS_BITS": 1, "POSITION_BITS": 3}
SMALL = {"gm_uart_inbox": WINDOW, "gm_uart_outbox": WINDOW, "gm_uart_framer": {}}
FAULTS = [
    ("gm_uart_inbox", " && position_q == written_q", ""),
    ("gm_uart_inbox", "{position_i, received_o}", "{position_i, written_q}"),
    ("gm_uart_outbox", " && !(&held[A-1:0])", ""),
    ("gm_uart_outbox", "{valid_o, soon_q} <= '0;", "valid_o <= '0;"),
    ("gm_uart_framer", "word_q[7:0] == DELIMITER || ", ""),
]


def small(top, folder):
    design = Design(top, SMALL[top], folder)
    if top != "gm_uart_inbox":
        return design
    # Its queue is made small too, and the queue's order is left to test_formal.py.
    design = design.with_fault(top, ".ADDRESS_BITS(3)", ".ADDRESS_BITS(2)")
    return design.with_fault("gm_formal_order", "if (started_q && !rst)", "if (0)")


@pytest.mark.parametrize("top", SMALL)
def test_properties_hold_and_data_flows(top, tmp_path):
    design = small(top, tmp_path)
    assert design.broken_assertions() == []
    assert design.unreached_covers() == []


@pytest.mark.parametrize(("top", "right", "wrong"), FAULTS)
def test_a_fault_breaks_a_property(top, right, wrong, tmp_path):
    assert small(top, tmp_path).with_fault(top, right, wrong).broken_assertions()
