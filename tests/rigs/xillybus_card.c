// SPDX-License-Identifier: Apache-2.0
// Usage: xillybus_card PROXY_SOCKET QTEST_SOCKET RAM_FILE
// Serves QEMU's x-pci-proxy-dev as an AC701: the Verilated shell and engine behind a Xillybus core.
// The core is inferred from what Linux's driver expects of it; the vendor's own is not public.
#include "xillybus_card.h"

#include "base/memory.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

enum {
    LOG2_BUFFERS = 3,
    LOG2_BUFFER_ELEMENTS = 15,
    BUFFERS = 1 << LOG2_BUFFERS,
    ELEMENT_BYTES = 4,
    BUFFER_BYTES = ELEMENT_BYTES << LOG2_BUFFER_ELEMENTS,
    MOST_MESSAGES = 64, // fill the driver's buffer for them
    CYCLES_A_TURN = 256,
    BUSY_CYCLES = 4096,

    // A channel's number and direction, as messages and commands have them.
    TABLE_STREAM = 1,
    DOWN_STREAM = 1 << 1,
    FIRST_UP_STREAM = 1 << 1 | 1, // carries the table, before the driver has read it
    UP_STREAM = 2 << 1 | 1,

    CONFIG_MSI = 0x40,
};

enum registers {
    MESSAGE_CONTROL = 0x08,
    DMA_CONTROL = 0x20,
    BUFFER_NUMBER = 0x24,
    ADDRESS_LOW = 0x28,
    BUFFER_CONTROL = 0x30,
    BUFFER_OFFSET = 0x34,
};

enum commands {
    RETURN_BUFFER = 0,
    SET_LENGTH = 2,
    SEND_NOW = 3,
    OPEN = 4,
    CLOSE = 5,
};

enum messages {
    BUFFER_DONE = 1,
    QUIESCED = 2,
    END_OF_FILE = 3,
    FATAL_ERROR = 4,
};

static gm_sim_card card;
static uint8_t *ram;
static int qtest;
static unsigned fault;
static uint32_t config[64], registers[16];

// Buffers from `oldest` up to `newest` are with the direction's receiver.
static struct {
    uint8_t *buffers[1 + BUFFERS]; // from 1; upstream's 0 is for messages
    size_t sizes[BUFFERS], position, limit;
    unsigned oldest, newest;
} down, up;

static struct {
    uint32_t words[MOST_MESSAGES][2];
    size_t count;
    uint32_t sequence;
    bool is_unanswered;
} outbox;

static void post(uint32_t kind, uint32_t stream, uint32_t buffer, size_t value) {
    if (fault == CORE_SILENT)
        return;
    if (outbox.count == MOST_MESSAGES)
        errx(1, "the driver takes no messages");
    outbox.words[outbox.count][0] = kind << 24 | buffer << 12 | stream;
    outbox.words[outbox.count++][1] = (uint32_t)value;
}

// With no KVM, QEMU does not pass on a proxy's interrupts, so qtest makes the MSI's write.
static void send_messages(void) {
    if (!outbox.count || outbox.is_unanswered)
        return;
    for (size_t index = 0; index < outbox.count; index++)
        outbox.words[index][1] |= outbox.sequence << 28;
    outbox.words[outbox.count - 1][0] |= 1 << 22;
    memcpy(up.buffers[0], outbox.words, outbox.count * sizeof *outbox.words);
    outbox.count = 0;
    outbox.is_unanswered = true;
    const uint32_t *msi = config + CONFIG_MSI / 4;
    dprintf(qtest, "writel %u %u\n", msi[1], msi[3] & 0xffff);
}

static void hand_up_if_due(void) {
    if (!up.position || up.position < up.limit)
        return;
    post(BUFFER_DONE, UP_STREAM, up.newest++ % BUFFERS, up.position / ELEMENT_BYTES - 1);
    up.position = 0;
    up.limit = BUFFER_BYTES;
}

static void step(void) {
    gm_fifo_pins *pins = &card.core;
    pins->down_valid = down.oldest != down.newest && pins->down_ready;
    if (pins->down_valid) {
        unsigned index = down.oldest % BUFFERS;
        memcpy(pins->down_data, down.buffers[1 + index] + down.position, GM_FIFO_WORD_BYTES);
        down.position = (down.position + GM_FIFO_WORD_BYTES) % down.sizes[index];
        if (!down.position)
            post(BUFFER_DONE, DOWN_STREAM, down.oldest++ % BUFFERS, 0);
    }
    pins->up_ready = pins->up_open && pins->up_valid && up.newest - up.oldest < BUFFERS;
    gm_sim_card_tick(&card);
    if (pins->up_ready) {
        memcpy(up.buffers[1 + up.newest % BUFFERS] + up.position, pins->up_data,
               GM_FIFO_WORD_BYTES);
        up.position += GM_FIFO_WORD_BYTES;
        hand_up_if_due();
    }
}

// The table that names the device files and describes their streams, with its checksum.
static size_t write_table(uint8_t *table) {
    enum {
        PARTIAL_32_BITS = 0x60,
        SYNCHRONOUS = 0x80,
        EXCLUSIVE = 0x80,
    };
    static const char names[] = "\x82write_128\0read_128\0";
    static const uint8_t streams[][4] = {
        {DOWN_STREAM, PARTIAL_32_BITS, EXCLUSIVE | LOG2_BUFFER_ELEMENTS, LOG2_BUFFERS},
        {UP_STREAM, PARTIAL_32_BITS, EXCLUSIVE | LOG2_BUFFER_ELEMENTS, LOG2_BUFFERS},
        {TABLE_STREAM, SYNCHRONOUS | PARTIAL_32_BITS, 7, 0},
    };
    size_t bytes = sizeof names + sizeof streams;
    memcpy(mempcpy(table, names, sizeof names), streams, sizeof streams);
    uint32_t checksum = ~(uint32_t)crc32(0, table, (uInt)bytes);
    memcpy(table + bytes, &checksum, sizeof checksum);
    return bytes + sizeof checksum;
}

static void command_down(uint32_t command, uint32_t buffer, size_t length) {
    if (command == SET_LENGTH) {
        if (length % GM_FIFO_WORD_BYTES || buffer != down.newest++ % BUFFERS)
            errx(1, "buffer %u is out of turn, or its %zu bytes are not words", buffer, length);
        down.sizes[buffer] = length;
        config[CONFIG_BYTES_OFFERED / 4] += (uint32_t)length;
    } else {
        card.core.down_open = command == OPEN;
        down.oldest = down.newest = down.position = 0;
    }
}

static void command_up(uint32_t command, uint32_t buffer, size_t length) {
    bool is_current = buffer == up.newest % BUFFERS;
    if (command == RETURN_BUFFER) {
        up.oldest++;
    } else if (command == SET_LENGTH && is_current) {
        up.limit = length;
    } else if (command == SEND_NOW && is_current && fault != CORE_IGNORES_TIMER) {
        up.limit = 1;
    } else if (command == OPEN || command == CLOSE) {
        if (command == CLOSE)
            post(END_OF_FILE, UP_STREAM, up.newest % BUFFERS, 0);
        card.core.up_open = command == OPEN;
        up.oldest = up.newest = up.position = 0;
        up.limit = BUFFER_BYTES;
    }
    hand_up_if_due();
}

static void write_register(uint32_t address, uint32_t value) {
    uint8_t table[64];
    uint32_t stream = value & 0xfff, buffer = value >> 12 & 0x3ff;
    size_t length = ((size_t)registers[BUFFER_OFFSET / 4] + 1) * ELEMENT_BYTES;
    registers[address / 4 % GM_COUNT_OF(registers)] = value;
    if (address == MESSAGE_CONTROL) {
        if (value == 1)
            errx(1, "the driver refused a message");
        outbox.sequence = value == 4 ? 11 : (outbox.sequence + 1) % 16;
        outbox.is_unanswered = false;
    } else if (address == DMA_CONTROL) {
        card.core.reset = !(value & 2);
        if (card.core.reset)
            post(QUIESCED, 0, 0, write_table(table) - 1);
    } else if (address == BUFFER_NUMBER) {
        (value >> 31 ? up.buffers : down.buffers)[stream] = ram + registers[ADDRESS_LOW / 4];
    } else if (address == BUFFER_CONTROL && stream == TABLE_STREAM) {
        post(BUFFER_DONE, FIRST_UP_STREAM, 0, write_table(up.buffers[1]) - 1);
    } else if (address == BUFFER_CONTROL) {
        (stream == UP_STREAM ? command_up : command_down)(value >> 24, buffer, length);
    }
}

static void write_config(uint32_t address, uint32_t value, size_t bytes) {
    static const uint32_t writable[GM_COUNT_OF(config)] = {
        [1] = 0x407,      // the command register
        [4] = 0xfffff000, // BAR 0
        [CONFIG_MSI / 4] = 0x10000,
        UINT32_MAX,
        UINT32_MAX,
        0xffff,
    };
    uint32_t word = config[address / 4], mask = writable[address / 4];
    memcpy((uint8_t *)&word + address % 4, &value, bytes);
    config[address / 4] ^= (config[address / 4] ^ word) & mask;
    if (address != CONFIG_FAULT)
        return;
    fault = value;
    inject_fault(&card, fault < CARD_FAULTS ? fault : CARD_SOUND);
    if (fault == CORE_FAILED)
        post(FATAL_ERROR, 0, 0, 0);
}

// One request, laid out as in QEMU's mpqemu-link.h. False once QEMU has gone.
static bool serve(int proxy) {
    enum {
        SYNC_MEMORY,
        ANSWER,
        CONFIG_WRITE,
        CONFIG_READ,
        BAR_WRITE,
        BAR_READ,
        SET_INTERRUPT_FILES,
    };
    struct {
        int32_t kind;
        uint64_t bytes;
        union {
            struct {
                uint32_t address, value, bytes;
            } config;
            struct {
                uint64_t address, value;
            } bar;
            uint64_t answer;
            uint8_t room[256];
        };
    } message;
    ssize_t head = 16;
    if (recv(proxy, &message, (size_t)head, MSG_WAITALL) != head ||
        (message.bytes && recv(proxy, message.room, message.bytes, MSG_WAITALL) <= 0))
        return false;
    if (message.kind == SYNC_MEMORY || message.kind == SET_INTERRUPT_FILES)
        return true;
    uint64_t answer = 0;
    if (message.kind == BAR_WRITE)
        write_register(message.bar.address & 0xfff, (uint32_t)message.bar.value);
    else if (message.kind == CONFIG_WRITE && message.config.address < sizeof config)
        write_config(message.config.address, message.config.value, message.config.bytes);
    else if (message.kind == CONFIG_READ && message.config.address < sizeof config)
        memcpy(&answer, (uint8_t *)config + message.config.address, message.config.bytes);
    message.kind = ANSWER;
    message.bytes = sizeof answer;
    message.answer = answer;
    card.silent_cycles = 0;
    return send(proxy, &message, (size_t)head + sizeof answer, MSG_NOSIGNAL) > 0;
}

int main(int count, char **words) {
    if (count != 4)
        errx(2, "give the proxy's socket, qtest's socket and the file of the guest's memory");
    int proxy = (int)strtol(words[1], NULL, 10), ram_file = open(words[3], O_RDWR);
    qtest = (int)strtol(words[2], NULL, 10);
    ram = mmap(NULL, (size_t)lseek(ram_file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED,
               ram_file, 0);
    if (ram == MAP_FAILED)
        err(1, "%s", words[3]);
    const gm_board *board = NULL;
    if (gm_board_find("ac701", &board) != GM_OK ||
        gm_sim_card_create(GM_XILLYBUS_SHELL_SYMBOL, board, &card) != GM_OK)
        errx(1, "%s", gm_last_error());
    config[0] = 0xebeb10ee;            // Xillybus on a Xilinx part
    config[1] = 1 << 20;               // has capabilities
    config[2] = 0xffU << 24;           // of no class
    config[13] = CONFIG_MSI;           // the first capability
    config[CONFIG_MSI / 4] = 0x800005; // MSI, with 64-bit addresses

    for (;;) {
        // The engine may be computing in silence, so it only slows down.
        struct timespec pause = {.tv_nsec = card.silent_cycles < BUSY_CYCLES ? 0 : 500000};
        struct pollfd sockets[] = {{proxy, POLLIN, 0}, {qtest, POLLIN, 0}};
        char answers[4096];
        ppoll(sockets, GM_COUNT_OF(sockets), &pause, NULL);
        if ((sockets[0].revents && !serve(proxy)) ||
            (sockets[1].revents && read(qtest, answers, sizeof answers) <= 0))
            return 0;
        for (int cycle = 0; cycle < (sockets[0].revents ? 8 : CYCLES_A_TURN); cycle++)
            step();
        send_messages();
    }
}
