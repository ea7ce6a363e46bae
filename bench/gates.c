// SPDX-License-Identifier: Apache-2.0
// A ULX3S project's netlist as a board on a pseudo-terminal: bench-gates NETLIST.json CYCLES_A_BIT.
// It touches only the two UART pins. It prints the port's path, runs until its standard input ends,
// and then prints its counts of cells and cycles.
#include "gates_ecp5.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

enum {
    STOP_BIT = 9,
    CYCLES_BETWEEN_LOOKS = 256, // at the port while it is silent, and at the standard input
};

// A byte on one wire, as the host's adapter sees it.
typedef struct character {
    bool is_under_way;
    double bits; // since its start
    unsigned levels;
} character;

static bool send_level(character *out, int port, bool may_start, double bits_a_cycle) {
    out->bits += bits_a_cycle;
    bool has_ended = out->is_under_way && out->bits >= STOP_BIT + 1;
    if (has_ended || (!out->is_under_way && may_start)) {
        uint8_t byte = 0;
        out->is_under_way = read(port, &byte, 1) == 1;
        out->bits = has_ended ? out->bits - (STOP_BIT + 1) : 0;
        out->levels = 1U << STOP_BIT | (unsigned)byte << 1;
    }
    return !out->is_under_way || out->levels >> (unsigned)out->bits & 1;
}

static void receive_level(character *in, int port, bool level, double bits_a_cycle) {
    if (!in->is_under_way) {
        *in = (character){.is_under_way = !level};
        return;
    }
    unsigned bit = (unsigned)in->bits;
    bool is_middle = in->bits - bit <= 0.5 && in->bits + bits_a_cycle - bit > 0.5;
    in->bits += bits_a_cycle;
    if (!is_middle)
        return;
    in->levels |= (unsigned)level << bit;
    in->is_under_way = bit != STOP_BIT && !(in->levels & 1);
    uint8_t byte = (uint8_t)(in->levels >> 1);
    if (bit == STOP_BIT && level && write(port, &byte, 1) != 1)
        warn("a byte was lost");
}

// Holds the other end open and raw too, so that nothing is echoed or hung up between programs.
static int open_port(void) {
    int port = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    struct termios line;
    if (port < 0 || unlockpt(port) != 0 || open(ptsname(port), O_RDWR | O_NOCTTY) < 0 ||
        tcgetattr(port, &line) != 0)
        err(1, "no pseudo-terminal");
    cfmakeraw(&line);
    tcsetattr(port, TCSANOW, &line);
    return port;
}

int main(int count, char **arguments) {
    if (count != 3)
        errx(2, "usage: bench-gates NETLIST.json CYCLES_A_BIT");
    netlist *board = netlist_read(arguments[1], "gatemill_top");
    double bits_a_cycle = 1 / strtod(arguments[2], NULL);
    size_t to_board = netlist_port(board, "ftdi_txd"), from_board = netlist_port(board, "ftdi_rxd");
    int port = open_port();
    puts(ptsname(port));
    fflush(stdout);

    character out = {0}, in = {0};
    unsigned long long cycle = 0;
    for (;; cycle++) {
        bool looks = cycle % CYCLES_BETWEEN_LOOKS == 0;
        if (looks && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0)
            break;
        netlist_set(board, to_board, send_level(&out, port, looks && cycle, bits_a_cycle));
        netlist_tick(board);
        receive_level(&in, port, netlist_get(board, from_board), bits_a_cycle);
    }
    printf("%zu %llu\n", netlist_cell_count(board), cycle);
    return 0;
}
