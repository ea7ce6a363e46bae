// SPDX-License-Identifier: Apache-2.0
// The soc link on the simulated board, with faults put in at its system calls and at the FPGA's
// pins.
#include "base/memory.h"
#include "link/sim_soc.h"
#include "link/soc.h"
#include "link/soc_memory.h"
#include "link/soc_shell.h"
#include "runtime/protocol.h"
#include "support/check.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    PAYLOAD_BYTES = 40 * GM_BLOCK_BYTES,
    PACKET_BYTES = GM_BLOCK_BYTES + PAYLOAD_BYTES,
    ALTERED_FILE = 100,
};
static const double TIMEOUT = 0.01;

static gm_sim_soc *soc;
static gm_soc_system sound; // the board's own calls
static int open_files;

static struct faults {
    const char *file_suffix, *file_text; // that file holds this text, or fails with `cause`
    int cause;
    int busy_lock, locks;     // that lock, counted from 1, is held by another program
    int skipped_sync, syncs;  // likewise
    int interrupted_polls;    // so many end early, as by a signal
    uint32_t identity_change; // bits
    bool loses_interrupts;
} faults;

static bool is_altered(const char *path) {
    if (!faults.file_suffix)
        return false;
    size_t length = strlen(faults.file_suffix);
    return length <= strlen(path) && strcmp(path + strlen(path) - length, faults.file_suffix) == 0;
}

static int faulty_open(gm_soc_system *system, const char *path, int flags) {
    int file = is_altered(path) ? ALTERED_FILE : sound.open(system, path, flags);
    if (file == ALTERED_FILE && !faults.file_text) {
        errno = faults.cause;
        return -1;
    }
    open_files += file >= 0;
    return file;
}

static void counting_close(gm_soc_system *system, int file) {
    (void)system, (void)file;
    open_files--;
}

static ssize_t faulty_read(gm_soc_system *system, int file, void *data, size_t size) {
    return file == ALTERED_FILE ? snprintf(data, size, "%s\n", faults.file_text)
                                : sound.read(system, file, data, size);
}

static char written[8]; // to the altered file

static ssize_t faulty_write(gm_soc_system *system, int file, const void *data, size_t size) {
    if (file == ALTERED_FILE)
        return snprintf(written, sizeof written, "%.*s", (int)size, (const char *)data);
    bool syncs = size > sizeof(uint32_t);
    if (syncs ? ++faults.syncs == faults.skipped_sync : faults.loses_interrupts)
        return (ssize_t)size;
    return sound.write(system, file, data, size);
}

static int faulty_lock(gm_soc_system *system, int file, bool take) {
    (void)system, (void)file, (void)take;
    errno = EAGAIN;
    return ++faults.locks == faults.busy_lock ? -1 : 0;
}

static int faulty_poll(gm_soc_system *system, int file, double seconds) {
    if (!faults.interrupted_polls)
        return sound.poll(system, file, seconds);
    faults.interrupted_polls--;
    int ready = sound.poll(system, file, GM_MIN(seconds, 1e-6));
    errno = EINTR;
    return ready ? ready : -1;
}

static uint32_t faulty_load(gm_soc_system *system, const volatile uint32_t *word) {
    return sound.load(system, word) ^ (word == soc->window ? faults.identity_change : 0);
}

static int power_on(void **state) {
    (void)state;
    const gm_board *board = NULL;
    assert_ok(gm_board_find("de10-nano", &board));
    assert_ok(gm_sim_soc_create(board, (unsigned)random_between(1, 1000), &soc));
    soc->silent_cycles = 5000;
    sound = soc->system;
    soc->system.open = faulty_open;
    soc->system.close = counting_close;
    soc->system.read = faulty_read;
    soc->system.write = faulty_write;
    soc->system.lock = faulty_lock;
    soc->system.poll = faulty_poll;
    soc->system.load = faulty_load;
    soc->system.release = NULL;
    faults = (struct faults){0};
    open_files = 0;
    return 0;
}

static int power_off(void **state) {
    (void)state;
    sound.release(&soc->system);
    return open_files;
}

// A loopback packet, and room for its answer.
typedef struct echo {
    gm_link *link;
    gm_piece packet;
    gm_transfer transfer;
} echo;

static gm_link *open_link(void) {
    gm_link *link = NULL;
    assert_ok(gm_soc_open(&soc->system, "", NULL, &link));
    return link;
}

static void start_echo(gm_link *link, size_t sent_bytes, echo *made) {
    *made = (echo){link, {NULL, 0, sent_bytes}, {0, &made->packet, 1, {NULL, 0, PACKET_BYTES}}};
    assert_ok(link->ops->allocate(link, 0, PACKET_BYTES, &made->packet.buffer));
    assert_ok(link->ops->allocate(link, 0, PACKET_BYTES, &made->transfer.reply.buffer));
    gm_packet_header header = {0};
    gm_header_put(&header, GM_HEAD_MAGIC, GM_WIRE_MAGIC);
    gm_header_put(&header, GM_HEAD_OP, GM_WIRE_OP_LOOPBACK);
    gm_header_put(&header, GM_HEAD_BLOCKS, PAYLOAD_BYTES / GM_BLOCK_BYTES);
    uint8_t *data = made->packet.buffer->data;
    memcpy(data, header.words, GM_BLOCK_BYTES);
    for (size_t index = GM_BLOCK_BYTES; index < PACKET_BYTES; index++)
        data[index] = (uint8_t)random_bits();
    assert_ok(link->ops->publish(link, &made->packet));
    assert_ok(link->ops->start(link, &made->transfer, TIMEOUT));
}

static void release_echo(const echo *done) {
    done->link->ops->release(done->link, done->packet.buffer);
    done->link->ops->release(done->link, done->transfer.reply.buffer);
}

// GM_ERROR_INPUT where other bytes came back.
static gm_status finish_echo(const echo *sent) {
    gm_status status = sent->link->ops->finish(sent->link, &sent->transfer, TIMEOUT);
    if (status == GM_OK &&
        memcmp(sent->packet.buffer->data + GM_BLOCK_BYTES,
               sent->transfer.reply.buffer->data + GM_BLOCK_BYTES, PAYLOAD_BYTES) != 0)
        status = GM_ERROR_INPUT;
    release_echo(sent);
    return status;
}

static gm_status try_echo(gm_link *link, size_t sent_bytes) {
    echo one;
    start_echo(link, sent_bytes, &one);
    return finish_echo(&one);
}

static void assert_next_open_works(void) {
    faults = (struct faults){0};
    gm_link *link = open_link();
    assert_ok(try_echo(link, PACKET_BYTES));
    link->ops->close(link);
}

static void run_fabric(int64_t cycles) {
    while (cycles--)
        gm_sim_fabric_tick(&soc->fabric);
}

static void two_jobs_in_flight_keep_their_order_past_the_counts_wrap(void **state) {
    (void)state;
    gm_link *link = open_link();
    echo echoes[2];
    start_echo(link, PACKET_BYTES, &echoes[0]);
    for (int job = 1; job < 300; job++) {
        start_echo(link, PACKET_BYTES, &echoes[job % 2]);
        run_fabric(job % 7 ? 0 : 3000);
        assert_ok(finish_echo(&echoes[!(job % 2)]));
    }
    assert_ok(finish_echo(&echoes[1]));
    for (int reset = 0; reset < 300; reset++)
        assert_ok(link->ops->reset(link, TIMEOUT));
    assert_ok(try_echo(link, PACKET_BYTES));
    link->ops->close(link);
}

static void what_stops_an_open_is_named_and_listed(void **state) {
    (void)state;
    static const struct {
        struct faults faults;
        const char *words;
    } cases[] = {
        {{"/dev/uio0", .cause = EACCES}, "udev rules"},
        {{"sync_for_cpu", .cause = EACCES}, "udev rules"},
        {{"/size", .cause = ENOENT}, "no DMA buffer 'gatemill'"},
        {{"/size", .file_text = "131071"}, "only 131071 bytes"},
        {{"/size", .file_text = "large"}, "'large' instead of a number"},
        {{"phys_addr", .file_text = "0xfc000040"}, "4 GiB"},
        {{"phys_addr", .file_text = "0x0000000100000000"}, "4 GiB"},
        {{"dma_coherent", .file_text = "1"}, "remove `dma-coherent`"},
        {{GM_SOC_FPGA_STATE, .file_text = "power off"}, "holds no design"},
        {{.busy_lock = 1}, "/dev/uio0 is busy"},
        {{.busy_lock = 2}, "/dev/gatemill is busy"},
        {{.identity_change = 0x10000}, "another design"},
        {{.identity_change = 3}, "version 2 and this library 1"},
    };
    gm_device_info info;
    for (size_t index = 0; index < GM_COUNT_OF(cases); index++) {
        gm_link *link = NULL;
        faults = cases[index].faults;
        assert_fails(gm_soc_open(&soc->system, "", NULL, &link), GM_ERROR_DEVICE,
                     cases[index].words);
        faults = cases[index].faults;
        assert_int_equal(gm_soc_list(&soc->system, &info, 1), 1);
        assert_false(info.usable);
        assert_contains(info.detail, cases[index].words);
        assert_next_open_works();
    }
    assert_int_equal(gm_soc_list(&soc->system, NULL, 0), 1);
    assert_int_equal(gm_soc_list(&soc->system, &info, 1), 1);
    assert_true(info.usable);
    assert_string_equal(info.uri, "soc:uio0");
}

static void devices_and_buffers_are_found_by_name(void **state) {
    (void)state;
    static const char *const found[] = {"0", "uio0", "/dev/uio0", "gatemill"};
    static const char *const missing[] = {"1", "uio", "gate", "4294967296", "/dev/null"};
    static const char *const bad_names[] = {"", "..", "a/b", "a b", "a;delete"};
    gm_link *link = NULL;
    faults = (struct faults){"uio0/name", .file_text = "gatemill@ff200000"};
    for (size_t index = 0; index < GM_COUNT_OF(found); index++) {
        assert_ok(gm_soc_open(&soc->system, found[index], "gatemill", &link));
        link->ops->close(link);
    }
    for (size_t index = 0; index < GM_COUNT_OF(missing); index++)
        assert_fails(gm_soc_open(&soc->system, missing[index], NULL, &link), GM_ERROR_DEVICE,
                     "no UIO device");
    for (size_t index = 0; index < GM_COUNT_OF(bad_names); index++)
        assert_fails(gm_soc_open(&soc->system, "", bad_names[index], &link), GM_ERROR_USAGE,
                     "no buffer's name");
    faults.file_text = "another";
    assert_int_equal(gm_soc_list(&soc->system, NULL, 0), 0);

    // This ending alters both the UIO device's name and the FPGA manager's state.
    gm_device_info info;
    faults = (struct faults){"e", .file_text = "operating"};
    assert_int_equal(gm_soc_list(&soc->system, &info, 1), 1);
    assert_false(info.usable);
    assert_contains(info.detail, "modprobe uio_pdrv_genirq");
}

static void a_buffer_that_is_never_cached_is_switched_over(void **state) {
    (void)state;
    faults = (struct faults){"sync_mode", .file_text = "5"};
    gm_link *link = open_link();
    assert_string_equal(written, "1");
    link->ops->close(link);
}

static void memory_runs_out_and_is_used_again(void **state) {
    (void)state;
    faults = (struct faults){"/size", .file_text = "135000"};
    gm_link *link = open_link();
    gm_buffer *first = NULL, *rest = NULL, *more = NULL;
    assert_ok(link->ops->allocate(link, 0, 5000, &first));
    assert_ok(link->ops->allocate(link, 0, link->memory_bytes - 8192, &rest));
    assert_ptr_equal(rest->data + rest->size, soc->cache.cached + 131072);
    assert_fails(link->ops->allocate(link, 0, 1, &more), GM_ERROR_MEMORY, "make it larger");
    link->ops->release(link, first);
    assert_int_equal(link->ops->allocate(link, 0, 8193, &more), GM_ERROR_MEMORY);
    assert_int_equal(link->ops->allocate(link, 0, SIZE_MAX, &more), GM_ERROR_MEMORY);
    assert_ok(try_echo(link, PACKET_BYTES));
    link->ops->release(link, rest);
    link->ops->close(link);
}

static void each_sync_is_needed(void **state) {
    static const char *const words[] = {"still in the processor's cache",
                                        "still in the processor's cache", "evicted", NULL};
    for (int sync = 1; sync <= (int)GM_COUNT_OF(words); sync++) {
        gm_link *link = open_link();
        faults.skipped_sync = sync;
        assert_int_equal(try_echo(link, PACKET_BYTES),
                         words[sync - 1] ? GM_ERROR_DEVICE : GM_ERROR_INPUT);
        if (words[sync - 1])
            assert_contains(gm_last_error(), words[sync - 1]);
        link->ops->close(link);
        assert_int_equal(power_off(state) + power_on(state), 0);
    }
}

static void a_kernel_that_stops_answering_times_out(void **state) {
    (void)state;
    gm_link *link = open_link();
    for (int signals = 0; signals <= 100; signals += 100) {
        faults.interrupted_polls = signals;
        double began = link->ops->now(link);
        assert_fails(try_echo(link, PACKET_BYTES - GM_BLOCK_BYTES), GM_ERROR_TIMEOUT, "no answer");
        assert_float_equal(link->ops->now(link) - began, TIMEOUT, 1e-5);
        assert_ok(link->ops->reset(link, TIMEOUT));
        assert_ok(try_echo(link, PACKET_BYTES));
    }
    link->ops->close(link);
}

static void signals_do_not_end_a_wait(void **state) {
    (void)state;
    gm_link *link = open_link();
    soc->fabric.port.latency = 10000;
    faults.interrupted_polls = 1000;
    assert_ok(try_echo(link, PACKET_BYTES));
    assert_in_range(faults.interrupted_polls, 1, 900);
    link->ops->close(link);
}

static void a_dead_port_is_named_until_it_answers(void **state) {
    (void)state;
    gm_link *link = open_link();
    soc->fabric.port.is_dead = true;
    assert_fails(try_echo(link, PACKET_BYTES), GM_ERROR_TIMEOUT, "no answer");
    assert_fails(link->ops->reset(link, TIMEOUT), GM_ERROR_DEVICE, "bridge enable");
    link->ops->close(link);
    assert_fails(gm_soc_open(&soc->system, "", NULL, &link), GM_ERROR_DEVICE, "bridge enable");
    soc->fabric.port.is_dead = false;
    assert_next_open_works();
}

static void an_interrupt_that_never_comes_is_named(void **state) {
    (void)state;
    gm_link *link = NULL;
    faults.loses_interrupts = true;
    assert_fails(gm_soc_open(&soc->system, "", NULL, &link), GM_ERROR_DEVICE, "does not reach");
    assert_next_open_works();
}

static void a_design_loaded_during_a_job_is_noticed(void **state) {
    (void)state;
    gm_link *link = open_link();
    echo one;
    soc->fabric.port.is_dead = true;
    start_echo(link, PACKET_BYTES, &one);
    gm_sim_fabric_reset(&soc->fabric);
    soc->fabric.port.waiting.waitrequest = soc->fabric.port.is_dead = false;
    assert_fails(finish_echo(&one), GM_ERROR_DEVICE, "loaded again");
    link->ops->close(link);
    assert_next_open_works();
}

// Closing only gives up files and mappings, as the death of a process does.
static void jobs_of_a_killed_program_end_before_the_next_one_starts(void **state) {
    (void)state;
    for (int cycles = 0; cycles < 1500; cycles += 13) {
        gm_link *link = open_link();
        echo left[2];
        start_echo(link, PACKET_BYTES - cycles % 2 * GM_BLOCK_BYTES, &left[0]);
        start_echo(link, PACKET_BYTES, &left[1]);
        run_fabric(cycles);
        release_echo(&left[0]);
        release_echo(&left[1]);
        link->ops->close(link);
        assert_next_open_works();
    }
}

int main(void) {
#if !defined(GATEMILL_SIM)
    return 77;
#endif
#define BOARD_TEST(name) cmocka_unit_test_setup_teardown(name, power_on, power_off)
    const struct CMUnitTest tests[] = {
        BOARD_TEST(two_jobs_in_flight_keep_their_order_past_the_counts_wrap),
        BOARD_TEST(what_stops_an_open_is_named_and_listed),
        BOARD_TEST(devices_and_buffers_are_found_by_name),
        BOARD_TEST(a_buffer_that_is_never_cached_is_switched_over),
        BOARD_TEST(memory_runs_out_and_is_used_again),
        BOARD_TEST(each_sync_is_needed),
        BOARD_TEST(a_kernel_that_stops_answering_times_out),
        BOARD_TEST(signals_do_not_end_a_wait),
        BOARD_TEST(a_dead_port_is_named_until_it_answers),
        BOARD_TEST(an_interrupt_that_never_comes_is_named),
        BOARD_TEST(a_design_loaded_during_a_job_is_noticed),
        BOARD_TEST(jobs_of_a_killed_program_end_before_the_next_one_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
