// SPDX-License-Identifier: Apache-2.0
#include "runtime/modelled_link.h"

#include "base/memory.h"
#include "base/status.h"
#include "runtime/timing.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    FLAG_GROUPS = 256,
    // A job reads its list and then its first piece, and ends once its last write is confirmed.
    JOB_MEMORY_WAITS = 3,
};

typedef struct modelled_unit {
    size_t allocated_bytes;
    unsigned started, finished;
    double ends_at[GM_LINK_DEPTH], free_at;
} modelled_unit;

typedef struct modelled {
    gm_modelled_link shown;
    const gm_board *board;
    double clock;
    modelled_unit units[GM_MAX_UNITS];
} modelled;

// Pages that are never written cost nothing.
static gm_status allocate(gm_link *link, unsigned index, size_t size, gm_buffer **buffer) {
    modelled_unit *unit = &((modelled *)link)->units[index];
    if (link->memory_bytes && size > link->memory_bytes - unit->allocated_bytes)
        return GM_FAIL(GM_ERROR_MEMORY, "the board's memory has no room for %zu bytes", size);
    gm_buffer *made = malloc(sizeof *made);
    void *data = made ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                      : MAP_FAILED;
    if (data == MAP_FAILED) {
        free(made);
        return GM_OUT_OF_MEMORY();
    }
    *made = (gm_buffer){data, size, index};
    unit->allocated_bytes += size;
    *buffer = made;
    return GM_OK;
}

static void release(gm_link *link, gm_buffer *buffer) {
    ((modelled *)link)->units[buffer->unit].allocated_bytes -= buffer->size;
    munmap(buffer->data, buffer->size);
    free(buffer);
}

// Between the host and a board with memory of its own. It holds the host up, as XRT's copies do.
static void copy(modelled *model, size_t bytes) {
    const gm_board *board = model->board;
    if (!board->memory_bytes || !(board->link_bytes_a_second > 0))
        return;
    double seconds = board->link_seconds + (double)bytes / gm_link_payload_rate(board);
    model->clock += seconds;
    model->shown.load.link_seconds += seconds;
}

static void work(modelled *model, double seconds) {
    model->clock += seconds;
    model->shown.load.host_seconds += seconds;
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    copy((modelled *)link, piece->bytes);
    return GM_OK;
}

static void describe_engine(const gm_engine_shape *engine, gm_packet_header *reply) {
    gm_header_put(reply, GM_SHAPE_VERSION, GM_WIRE_VERSION);
    gm_header_put(reply, GM_SHAPE_LANES, engine->lanes);
    gm_header_put(reply, GM_SHAPE_RUNS_NETWORKS, 1);
    gm_header_put(reply, GM_SHAPE_PAIRS_ROWS, !engine->ecp5_multipliers);
    gm_header_put(reply, GM_SHAPE_TABLE_SLOTS, engine->table_slots);
    gm_header_put(reply, GM_SHAPE_FLAG_GROUPS, FLAG_GROUPS);
    gm_header_put(reply, GM_SHAPE_PARAM_TILES, engine->param_tiles);
    gm_header_put(reply, GM_SHAPE_ROW_WORDS, engine->row_words);
    gm_header_put(reply, GM_SHAPE_WEIGHT_WORDS, engine->weight_words);
    gm_header_put(reply, GM_SHAPE_CLOCK_KHZ, engine->clock_khz);
}

// One transfer, packet by packet.
typedef struct reading {
    gm_timing real, ideal;
    uint8_t *reply;
    size_t bytes, row_bytes;
} reading;

// Returns the bytes of the packet.
static size_t answer(modelled *model, reading *read, const uint8_t *block) {
    gm_packet_header header = {0}, reply = {0};
    memcpy(header.words, block, GM_BLOCK_BYTES);
    unsigned op = (unsigned)gm_header_get(&header, GM_HEAD_OP);
    size_t payload = (size_t)gm_header_get(&header, GM_HEAD_BLOCKS) * GM_BLOCK_BYTES;
    gm_timing_add(&read->ideal, &header);
    size_t reply_blocks = gm_timing_add(&read->real, &header);
    read->row_bytes += op == GM_WIRE_OP_RUN ? payload : 0;
    model->shown.load.packets++;
    if (!reply_blocks)
        return GM_BLOCK_BYTES + payload;
    gm_header_put(&reply, GM_HEAD_MAGIC, GM_WIRE_MAGIC);
    gm_header_put(&reply, GM_HEAD_OP, op);
    gm_header_put(&reply, GM_HEAD_SEQUENCE_NUMBER, gm_header_get(&header, GM_HEAD_SEQUENCE_NUMBER));
    gm_header_put(&reply, GM_HEAD_BLOCKS, reply_blocks - 1);
    if (op == GM_WIRE_OP_IDENTIFY)
        describe_engine(model->board->engine, &reply);
    if (op == GM_WIRE_OP_COUNTERS)
        gm_header_put(&reply, GM_COUNTERS_CYCLES, (uint64_t)read->real.idle);
    if (model->shown.clears_replies)
        memset(read->reply, 0, reply_blocks * GM_BLOCK_BYTES);
    memcpy(read->reply, reply.words, GM_BLOCK_BYTES);
    read->reply += reply_blocks * GM_BLOCK_BYTES;
    return GM_BLOCK_BYTES + payload;
}

static reading read_transfer(modelled *model, const gm_transfer *transfer) {
    size_t bytes = 0;
    for (size_t index = 0; index < transfer->piece_count; index++)
        bytes += transfer->pieces[index].bytes;
    reading read = {gm_timing_begin(model->board, bytes, false),
                    gm_timing_begin(model->board, bytes, true), .bytes = bytes,
                    .reply = transfer->reply.buffer->data + transfer->reply.offset};
    size_t at = 0; // of the next header, in this piece
    for (size_t index = 0; index < transfer->piece_count; index++) {
        const gm_piece *piece = &transfer->pieces[index];
        while (at < piece->bytes)
            at += answer(model, &read, piece->buffer->data + piece->offset + at);
        at -= piece->bytes;
    }
    return read;
}

// A stream's bytes cross the link as the engine takes them; a memory's are there before the launch.
static double flight_seconds(const gm_board *board) {
    return board->memory_bytes ? 0 : board->link_seconds;
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)timeout;
    modelled *model = (modelled *)link;
    const gm_board *board = model->board;
    gm_link_load *load = &model->shown.load;
    modelled_unit *unit = &model->units[transfer->unit];
    reading read = read_transfer(model, transfer);
    double hertz = 1e3 * board->engine->clock_khz;
    load->row_bytes += read.row_bytes;
    work(model, (double)read.row_bytes * model->shown.row_byte_seconds);
    copy(model, GM_PIECE_ALIGN); // the list of pieces

    double latency = board->launch_seconds + flight_seconds(board);
    double begins_at = GM_MAX(model->clock + latency, unit->free_at + board->queued_launch_seconds);
    if (!transfer->unit) {
        // Only the latency that the transfer before does not hide.
        load->link_seconds += begins_at - GM_MAX(model->clock, unit->free_at);
        load->compute_seconds += read.ideal.idle / hertz;
        if (board->memory_bytes)
            load->memory_seconds +=
                (double)(read.bytes + transfer->reply.bytes) / board->memory_bytes_a_second +
                JOB_MEMORY_WAITS * board->memory_read_seconds;
        else
            load->link_seconds +=
                (double)GM_MAX(read.bytes, transfer->reply.bytes) / gm_link_payload_rate(board);
    }
    unit->free_at = begins_at + gm_timing_end(&read.real) / hertz +
                    JOB_MEMORY_WAITS * board->memory_read_seconds;
    unit->ends_at[unit->started++ % GM_LINK_DEPTH] = unit->free_at + flight_seconds(board);
    return GM_OK;
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)timeout;
    modelled *model = (modelled *)link;
    modelled_unit *unit = &model->units[transfer->unit];
    double ends_at = unit->ends_at[unit->finished++ % GM_LINK_DEPTH];
    model->clock = GM_MAX(model->clock, ends_at);
    copy(model, GM_PIECE_ALIGN); // the job's receipt
    copy(model, transfer->reply.bytes);
    size_t bytes = transfer->reply.bytes - GM_BLOCK_BYTES; // without the counters
    model->shown.load.reply_bytes += bytes;
    work(model, (double)bytes * model->shown.reply_byte_seconds);
    return GM_OK;
}

static gm_status reset(gm_link *link, double timeout) {
    (void)timeout;
    modelled *model = (modelled *)link;
    for (unsigned unit = 0; unit < link->units; unit++)
        model->units[unit].finished = model->units[unit].started;
    return GM_OK;
}

static double now(gm_link *link) {
    return ((modelled *)link)->clock;
}

static void close_link(gm_link *link) {
    free(link);
}

gm_status gm_modelled_link_open(const gm_board *board, unsigned units, gm_modelled_link **link) {
    static const gm_link_ops ops = {allocate, release, publish, start,
                                    finish,   reset,   now,     close_link};
    modelled *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->board = board;
    gm_link *base = &made->shown.base;
    *base =
        (gm_link){&ops, .is_simulated = true, .units = units, .memory_bytes = board->memory_bytes};
    snprintf(base->name, sizeof base->name, "the model of %s", board->name);
    *link = &made->shown;
    return GM_OK;
}
