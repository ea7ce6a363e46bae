// SPDX-License-Identifier: Apache-2.0
#include "link/soc_shell.h"

#include "base/status.h"
#include "link/descriptor.h"
#include "rtl/gm_avalon_pkg.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static_assert(GM_AVALON_COUNT_BITS == 8 && GM_LINK_DEPTH <= 2,
              "the shell counts in bytes, and holds two jobs");

static const unsigned MOST_UIOS = 64;
// A short job is over before a sleeping thread could be woken.
static const double SPIN_SECONDS = 50e-6;
// A reset or an interrupt takes microseconds, whatever the job's timeout is.
static const double PROMPT_SECONDS = 1;

static bool read_name(gm_soc_system *system, unsigned number, char *name, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/sys/class/uio/uio%u/name", number);
    bool found = gm_soc_read_text(system, path, name, size);
    // Some kernels keep the node's address.
    if (found)
        name[strcspn(name, "@")] = '\0';
    return found;
}

bool gm_soc_shell_next(gm_soc_system *system, const char *name, unsigned *number) {
    char found[64];
    for (; *number < MOST_UIOS; ++*number)
        if (read_name(system, *number, found, sizeof found) && strcmp(found, name) == 0)
            return true;
    return false;
}

static const char *skip_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

gm_status gm_soc_shell_find(gm_soc_system *system, const char *target, unsigned *number) {
    const char *digits = skip_prefix(skip_prefix(target, "/dev/"), "uio");
    size_t length = strlen(digits);
    char name[64];
    bool numbered = length > 0 && length < 8 && strspn(digits, "0123456789") == length;
    *number = numbered ? (unsigned)strtoul(digits, NULL, 10) : 0;
    target = *target ? target : GM_SOC_NAME;
    if (numbered ? read_name(system, *number, name, sizeof name)
                 : gm_soc_shell_next(system, target, number))
        return GM_OK;
    return GM_FAIL(GM_ERROR_DEVICE,
                   "there is no UIO device '%.100s'; boot with the project's device tree, and run "
                   "`modprobe uio_pdrv_genirq of_id=generic-uio`",
                   target);
}

static uint32_t load(const gm_soc_shell *shell, unsigned offset) {
    return shell->system->load(shell->system, shell->registers + offset / 4);
}

static void store(const gm_soc_shell *shell, unsigned offset, uint32_t value) {
    shell->system->store(shell->system, shell->registers + offset / 4, value);
}

static uint32_t progress(const gm_soc_shell *shell, uint8_t jobs) {
    return (uint32_t)shell->epoch << GM_AVALON_COUNT_BITS | jobs;
}

// With no design behind it, the bridge hangs the processor at the first access.
static gm_status require_configured(gm_soc_system *system) {
    char state[64];
    if (!gm_soc_read_text(system, GM_SOC_FPGA_STATE, state, sizeof state) ||
        strcmp(state, "operating") == 0)
        return GM_OK;
    return GM_FAIL(GM_ERROR_DEVICE,
                   "the FPGA holds no design (its state is '%s'); load the bitstream in U-Boot",
                   state);
}

static gm_status check_identity(const gm_soc_shell *shell) {
    uint32_t identity = load(shell, GM_AVALON_IDENTITY), version = identity & UINT8_MAX;
    if (identity - version != GM_AVALON_MAGIC)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s leads to another design than Gatemill's (it starts with 0x%08" PRIx32
                       "); load the project's bitstream in U-Boot",
                       shell->path, identity);
    if (version != GM_AVALON_VERSION)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the shell has version %" PRIu32 " and this library %d; build its bitstream "
                       "again from this release",
                       version, GM_AVALON_VERSION);
    return GM_OK;
}

static gm_status stuck_on_memory(void) {
    return GM_FAIL(GM_ERROR_DEVICE,
                   "the FPGA-to-SDRAM port does not answer; restart the board, and in U-Boot load "
                   "the bitstream and run `bridge enable`");
}

// Sleeps until STATUS differs from `seen`, a signal comes or the time is up. `woken` tells whether
// there was an interrupt.
static gm_status sleep_on(const gm_soc_shell *shell, uint32_t seen, double seconds, bool *woken) {
    gm_soc_system *system = shell->system;
    uint32_t word = 1;
    store(shell, GM_AVALON_SEEN, seen);
    // The driver masks the interrupt each time that it comes.
    if (system->write(system, shell->file, &word, sizeof word) < 0)
        return errno == EIO ? GM_FAIL(GM_ERROR_DEVICE,
                                      "%s has no interrupt; add `interrupts` to its node in the "
                                      "device tree",
                                      shell->path)
                            : gm_soc_refused(shell->path, "enable the interrupt");
    int ready = system->poll(system, shell->file, seconds);
    *woken = ready > 0;
    if (*woken ? system->read(system, shell->file, &word, sizeof word) < 0
               : ready < 0 && errno != EINTR)
        return gm_soc_refused(shell->path, "wait for the interrupt");
    return GM_OK;
}

// Waits until STATUS is `*status` or, without `exactly`, anything else, and hands it back.
// GM_ERROR_TIMEOUT comes with no message.
static gm_status await(const gm_soc_shell *shell, bool exactly, uint32_t *status, double timeout) {
    gm_soc_system *system = shell->system;
    uint32_t given = *status;
    for (double began = system->now(system);;) {
        // The clock comes first, so that time spent stopped is not held against the device.
        double waited = system->now(system) - began;
        bool woken = false;
        *status = load(shell, GM_AVALON_STATUS);
        if (system->violation)
            return GM_FAIL(GM_ERROR_DEVICE, "the simulation found a fault: %s", system->violation);
        if ((*status == given) == exactly)
            return GM_OK;
        if (waited >= timeout)
            return GM_ERROR_TIMEOUT;
        if (waited >= SPIN_SECONDS)
            GM_TRY(sleep_on(shell, *status, timeout - waited, &woken));
    }
}

gm_status gm_soc_shell_reset(gm_soc_shell *shell) {
    GM_TRY(require_configured(shell->system));
    GM_TRY(check_identity(shell));
    // An earlier reset may be unfinished, and epoch 0 tells of a design that was just loaded.
    uint8_t reached = (uint8_t)(load(shell, GM_AVALON_STATUS) >> GM_AVALON_COUNT_BITS);
    shell->epoch = (uint8_t)(load(shell, GM_AVALON_COMMAND) >> GM_AVALON_COUNT_BITS);
    do
        shell->epoch++;
    while (shell->epoch == reached || shell->epoch == 0);
    shell->started = shell->finished = 0;
    uint32_t wanted = progress(shell, 0);
    store(shell, GM_AVALON_COMMAND, wanted);
    gm_status status = await(shell, true, &wanted, PROMPT_SECONDS);
    return status == GM_ERROR_TIMEOUT ? stuck_on_memory() : status;
}

// Otherwise a wrong number in the device tree would make every long job last its whole timeout.
static gm_status check_interrupt(const gm_soc_shell *shell) {
    gm_soc_system *system = shell->system;
    double end = system->now(system) + PROMPT_SECONDS, left = PROMPT_SECONDS;
    bool woken = false;
    while (!woken && left > 0) {
        left = fmax(end - system->now(system), 0);
        GM_TRY(sleep_on(shell, ~progress(shell, 0), left, &woken));
    }
    return woken ? GM_OK
                 : GM_FAIL(GM_ERROR_DEVICE,
                           "the shell's interrupt does not reach %s; check `interrupts` in the "
                           "device tree",
                           shell->path);
}

gm_status gm_soc_shell_open(gm_soc_system *system, unsigned number, bool take,
                            gm_soc_shell *shell) {
    *shell = (gm_soc_shell){.system = system};
    snprintf(shell->path, sizeof shell->path, "/dev/uio%u", number);
    GM_TRY(gm_soc_claim(system, shell->path, take, &shell->file));
    shell->registers = system->map(system, shell->file, GM_AVALON_WINDOW_BYTES);
    if (!shell->registers)
        return gm_soc_refused(shell->path, "map the registers");
    if (take) {
        GM_TRY(gm_soc_shell_reset(shell));
        return check_interrupt(shell);
    }
    GM_TRY(require_configured(system));
    GM_TRY(check_identity(shell));
    uint32_t behind = load(shell, GM_AVALON_COMMAND) ^ load(shell, GM_AVALON_STATUS);
    return behind >> GM_AVALON_COUNT_BITS ? stuck_on_memory() : GM_OK;
}

void gm_soc_shell_close(gm_soc_shell *shell) {
    if (shell->registers)
        shell->system->unmap(shell->system, (void *)shell->registers, GM_AVALON_WINDOW_BYTES);
    if (shell->system && shell->file >= 0)
        shell->system->close(shell->system, shell->file);
}

void gm_soc_shell_start(gm_soc_shell *shell, uint32_t list_address, uint32_t list_bytes) {
    unsigned slot = gm_soc_shell_slot(shell) * GM_AVALON_SLOT_BYTES;
    store(shell, GM_AVALON_LIST_ADDRESS + slot, list_address);
    store(shell, GM_AVALON_LIST_BYTES + slot, list_bytes);
    store(shell, GM_AVALON_COMMAND, progress(shell, ++shell->started));
}

gm_status gm_soc_shell_finish(gm_soc_shell *shell, double timeout) {
    uint32_t reached = progress(shell, shell->finished);
    gm_status status = await(shell, false, &reached, timeout);
    if (status != GM_OK)
        return status == GM_ERROR_TIMEOUT ? gm_dma_outcome(GM_DMA_STATUS_ABORTED, timeout) : status;
    shell->finished++;
    if (reached != progress(shell, shell->finished) && reached != progress(shell, shell->started))
        return GM_FAIL(GM_ERROR_DEVICE, "the FPGA was reset or loaded again during the job");
    return GM_OK;
}
