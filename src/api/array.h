// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_array. The card's lock guards all of it.
#pragma once

#include "api/device.h"

struct gm_array {
    gm_card *card;
    gm_type type;
    size_t count, bytes;
    uint8_t *data;
    gm_card_bank *bank; // NULL until a call needs one
    void *object;       // in that bank
    uint8_t *waiting;   // the device's copy until then
    bool is_pinned;     // its bank was named
    unsigned holders;   // its owner, and running calls
};

// Fails with what the device is for, unless it has buffer kernels.
gm_status gm_device_card(const gm_device *device, gm_card **card);
// Ends what its kernels still hold, and frees it.
void gm_card_close(gm_card *card);

const char *gm_array_type_name(gm_type type);

// These two are called with the lock. A move keeps both copies as they are.
gm_status gm_array_move(gm_array *array, gm_card_bank *bank);
void gm_array_drop(gm_array *array);
