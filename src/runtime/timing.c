// SPDX-License-Identifier: Apache-2.0
#include "runtime/timing.h"

#include "base/memory.h"
#include "link/serial_frame.h"

#include <math.h>

enum {
    ENGINE_QUEUE_BLOCKS = 31,
    DMA_READ_BEATS = 256,
    FIFO_SHELL_BEATS = 32,
    DECODE_CYCLES = 4, // from a header to the dispatcher's WAIT
    FEED_CYCLES = 5,   // from cutting a group's last word to its first step
    STORE_CYCLES = 20, // from a tile's last step to its store
    LATE_BLOCKS = 16,  // of a reply: the DMA writes its last burst after the rows have been read
    RANKING_CYCLES = 24,
    DRAINING_CYCLES = 37,
    TABLE_BLOCK_CYCLES = 16,
};

static const double BLOCK_BYTES = GM_WIRE_BLOCK_BITS / 8.0;

double gm_link_payload_rate(const gm_board *board) {
    // A frame has a header, a checksum and two delimiters, and two byte values need an escape.
    double frame =
        (double)(sizeof(gm_serial_frame) + 2) * (1 + 2.0 / 256) / (4.0 * GM_SERIAL_FRAME_WORDS);
    return board->link_bytes_a_second / (board->shell == GM_SHELL_UART ? frame : 1);
}

gm_timing gm_timing_begin(const gm_board *board, size_t bytes, bool is_ideal) {
    double beats = (double)GM_WIRE_BLOCK_BITS / board->engine->stream_bits;
    double rate = board->memory_bytes ? board->memory_bytes_a_second : gm_link_payload_rate(board);
    double source = is_ideal ? 0 : BLOCK_BYTES * 1e3 * board->engine->clock_khz / rate;
    double shell_blocks = (board->memory_bytes ? DMA_READ_BEATS : FIFO_SHELL_BEATS) / beats;
    double frame_blocks =
        board->shell == GM_SHELL_UART ? 4.0 * GM_SERIAL_FRAME_WORDS / BLOCK_BYTES : 0;
    double blocks = (double)bytes / BLOCK_BYTES;
    if (frame_blocks > 0)
        shell_blocks = 4.0 * GM_UART_WINDOW_WORDS / BLOCK_BYTES;
    // The count starts once the first header is in.
    double lead = source * GM_MAX(GM_MIN(frame_blocks, blocks), 1);
    return (gm_timing){
        .lanes = board->engine->lanes,
        .pairs_rows = !board->engine->ecp5_multipliers,
        .source = {source, ENGINE_QUEUE_BLOCKS + shell_blocks, -lead},
        .frame_blocks = frame_blocks,
        .blocks = blocks,
        .lead = lead,
        .input = {beats, ENGINE_QUEUE_BLOCKS, -beats},
        .output = {GM_MAX(source, beats), ENGINE_QUEUE_BLOCKS + shell_blocks, 0},
        .shares_source = board->memory_bytes,
    };
}

static double pass(gm_pipe *pipe, double wanted_from, double blocks) {
    pipe->done = GM_MAX(pipe->done, wanted_from - pipe->depth * pipe->block_cycles) +
                 blocks * pipe->block_cycles;
    return pipe->done;
}

// When the last of so many more blocks is there.
static double arrival(gm_timing *timing, double wanted_from, double blocks) {
    double from_source = pass(&timing->source, wanted_from, blocks);
    timing->taken += blocks;
    if (timing->frame_blocks > 0) {
        double before = (ceil(timing->taken / timing->frame_blocks) - 1) * timing->frame_blocks;
        double to_come = GM_MIN(before + timing->frame_blocks, timing->blocks) - timing->taken;
        from_source += to_come * timing->source.block_cycles +
                       (timing->taken - before - 1) * timing->input.block_cycles;
    }
    double from_input = pass(&timing->input, wanted_from, blocks);
    return GM_MAX(from_source, from_input);
}

// When the last of so many blocks of reply finds room in the queues.
static double departure(gm_timing *timing, double from, double blocks) {
    gm_pipe *output = &timing->output;
    output->done = GM_MAX(output->done, from) + blocks * output->block_cycles;
    return output->done - output->depth * output->block_cycles;
}

static double field(const gm_packet_header *header, unsigned bit, unsigned width) {
    return (double)gm_header_get(header, bit, width);
}

// What a run's header says of its length.
typedef struct run_size {
    double groups, words, tiles, last_outputs;
    double group_cycles, last_wait; // the last group does not wait for its last tile to drain
} run_size;

static run_size size_run(const gm_packet_header *header, unsigned result) {
    run_size run = {field(header, GM_RUN_GROUPS_LESS_1) + 1,
                    field(header, GM_RUN_A_WORDS_LESS_1) + 1,
                    field(header, GM_RUN_TILES_LESS_1) + 1,
                    .last_outputs = field(header, GM_RUN_LAST_OUTPUTS_LESS_1) + 1};
    if (gm_header_get(header, GM_RUN_HAS_B))
        run.words += field(header, GM_RUN_B_WORDS_LESS_1) + 1;
    double drain = result == GM_WIRE_RESULT_LABELS ? 1 : GM_TILE;
    double last_drain = result == GM_WIRE_RESULT_STORE ? drain : GM_MIN(drain, run.last_outputs);
    run.last_wait = GM_MAX(last_drain - run.words, 0);
    run.group_cycles = (run.tiles - 1) * GM_MAX(run.words, drain) + run.words + run.last_wait;
    return run;
}

// The packer fills up a reply's last block an entry a cycle.
static double padding_cycles(const gm_timing *timing, const gm_packet_header *header,
                             const run_size *run, unsigned result) {
    unsigned format = (unsigned)gm_header_get(header, GM_RUN_FORMAT);
    bool pairs = timing->pairs_rows &&
                 (format == GM_WIRE_FORMAT_4_PAIRED || format == GM_WIRE_FORMAT_8_PAIRED);
    bool ranks = result == GM_WIRE_RESULT_LABELS;
    unsigned bytes_log2 = ranks ? (unsigned)gm_header_get(header, GM_RUN_LABEL_BYTES_LOG2) : 2;
    double entries = run->groups * (ranks ? 1 : (run->tiles - 1) * GM_TILE + run->last_outputs);
    double room =
        field(header, GM_RUN_REPLY_BLOCKS) * BLOCK_BYTES / (timing->lanes << pairs << bytes_log2);
    return GM_MAX(room - entries, 0);
}

static void add_run(gm_timing *timing, const gm_packet_header *header, double start,
                    double reply_blocks) {
    unsigned result = (unsigned)gm_header_get(header, GM_RUN_RESULT);
    run_size run = size_run(header, result);
    double blocks = field(header, GM_HEAD_BLOCKS), group = run.group_cycles;
    double end = start + run.groups * group, first_result = start;
    timing->next_header = start;
    if (blocks > 0) {
        double feed = field(header, GM_RUN_A_STRIDE);
        double first_blocks = GM_MAX(blocks / run.groups, 1);
        double first = arrival(timing, start, first_blocks);
        first_result = GM_MAX(first + 2, start + feed) + FEED_CYCLES;
        if (timing->shares_source)
            timing->source.done +=
                (reply_blocks - GM_MIN(reply_blocks, LATE_BLOCKS)) * timing->source.block_cycles;
        double last = arrival(timing, start, blocks - first_blocks);
        // The feeder gives way to the stores of results, at the row memory's one write port.
        double stores = result == GM_WIRE_RESULT_STORE ? run.tiles * GM_TILE : 0;
        end = GM_MAX(first_result + run.groups * group, last + 2 + FEED_CYCLES + group);
        end = GM_MAX(end, start + run.groups * (feed + stores) - STORE_CYCLES);
        double window = field(header, GM_RUN_WINDOW_LESS_1) + 1;
        double feeding = run.groups * feed * group / GM_MAX(group - stores, 1);
        double fed = GM_MAX(last, GM_MIN(start + feeding, end - group));
        timing->next_header = GM_MAX(fed, end - window * group) + 3;
    } else if (timing->shares_source) {
        pass(&timing->source, start, reply_blocks);
    }
    end -= run.last_wait;
    double pipeline = result == GM_WIRE_RESULT_LABELS ? RANKING_CYCLES : DRAINING_CYCLES;
    double room = departure(timing, first_result + pipeline, reply_blocks);
    timing->idle = GM_MAX(end, room) + pipeline + 2 + padding_cycles(timing, header, &run, result);
}

size_t gm_timing_add(gm_timing *timing, const gm_packet_header *header) {
    unsigned op = (unsigned)gm_header_get(header, GM_HEAD_OP);
    double arrived = arrival(timing, timing->next_header, 1);
    double decoded = GM_MAX(timing->next_header, arrived) + DECODE_CYCLES;
    if (op == GM_WIRE_OP_RUN) {
        size_t reply_blocks = (size_t)gm_header_get(header, GM_RUN_REPLY_BLOCKS);
        reply_blocks += reply_blocks > 0;
        add_run(timing, header, GM_MAX(decoded, timing->idle) + 3, (double)reply_blocks);
        return reply_blocks;
    }
    if (op == GM_WIRE_OP_COUNTERS || op == GM_WIRE_OP_IDENTIFY) {
        timing->idle = GM_MAX(decoded, timing->idle);
        timing->next_header = timing->idle + 2;
        departure(timing, timing->idle, 1);
        return 1;
    }
    bool waits = gm_header_get(header, GM_LOAD_AFTER_RUN);
    double start = (waits ? GM_MAX(decoded, timing->idle) : decoded) + 2;
    double blocks = field(header, GM_HEAD_BLOCKS);
    double last = arrival(timing, start, blocks);
    timing->next_header =
        GM_MAX(start + blocks * (op == GM_WIRE_OP_LOAD_TABLE ? TABLE_BLOCK_CYCLES : 1), last + 1);
    return 0;
}

double gm_timing_end(const gm_timing *timing) {
    return timing->output.done + timing->lead;
}
