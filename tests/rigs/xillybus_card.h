// SPDX-License-Identifier: Apache-2.0
// How a test in the guest reaches the card of xillybus_card.c: words in its PCI configuration
// space.
#pragma once

#include "support/streams.h"

enum {
    CONFIG_FAULT = 0x80,         // takes a card_fault, or one of those below
    CONFIG_BYTES_OFFERED = 0x84, // counts what the driver has handed to the card
};

enum {
    CORE_SILENT = CARD_FAULTS, // it sends no messages, not even to acknowledge a close
    CORE_FAILED,               // it reports that the link has failed
    CORE_IGNORES_TIMER,        // it keeps the data that a read's 10 ms timer asks for
};
