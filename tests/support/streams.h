// SPDX-License-Identifier: Apache-2.0
// What the tests of the stream links share, on the simulator, on pipes and on the real driver.
#pragma once

#include "link/sim_fifo.h"
#include "link/stream.h"

#define PATIENCE 60.0 // seconds, for what must not time out

uint8_t *make_random_bytes(size_t bytes);
// A packet that the engine returns as it is: a header, and random blocks. Release with free.
uint8_t *make_loopback(size_t bytes);
// One exchange, from its start to its finish.
gm_status exchange(gm_duplex *stream, const void *data, size_t bytes, void *reply,
                   size_t reply_bytes, double timeout);
void assert_loops_back(gm_duplex *stream, size_t bytes);
// Leaves a packet cut short, and replies unread.
void leave_stale_words(gm_duplex *stream);

// Runs a small K-means model, and checks its labels if that succeeds.
gm_status classify(gm_device *device, double timeout);

// SIGALRM every 2 ms, to a handler that restarts nothing. The end gives how many came.
void start_signals(void);
unsigned end_signals(void);

typedef enum card_fault {
    CARD_SOUND,
    CARD_FROZEN, // its kernel neither takes nor gives a word
    CARD_OF_ANOTHER_VERSION,
    CARD_FAULTS,
} card_fault;

// For one card at a time.
void inject_fault(gm_sim_card *card, card_fault fault);
