// SPDX-License-Identifier: Apache-2.0
// The registers and the interrupt of rtl/shell/gm_avalon_shell.sv, through a UIO device.
#pragma once

#include "link/soc_system.h"

#define GM_SOC_NAME "gatemill" // of the UIO device, and of the buffer, in the device tree
#define GM_SOC_FPGA_STATE "/sys/class/fpga_manager/fpga0/state"

typedef struct gm_soc_shell {
    gm_soc_system *system;
    char path[24];
    int file;
    volatile uint32_t *registers;
    uint8_t epoch, started, finished; // the last two count jobs
} gm_soc_shell;

// The first UIO device from `number` on that has this name; false where there is none.
bool gm_soc_shell_next(gm_soc_system *system, const char *name, unsigned *number);
// `target` is "", a name, "N", "uioN" or "/dev/uioN".
gm_status gm_soc_shell_find(gm_soc_system *system, const char *target, unsigned *number);

// Without `take` it only looks, and disturbs no one. Close it also where this fails.
gm_status gm_soc_shell_open(gm_soc_system *system, unsigned number, bool take, gm_soc_shell *shell);
void gm_soc_shell_close(gm_soc_shell *shell);

// Once this succeeds, no earlier job reads or writes memory any more.
gm_status gm_soc_shell_reset(gm_soc_shell *shell);

// Which of its two slots the next job takes.
static inline unsigned gm_soc_shell_slot(const gm_soc_shell *shell) {
    return shell->started % 2U;
}
void gm_soc_shell_start(gm_soc_shell *shell, uint32_t list_address, uint32_t list_bytes);
// Waits for the oldest job.
gm_status gm_soc_shell_finish(gm_soc_shell *shell, double timeout);
