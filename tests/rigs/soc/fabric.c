// SPDX-License-Identifier: Apache-2.0
// Usage: soc_fabric RAM_FILE RAM_ADDRESS WINDOW_ADDRESS QTEST_FD INTERRUPT
// The simulated FPGA beside a QEMU guest. Its SDRAM is the guest's memory, and its registers are a
// page of that memory, which this program watches. It runs until QEMU ends.
#include "base/memory.h"
#include "link/sim_soc_fabric.h"
#include "rtl/gm_avalon_pkg.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    // The guest's own register: unless it is 0, memory stops answering once that many jobs are
    // asked.
    FREEZE_AT_JOB = GM_AVALON_WINDOW_BYTES - 4,
    STEP_CYCLES = 500,
    IDLE_NANOSECONDS = 200000,
};

typedef struct rig {
    gm_sim_fabric fabric;
    uint8_t *ram;
    uint32_t ram_address, ram_bytes;
    _Atomic uint32_t *window;
    uint32_t forwarded[GM_AVALON_WINDOW_BYTES / 4];
    int qtest;
    const char *interrupt;
    bool interrupting;
} rig;

static uint8_t *reach(gm_sim_port *port, uint32_t address, bool writes) {
    (void)writes;
    const rig *self = port->context;
    uint32_t offset = address - self->ram_address;
    if (offset >= self->ram_bytes)
        errx(1, "the DMA reached 0x%x, outside the guest's memory", (unsigned)address);
    return self->ram + offset;
}

static void forward(rig *self, unsigned offset, uint32_t value) {
    if (self->forwarded[offset / 4] != value)
        gm_sim_fabric_store(&self->fabric, offset, value);
    self->forwarded[offset / 4] = value;
}

// COMMAND is read first and passed on last, so the lists that it asks for are already there.
static uint32_t forward_writes(rig *self) {
    uint32_t command = self->window[GM_AVALON_COMMAND / 4];
    uint32_t freeze_at = self->window[FREEZE_AT_JOB / 4];
    gm_sim_port *port = &self->fabric.port;
    port->is_dead = freeze_at && (port->is_dead || (uint8_t)command >= freeze_at);
    for (unsigned offset = GM_AVALON_SEEN; offset <= GM_AVALON_LIST_BYTES + GM_AVALON_SLOT_BYTES;
         offset += 4)
        forward(self, offset, self->window[offset / 4]);
    forward(self, GM_AVALON_COMMAND, command);
    return command;
}

static void forward_interrupt(rig *self) {
    char answer[16];
    if (self->interrupting == self->fabric.pins.irq)
        return;
    self->interrupting = self->fabric.pins.irq;
    dprintf(self->qtest, "set_irq_in %s %d\n", self->interrupt, self->interrupting);
    ssize_t length = read(self->qtest, answer, sizeof answer);
    if (length > 0 && answer[0] != 'O')
        errx(1, "QEMU refused the interrupt: %.*s", (int)length, answer);
}

// False once QEMU has ended.
static bool step(rig *self) {
    gm_sim_fabric *fabric = &self->fabric;
    uint32_t command = forward_writes(self);
    uint32_t status = gm_sim_fabric_load(fabric, GM_AVALON_STATUS);
    self->window[GM_AVALON_STATUS / 4] = status;
    forward_interrupt(self);
    bool working = command != status && !fabric->port.is_dead;
    for (int cycle = 0; working && cycle < STEP_CYCLES; cycle++)
        gm_sim_fabric_tick(fabric);
    if (fabric->port.violation)
        errx(1, "%s", fabric->port.violation);
    return !ppoll(&(struct pollfd){.fd = self->qtest, .events = POLLIN}, 1,
                  &(struct timespec){0, working ? 0 : IDLE_NANOSECONDS}, NULL);
}

int main(int argc, char **argv) {
    static rig self;
    if (argc != 6)
        errx(2, "the arguments are RAM_FILE RAM_ADDRESS WINDOW_ADDRESS QTEST_FD INTERRUPT");
    int file = open(argv[1], O_RDWR);
    self.ram_bytes = (uint32_t)lseek(file, 0, SEEK_END);
    self.ram = mmap(NULL, self.ram_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (self.ram == MAP_FAILED)
        err(1, "%s", argv[1]);
    self.ram_address = (uint32_t)strtoul(argv[2], NULL, 0);
    self.window = (_Atomic uint32_t *)(self.ram + strtoul(argv[3], NULL, 0) - self.ram_address);
    self.qtest = (int)strtol(argv[4], NULL, 0);
    self.interrupt = argv[5];

    const gm_board *board = NULL;
    if (gm_board_find("de10-nano", &board) != GM_OK ||
        gm_sim_fabric_open(board, 0, &self.fabric) != GM_OK)
        errx(1, "%s", gm_last_error());
    self.fabric.port.reach = reach;
    self.fabric.port.context = &self;
    self.window[GM_AVALON_IDENTITY / 4] = gm_sim_fabric_load(&self.fabric, GM_AVALON_IDENTITY);
    while (step(&self))
        continue;
    gm_sim_fabric_close(&self.fabric);
    return 0;
}
