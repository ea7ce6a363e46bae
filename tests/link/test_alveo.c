// SPDX-License-Identifier: Apache-2.0
// The xrt link on the simulated card, whose kernel echoes its input: rates, limits and faults.
#include "base/memory.h"
#include "link/descriptor.h"
#include "link/sim_alveo.h"
#include "link/sim_axi_bank.h"
#include "link/sim_module.h"
#include "rtl/gm_vitis_pkg.h"
#include "support/check.h"

#include <string.h>

#define BLOCK ((size_t)GM_PIECE_ALIGN)
#define MEBIBYTE ((size_t)1 << 20)

// The kernel hangs once it has taken this many words, until its reset.
static uint64_t words_until_hang = UINT64_MAX;

static void *create_echo(void) {
    return calloc(1, sizeof(uint64_t));
}

static void tick_echo(void *instance, gm_stream_pins *pins) {
    uint64_t *words = instance;
    bool takes = pins->in_valid && pins->in_ready;
    if (takes)
        memcpy(pins->out_data, pins->in_data, BLOCK);
    *words = pins->reset ? 0 : *words + takes;
    pins->out_valid = !pins->reset && (takes || (pins->out_valid && !pins->out_ready));
    pins->in_ready = !pins->reset && !pins->out_valid && *words < words_until_hang;
}

static const gm_stream_kernel echo = {BLOCK, create_echo, tick_echo, free, .instance = NULL};

typedef struct card {
    void *device;
    gm_xclbin xclbin;
} card;

static card make_card(unsigned units, unsigned stall_seed) {
    card made;
    words_until_hang = UINT64_MAX;
    assert_ok(gm_sim_alveo_create(gm_boards, &echo, units, stall_seed, &made.device, &made.xclbin));
    return made;
}

static int keep_device(void *device) {
    (void)device;
    return 0;
}

// The card outlives the link, as a real one outlives a process.
static gm_status attach_with(gm_xrt_calls calls, const card *to, gm_link **link) {
    calls.close_device = keep_device;
    return gm_xrt_attach(&calls, to->device, &to->xclbin, gm_boards->engine->clock_khz, link);
}

static gm_link *attach(const card *to) {
    gm_link *link = NULL;
    assert_ok(attach_with(gm_sim_xrt_calls, to, &link));
    return link;
}

static void close_both(const card *done, gm_link *link) {
    link->ops->close(link);
    gm_sim_xrt_calls.close_device(done->device);
}

// Random bytes, to be sent as one piece and echoed.
typedef struct trip {
    gm_piece piece;
    gm_transfer transfer;
} trip;

static void prepare(gm_link *link, unsigned unit, size_t bytes, trip *made) {
    *made = (trip){{.bytes = bytes}, {unit, &made->piece, 1, {.bytes = bytes}}};
    assert_ok(link->ops->allocate(link, unit, bytes, &made->piece.buffer));
    assert_ok(link->ops->allocate(link, unit, bytes, &made->transfer.reply.buffer));
    for (size_t index = 0; index < bytes; index++)
        made->piece.buffer->data[index] = (uint8_t)random_bits();
    assert_ok(link->ops->publish(link, &made->piece));
}

static void discard(gm_link *link, const trip *done) {
    link->ops->release(link, done->piece.buffer);
    link->ops->release(link, done->transfer.reply.buffer);
}

static void assert_comes_back(gm_link *link, const trip *sent) {
    assert_ok(link->ops->finish(link, &sent->transfer, 1));
    assert_memory_equal(sent->transfer.reply.buffer->data, sent->piece.buffer->data,
                        sent->piece.bytes);
}

// Sends so many bytes through every unit at once, and returns the seconds until all are back.
static double echo_everywhere(gm_link *link, size_t bytes) {
    trip trips[GM_MAX_UNITS] = {0};
    unsigned units = link->units;
    for (unsigned unit = 0; unit < units; unit++)
        prepare(link, unit, bytes, &trips[unit]);
    double began = link->ops->now(link);
    for (unsigned unit = 0; unit < units; unit++)
        assert_ok(link->ops->start(link, &trips[unit].transfer, 1));
    for (unsigned unit = 0; unit < units; unit++) {
        assert_comes_back(link, &trips[unit]);
        discard(link, &trips[unit]);
    }
    return link->ops->now(link) - began;
}

static void time_is_a_launch_the_bank_and_pcie(void **state) {
    (void)state;
    for (unsigned units = 1; units <= 4; units += 3) {
        card one = make_card(units, 0);
        gm_link *link = attach(&one);
        assert_in_range(1e6 * echo_everywhere(link, BLOCK), 40, 42);
        // Banks work side by side, and replies take turns on PCIe.
        double least = 40e-6 + 2.0 * MEBIBYTE / 12.5e9 + units * (double)MEBIBYTE / 11e9;
        assert_in_range(1000 * echo_everywhere(link, MEBIBYTE) / least, 1000, 1010);
        close_both(&one, link);
    }
}

static void the_longest_list_arrives_in_order_through_stalls(void **state) {
    (void)state;
    card one = make_card(1, (unsigned)random_between(1, 1000000));
    gm_link *link = attach(&one);
    trip all;
    prepare(link, 0, MEBIBYTE, &all);
    static gm_piece pieces[GM_MAX_PIECES];
    gm_transfer transfer = {0, pieces, GM_MAX_PIECES, {all.transfer.reply.buffer, 3 * BLOCK, 0}};
    for (gm_piece *piece = pieces; piece < pieces + GM_MAX_PIECES; piece++) {
        *piece = (gm_piece){all.piece.buffer, BLOCK * (size_t)random_between(0, 16000),
                            BLOCK * (size_t)random_between(1, 7)};
        transfer.reply.bytes += piece->bytes;
    }
    assert_ok(link->ops->start(link, &transfer, 1));
    assert_ok(link->ops->finish(link, &transfer, 1));
    const uint8_t *reply = transfer.reply.buffer->data + transfer.reply.offset;
    for (gm_piece *piece = pieces; piece < pieces + GM_MAX_PIECES; reply += piece++->bytes)
        assert_memory_equal(reply, piece->buffer->data + piece->offset, piece->bytes);
    discard(link, &all);
    close_both(&one, link);
}

static void a_hung_kernel_times_out_and_a_reset_revives_it(void **state) {
    (void)state;
    // The watchdog counts out the first; the simulator skips to the end of the second.
    const double timeouts[] = {1e-4, 10};
    for (size_t index = 0; index < GM_COUNT_OF(timeouts); index++) {
        double timeout = timeouts[index];
        card one = make_card(index ? 1 : 2, 0);
        gm_link *link = attach(&one);
        trip trips[GM_LINK_DEPTH];
        words_until_hang = 70;
        for (int slot = 0; slot < GM_LINK_DEPTH; slot++) {
            prepare(link, link->units - 1, 500 * BLOCK, &trips[slot]);
            assert_ok(link->ops->start(link, &trips[slot].transfer, timeout));
        }
        assert_fails(link->ops->finish(link, &trips[0].transfer, timeout), GM_ERROR_TIMEOUT,
                     "no answer within");
        assert_ok(link->ops->reset(link, timeout));
        assert_true(link->ops->now(link) > timeout && link->ops->now(link) < timeout + 2e-3);
        for (int slot = 0; slot < GM_LINK_DEPTH; slot++)
            discard(link, &trips[slot]);
        echo_everywhere(link, 70 * BLOCK);
        close_both(&one, link);
    }
}

static void the_next_open_clears_what_a_killed_program_left(void **state) {
    (void)state;
    card one = make_card(1, 0);
    gm_link *link = attach(&one);
    // Words that nobody reads stay in the shell. With more, the job hangs and its failure stays.
    for (size_t spare_blocks = 1; spare_blocks < 1000; spare_blocks *= 8) {
        trip left;
        prepare(link, 0, (1 + spare_blocks) * BLOCK, &left);
        left.transfer.reply.bytes = BLOCK;
        assert_ok(link->ops->start(link, &left.transfer, 1e-4));
        assert_int_equal(link->ops->finish(link, &left.transfer, 1),
                         spare_blocks > 64 ? GM_ERROR_TIMEOUT : GM_OK);
        discard(link, &left);
        link->ops->close(link);
        link = attach(&one);
        echo_everywhere(link, 20 * BLOCK);
    }
    close_both(&one, link);
}

static void a_bus_error_is_reported_and_a_reset_recovers(void **state) {
    (void)state;
    card one = make_card(2, 7);
    gm_link *link = attach(&one);
    for (int writes = 0; writes < 2; writes++) {
        trip astray;
        prepare(link, 0, 100 * BLOCK, &astray);
        gm_buffer *buffer = writes ? astray.transfer.reply.buffer : astray.piece.buffer;
        ((gm_dma_buffer *)buffer)->address += link->memory_bytes; // the other unit's bank
        assert_ok(link->ops->start(link, &astray.transfer, 1));
        assert_fails(link->ops->finish(link, &astray.transfer, 1), GM_ERROR_DEVICE,
                     writes ? "refused a write" : "refused a read");
        assert_ok(link->ops->reset(link, 1));
        discard(link, &astray);
        echo_everywhere(link, 100 * BLOCK);
    }
    close_both(&one, link);
}

static void a_full_bank_refuses_and_takes_freed_room_back(void **state) {
    (void)state;
    card one = make_card(2, 0);
    one.xclbin.bank_bytes = MEBIBYTE;
    gm_link *link = attach(&one);
    gm_buffer *first = NULL, *second = NULL;
    assert_ok(link->ops->allocate(link, 0, MEBIBYTE / 2, &first));
    assert_fails(link->ops->allocate(link, 0, MEBIBYTE / 2, &second), GM_ERROR_MEMORY, "no room");
    assert_fails(link->ops->allocate(link, 1, SIZE_MAX, &second), GM_ERROR_MEMORY, "no room");
    assert_ok(link->ops->allocate(link, 1, MEBIBYTE / 2, &second));
    link->ops->release(link, first);
    link->ops->release(link, second);
    echo_everywhere(link, MEBIBYTE / 4);
    close_both(&one, link);
}

static void a_device_works_on_after_a_call_ran_out_of_time(void **state) {
    (void)state;
    static uint8_t values[100000];
    static int32_t labels[GM_COUNT_OF(values)];
    for (size_t row = 0; row < sizeof values; row++)
        values[row] = (uint8_t)random_bits();
    gm_device *device = NULL;
    gm_model *model = NULL;
    gm_session *session = NULL;
    assert_ok(gm_device_open("sim:alveo-u50?units=2", &device));
    assert_ok(gm_model_from_centroids(&(gm_rows){(float[]){0, 255}, GM_FLOAT32, 2, 1, 0}, &model));
    assert_ok(gm_session_create(device, model, &(gm_session_options){.timeout = 5e-6}, &session));
    gm_rows rows = {values, GM_UINT8, sizeof values, 1, 0};
    gm_outputs outputs = {.labels = labels};
    assert_fails(gm_run(session, &rows, &outputs), GM_ERROR_TIMEOUT, "allow a longer timeout");
    rows.count = 500;
    assert_ok(gm_run(session, &rows, &outputs));
    for (size_t row = 0; row < rows.count; row++)
        assert_int_equal(labels[row], values[row] > 127);
    gm_session_free(session);
    gm_model_free(model);
    gm_device_close(device);
}

static uint32_t forged_receipt;

static int sync_and_forge(void *object, int direction, size_t size, size_t offset) {
    int result = gm_sim_xrt_calls.sync(object, direction, size, offset);
    if (direction == GM_XRT_FROM_DEVICE)
        memcpy(gm_sim_xrt_calls.map(object), &forged_receipt, sizeof forged_receipt);
    return result;
}

static void a_busy_unit_or_another_shell_is_refused(void **state) {
    (void)state;
    card one = make_card(2, 0);
    gm_link *link = NULL, *second = NULL;
    gm_xrt_calls forging = gm_sim_xrt_calls;
    forging.sync = sync_and_forge;
    forged_receipt = GM_VITIS_RECEIPT + 0x100;
    assert_fails(attach_with(forging, &one, &link), GM_ERROR_DEVICE, "another release's receipt");
    forged_receipt = 0;
    assert_fails(attach_with(forging, &one, &link), GM_ERROR_DEVICE, "without a receipt");
    link = attach(&one);
    assert_fails(attach_with(gm_sim_xrt_calls, &one, &second), GM_ERROR_DEVICE, "in use");
    echo_everywhere(link, BLOCK);
    close_both(&one, link);
}

static void the_bank_catches_a_master_that_breaks_axis_rules(void **state) {
    (void)state;
    static const uint8_t beat[GM_AXI_BEAT_BYTES];
    const struct {
        gm_axi_pins pins;
        const char *violation;
    } cases[] = {
        {{.ar = {true, 1, 6, 1, 4096 - BLOCK}}, "4 KiB"},
        {{.ar = {true, 0, 5, 1, 0}}, "whole beats"},
        {{.ar = {true, 0, 6, 1, 0}}, "read data waiting"},
        {{.aw = {true, 0, 6, 1, 0}, .wvalid = true, .wdata = beat}, "WLAST"},
    };
    for (size_t index = 0; index < GM_COUNT_OF(cases); index++) {
        gm_sim_axi_bank bank = gm_sim_axi_bank_make(gm_boards, 0, 0);
        gm_axi_pins pins = cases[index].pins;
        while (!bank.violation && bank.cycle < 1000)
            gm_sim_axi_bank_step(&bank, &pins);
        assert_contains(bank.violation ? bank.violation : "none", cases[index].violation);
    }
}

int main(void) {
    const void *shell = NULL;
    if (gm_sim_module_load(GM_VITIS_SHELL_MODULE, GM_VITIS_SHELL_SYMBOL, &shell) != GM_OK) {
        print_message("%s\n", gm_last_error());
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_is_a_launch_the_bank_and_pcie),
        cmocka_unit_test(the_longest_list_arrives_in_order_through_stalls),
        cmocka_unit_test(a_hung_kernel_times_out_and_a_reset_revives_it),
        cmocka_unit_test(the_next_open_clears_what_a_killed_program_left),
        cmocka_unit_test(a_bus_error_is_reported_and_a_reset_recovers),
        cmocka_unit_test(a_full_bank_refuses_and_takes_freed_room_back),
        cmocka_unit_test(a_device_works_on_after_a_call_ran_out_of_time),
        cmocka_unit_test(a_busy_unit_or_another_shell_is_refused),
        cmocka_unit_test(the_bank_catches_a_master_that_breaks_axis_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
