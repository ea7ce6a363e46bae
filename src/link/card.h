// SPDX-License-Identifier: Apache-2.0
// A card with buffer kernels, real or simulated: its banks, its compute units, and XRT's calls.
#pragma once

#include "base/arena.h"
#include "link/xrt.h"

#include <pthread.h>

#define GM_CARD_BANKS 128
#define GM_CARD_UNITS 128
#define GM_CARD_ARGUMENTS 256
#define GM_CARD_REGISTER_BYTES 4096
#define GM_CARD_PAGE_BYTES 4096

typedef struct gm_card_bank {
    char name[32];  // first, so that a pointer to it is one to the bank
    uint32_t index; // as XRT counts
    uint64_t bytes, allocated_bytes;
} gm_card_bank;

typedef struct gm_card_register {
    int index; // of the argument, as XRT counts: with the streams between kernels
    unsigned offset, bytes;
    const char *port;
} gm_card_register;

struct gm_compute_unit {
    gm_kernel_info info;
    gm_argument_info *arguments;
    gm_card_register *registers;
    const char *protocol; // such as ap_ctrl_chain

    // The rest belongs to src/api/kernel.c.
    gm_card *card;
    void *handle, *run;
    bool is_open, is_running, is_awaited;
    gm_array **arrays; // of the running call, by argument
    double started_at;
    gm_call_report report;
};

struct gm_card {
    pthread_mutex_t lock;
    gm_xrt_calls xrt;
    void *device; // NULL until it is open
    uint8_t uuid[16];
    char name[128];
    bool is_simulated;
    const char *source; // of its times
    double clock_mhz;

    gm_arena arena;
    size_t bank_count, unit_count;
    gm_card_bank banks[GM_CARD_BANKS];
    gm_compute_unit units[GM_CARD_UNITS];
};

gm_status gm_card_create(gm_card **card);
// Also closes its device.
void gm_card_free(gm_card *card);

// Adds a unit whose arguments are still to be described.
gm_status gm_card_add_unit(gm_card *card, const char *kernel, const char *instance,
                           size_t arguments, gm_compute_unit **unit);
// Its register and is_buffer are set already. Copies the texts.
gm_status gm_card_name_argument(gm_compute_unit *unit, size_t place, const char *name,
                                const char *declared, const char *port);
// Adds a unit as the <kernel> of that name describes it, in an xclbin's metadata or a kernel.xml.
gm_status gm_card_add_described(gm_card *card, const char *xml, const char *kernel,
                                const char *instance, gm_compute_unit **unit);
// Lets a buffer argument reach a bank, which is added where its index is new.
gm_status gm_card_connect(gm_compute_unit *unit, size_t place, const gm_card_bank *bank);

static inline size_t gm_card_bank_place(const gm_card *card, const gm_argument_info *argument,
                                        size_t choice) {
    return (size_t)((const gm_card_bank *)argument->banks[choice] - card->banks);
}

// Lists the xclbin's kernels, but for Gatemill's own. It has passed gm_xclbin_parse.
gm_status gm_xclbin_read_kernels(const gm_bytes *file, gm_card *card);

// Opens xrt:FILE. It gives a link where the xclbin has Gatemill's shell, and a card where it has
// other kernels; with both, the link must be closed first.
gm_status gm_xrt_open(const gm_uri *uri, gm_card **card, gm_link **link);
// Opens sim:BOARD?kernel=PATH. The card stays NULL where that is a stream kernel.
gm_status gm_sim_card_open(const gm_uri *uri, gm_card **card);
