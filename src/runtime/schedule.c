// SPDX-License-Identifier: Apache-2.0
#include "runtime/schedule.h"

#include "base/memory.h"
#include "base/status.h"

#include <assert.h>
#include <string.h>

enum {
    MAX_RUN_TILES = 1 << 16,
    SPILL_BYTES = 4 << 20, // of a chunk
};

// Consecutive words of one term.
typedef struct term_part {
    const gm_int_term *term;
    uint32_t first_word, words;
} term_part;

// One run packet: some tiles of one layer, for some groups of a block.
typedef struct layer_run {
    uint32_t layer;
    uint32_t group, groups; // within the block
    uint32_t tile, tiles;
    uint32_t first_word; // of each tile's weights
    uint32_t segment_count;
    term_part segments[GM_MAX_TERMS];
} layer_run;

typedef struct row_block {
    const gm_schedule *schedule;
    gm_chunk *chunk;
    uint32_t first_group, groups; // within the chunk
    bool is_last;
} row_block;

static gm_queue *queue_of(const gm_schedule *schedule) {
    return &schedule->unit->queue;
}

// `address` counts blocks of 16-bit weights, so a block of bytes moves it on by two.
static gm_status send_load(const gm_schedule *schedule, unsigned op, size_t address, size_t offset,
                           size_t bytes) {
    gm_queue *queue = queue_of(schedule);
    const gm_image *image = &schedule->image;
    while (bytes) {
        size_t part = image->buffer ? bytes : GM_MIN(bytes, queue->payload_room);
        gm_packet packet = {
            .op = op, .payload_bytes = part, .source = {image->buffer, offset, part}};
        gm_header_put(&packet.header, GM_LOAD_ADDRESS, address);
        // The run in progress may be using any table, but it never uses the half being loaded.
        gm_header_put(&packet.header, GM_LOAD_AFTER_RUN, op == GM_WIRE_OP_LOAD_TABLE);
        uint8_t *payload = NULL;
        GM_TRY(gm_queue_send(queue, &packet, &payload));
        if (!image->buffer && !schedule->layout->is_dry)
            memcpy(payload, image->host + offset, part);
        address += part / GM_BLOCK_BYTES * (op == GM_WIRE_OP_LOAD_BYTE_WEIGHTS ? 2 : 1);
        offset += part;
        bytes -= part;
    }
    return GM_OK;
}

static gm_status load_weights(const gm_schedule *schedule, size_t word, size_t offset,
                              size_t bytes) {
    bool in_bytes = schedule->layout->program->bits == 8;
    return send_load(schedule, in_bytes ? GM_WIRE_OP_LOAD_BYTE_WEIGHTS : GM_WIRE_OP_LOAD_WEIGHTS,
                     2 * word, offset, bytes);
}

static gm_status load_params(const gm_schedule *schedule, size_t tile, size_t offset,
                             size_t bytes) {
    return send_load(schedule, GM_WIRE_OP_LOAD_PARAMS, 2 * tile, offset, bytes);
}

static gm_status load_table(const gm_schedule *schedule, const gm_layer_layout *layer) {
    const int16_t **held = &schedule->unit->tables[layer->table_slot];
    if (!layer->table || *held == layer->table)
        return GM_OK;
    *held = layer->table;
    return send_load(schedule, GM_WIRE_OP_LOAD_TABLE,
                     layer->table_slot * GM_TABLE_BYTES / GM_BLOCK_BYTES, layer->table_offset,
                     GM_TABLE_BYTES);
}

gm_status gm_schedule_load(const gm_schedule *schedule) {
    const gm_layout *layout = schedule->layout;
    gm_unit *unit = schedule->unit;
    if (unit->loaded == layout)
        return GM_OK;
    unit->loaded = layout;
    memset(unit->tables, 0, sizeof unit->tables);
    if (!layout->is_resident)
        return GM_OK;
    GM_TRY(load_weights(schedule, 0, 0, layout->weight_bytes));
    GM_TRY(load_params(schedule, 0, layout->weight_bytes, layout->param_bytes));
    for (uint32_t index = 0; index < layout->program->layer_count; index++)
        if (!unit->tables[layout->layers[index].table_slot])
            GM_TRY(load_table(schedule, &layout->layers[index]));
    return GM_OK;
}

static bool is_last_layer(const row_block *block, uint32_t layer) {
    return layer + 1 == block->schedule->layout->program->layer_count;
}

static bool is_ranked(const row_block *block, uint32_t layer) {
    return block->chunk->ranks && is_last_layer(block, layer);
}

static uint32_t run_words(const layer_run *run) {
    return run->segments[0].words + run->segments[1].words;
}

// Where weights stream, each run's go into the half of the memory that the run before is not using.
static gm_status place_weights(const row_block *block, const layer_run *run,
                               gm_packet_header *header) {
    const gm_schedule *schedule = block->schedule;
    const gm_layout *layout = schedule->layout;
    const gm_layer_layout *layer = &layout->layers[run->layer];
    bool set = is_ranked(block, run->layer);
    size_t first_word = (size_t)run->tile * layer->words + run->first_word;
    size_t weights = layer->weights_address + first_word;
    size_t params = layer->params_address[set] + run->tile;
    if (!layout->is_resident) {
        size_t half = schedule->unit->free_half ^= 1;
        weights = half * schedule->shape->weight_words / 2;
        params = half * schedule->shape->param_tiles / 2;
        GM_TRY(load_weights(schedule, weights,
                            layer->weights_offset + first_word * layout->word_bytes,
                            (size_t)run->tiles * run_words(run) * layout->word_bytes));
        GM_TRY(load_params(schedule, params,
                           layer->params_offset[set] + run->tile * GM_TILE_PARAM_BYTES,
                           run->tiles * GM_TILE_PARAM_BYTES));
    }
    gm_header_put(header, GM_RUN_WEIGHTS_ADDRESS, weights);
    gm_header_put(header, GM_RUN_PARAMS_ADDRESS, params);
    return GM_OK;
}

static uint32_t tensor_words(const row_block *block, uint32_t tensor) {
    return gm_words_for(gm_code_width(block->schedule->layout->program, tensor));
}

static size_t tensor_address(const row_block *block, uint32_t tensor, uint32_t group) {
    return (size_t)block->schedule->layout->layers[tensor].source_address * block->groups +
           (size_t)group * tensor_words(block, tensor);
}

// The word of its source at which a segment starts.
static uint32_t source_word(const layer_run *run, const term_part *segment) {
    return segment->term->kind == GM_TERM_DIAGONAL ? run->tile : segment->first_word;
}

static void describe_segment(const row_block *block, const layer_run *run, uint32_t index,
                             gm_packet_header *header) {
    static const struct {
        unsigned address[2], stride[2], words[2], shift_word[2], shifts[2], diagonal[2], in_norm[2];
    } fields[] = {
        {{GM_RUN_A_ADDRESS},
         {GM_RUN_A_STRIDE},
         {GM_RUN_A_WORDS_LESS_1},
         {GM_RUN_A_SHIFT_WORD},
         {GM_RUN_A_SHIFTS},
         {GM_RUN_A_DIAGONAL},
         {GM_RUN_A_IN_NORM}},
        {{GM_RUN_B_ADDRESS},
         {GM_RUN_B_STRIDE},
         {GM_RUN_B_WORDS_LESS_1},
         {GM_RUN_B_SHIFT_WORD},
         {GM_RUN_B_SHIFTS},
         {GM_RUN_B_DIAGONAL},
         {GM_RUN_B_IN_NORM}},
    };
#define PUT(field, value)                                                                          \
    gm_header_put(header, fields[index].field[0], fields[index].field[1], value)
    const term_part *segment = &run->segments[index];
    const gm_int_term *term = segment->term;
    // A spilled segment arrives with its run, at address 0.
    bool spills = block->schedule->layout->spills;
    uint32_t shift_word = term->shift_at / GM_TILE - segment->first_word;
    PUT(address,
        spills ? 0 : tensor_address(block, term->source, run->group) + source_word(run, segment));
    PUT(stride, spills ? segment->words : tensor_words(block, term->source));
    PUT(words, segment->words - 1);
    PUT(shift_word, shift_word);
    PUT(shifts, term->shift_at && shift_word < segment->words);
    PUT(diagonal, term->kind == GM_TERM_DIAGONAL);
    PUT(in_norm, term->in_norm);
#undef PUT
}

// Says what becomes of the sums, and asks for a reply where they come back.
static void describe_results(const row_block *block, const layer_run *run, gm_packet *packet) {
    const gm_layout *layout = block->schedule->layout;
    const gm_layer_layout *placed = &layout->layers[run->layer];
    const gm_int_layer *layer = &layout->program->layers[run->layer];
    gm_packet_header *header = &packet->header;
    bool last_layer = is_last_layer(block, run->layer), labels = is_ranked(block, run->layer);
    bool ends_sums = run->first_word + run_words(run) == placed->words;
    bool ends_layer = run->tile + run->tiles == placed->tiles;
    uint32_t outputs = GM_MIN(run->tiles * GM_TILE, layer->width - run->tile * GM_TILE);

    unsigned hidden = layout->spills ? GM_WIRE_RESULT_CODES : GM_WIRE_RESULT_STORE;
    unsigned last = labels ? GM_WIRE_RESULT_LABELS : GM_WIRE_RESULT_SCORES;
    gm_header_put(header, GM_RUN_RESULT, last_layer ? last : hidden);
    gm_header_put(header, GM_RUN_RESUMES_SUMS, run->first_word > 0);
    gm_header_put(header, GM_RUN_HOLDS_SUMS, !ends_sums);
    gm_header_put(header, GM_RUN_RESUMES_RANK, run->tile > 0);
    gm_header_put(header, GM_RUN_HOLDS_RANK, !ends_layer);
    gm_header_put(header, GM_RUN_LABEL_BYTES_LOG2, gm_label_bytes_log2(layout->program));
    gm_header_put(header, GM_RUN_LAST_OUTPUTS_LESS_1, (outputs - 1) % GM_TILE);
    gm_header_put(header, GM_RUN_USES_TABLE, placed->table != NULL);
    gm_header_put(header, GM_RUN_TABLE_SLOT, placed->table_slot);
    gm_header_put(header, GM_RUN_FLAG_LOW, layer->flag_low);
    gm_header_put(header, GM_RUN_FLAG_HIGH, layer->flag_high);
    gm_header_put(header, GM_RUN_CLEARS_FLAGS, run->layer == 0 && run->tile == 0);
    gm_header_put(header, GM_RUN_READS_FLAGS, last_layer && run->layer > 0 && !layout->spills);
    if (!last_layer && !layout->spills) {
        gm_header_put(header, GM_RUN_STORE_ADDRESS,
                      tensor_address(block, run->layer + 1, run->group) + run->tile);
        gm_header_put(header, GM_RUN_STORE_STRIDE, placed->tiles);
        return;
    }
    if (!ends_sums || (labels && !ends_layer))
        return;

    size_t row_bytes =
        labels ? (size_t)1 << gm_label_bytes_log2(layout->program) : outputs * sizeof(int32_t);
    packet->reader = gm_chunk_read_reply;
    packet->reply_bytes = (size_t)run->groups * layout->group_rows * row_bytes;
    packet->tag = (gm_reply_tag){
        .context = block->chunk,
        .layer = run->layer,
        .first_group = block->first_group + run->group,
        .groups = run->groups,
        .first_output = run->tile * GM_TILE,
        .outputs = outputs,
        .ends_chunk =
            block->is_last && last_layer && ends_layer && run->group + run->groups == block->groups,
    };
    gm_header_put(header, GM_RUN_REPLY_BLOCKS, gm_divide_up(packet->reply_bytes, GM_BLOCK_BYTES));
}

static unsigned wire_format(const gm_layout *layout, uint32_t tensor) {
    uint32_t bits = gm_wire_bits(layout, tensor);
    if (bits == 4 || layout->program->bits == 8)
        return bits == 4 ? GM_WIRE_FORMAT_4_PAIRED : GM_WIRE_FORMAT_8_PAIRED;
    return bits == 8 ? GM_WIRE_FORMAT_8 : GM_WIRE_FORMAT_16;
}

// All but its rows and what becomes of its sums.
static gm_status describe_run(const row_block *block, const layer_run *run,
                              gm_packet_header *header) {
    GM_TRY(place_weights(block, run, header));
    gm_header_put(header, GM_RUN_GROUPS_LESS_1, run->groups - 1);
    gm_header_put(header, GM_RUN_FIRST_GROUP, run->group);
    gm_header_put(header, GM_RUN_TILES_LESS_1, run->tiles - 1);
    gm_header_put(header, GM_RUN_FIRST_TILE, run->tile);
    gm_header_put(header, GM_RUN_FORMAT,
                  wire_format(block->schedule->layout, run->segments[0].term->source));
    gm_header_put(header, GM_RUN_HAS_B, run->segment_count > 1);
    for (uint32_t index = 0; index < run->segment_count; index++)
        describe_segment(block, run, index, header);
    return GM_OK;
}

static gm_status send_run(const row_block *block, const layer_run *run) {
    const gm_schedule *schedule = block->schedule;
    const gm_layout *layout = schedule->layout;
    uint32_t source = run->segments[0].term->source;
    gm_packet packet = {.op = GM_WIRE_OP_RUN};
    gm_packet_header *header = &packet.header;
    GM_TRY(describe_run(block, run, header));
    describe_results(block, run, &packet);

    // Rows travel with the first run that needs them, which starts on each group as it arrives.
    if (!layout->spills && (run->layer || run->tile || run->first_word))
        return gm_queue_send(queue_of(schedule), &packet, NULL);
    uint32_t first_column = source_word(run, run->segments) * GM_TILE;
    uint32_t columns = gm_code_width(layout->program, source) - first_column;
    if (layout->spills)
        columns = GM_MIN(columns, run->segments[0].words * GM_TILE);
    gm_header_put(header, GM_RUN_LAST_COLUMNS_LESS_1, (columns - 1) % GM_TILE);
    gm_header_put(header, GM_RUN_WINDOW_LESS_1,
                  schedule->shape->row_words / gm_words_for(columns) - 1);
    packet.payload_bytes = (size_t)run->groups * columns * gm_column_bytes(layout, source);
    uint8_t *payload = NULL;
    GM_TRY(gm_queue_send(queue_of(schedule), &packet, &payload));
    size_t group = (size_t)block->first_group + run->group;
    if (layout->is_dry)
        return GM_OK;
    if (layout->spills)
        gm_chunk_pack_spilled(block->chunk, source, group, first_column, columns, payload);
    else
        gm_chunk_pack_rows(block->chunk, group, run->groups, payload);
    return GM_OK;
}

static layer_run whole_layer(const gm_layout *layout, uint32_t index, uint32_t group,
                             uint32_t groups) {
    const gm_int_layer *layer = &layout->program->layers[index];
    layer_run run = {.layer = index,
                     .group = group,
                     .groups = groups,
                     .tiles = layout->layers[index].tiles,
                     .segment_count = layer->term_count};
    assert(layer->term_count > 0);
    for (uint32_t term = 0; term < layer->term_count; term++)
        run.segments[term] =
            (term_part){&layer->terms[term], 0, gm_term_words(&layer->terms[term])};
    return run;
}

gm_status gm_schedule_describe_ranking(const gm_schedule *schedule, uint32_t groups,
                                       gm_packet_header *header) {
    row_block block = {schedule, &(gm_chunk){.ranks = true}, .groups = groups};
    layer_run run = whole_layer(schedule->layout, 0, 0, groups);
    gm_header_put(header, GM_RUN_RESULT, GM_WIRE_RESULT_LABELS);
    return describe_run(&block, &run, header);
}

// Runs of up to `most_tiles` whole tiles.
static gm_status send_tiles(const row_block *block, uint32_t index, uint32_t group, uint32_t groups,
                            uint32_t most_tiles) {
    const gm_layout *layout = block->schedule->layout;
    layer_run run = whole_layer(layout, index, group, groups);
    for (; run.tile < layout->layers[index].tiles; run.tile += run.tiles) {
        run.tiles = GM_MIN(most_tiles, layout->layers[index].tiles - run.tile);
        GM_TRY(send_run(block, &run));
    }
    return GM_OK;
}

// Runs of part of a tile, for one group: the sums wait in the accumulators for the next part.
static gm_status send_parts(const row_block *block, uint32_t index, uint32_t group) {
    const gm_schedule *schedule = block->schedule;
    const gm_layout *layout = schedule->layout;
    const gm_int_layer *layer = &layout->program->layers[index];
    size_t widest_word = (size_t)GM_TILE * schedule->shape->lanes * sizeof(int16_t);
    size_t most_words = GM_MIN(schedule->shape->weight_words / 2, schedule->shape->row_words);
    most_words = GM_MIN(most_words, queue_of(schedule)->payload_room / widest_word);

    layer_run run = {.layer = index, .group = group, .groups = 1, .tiles = 1, .segment_count = 1};
    for (; run.tile < layout->layers[index].tiles; run.tile++) {
        run.first_word = 0;
        for (const gm_int_term *term = layer->terms; term < layer->terms + layer->term_count;
             term++)
            for (uint32_t word = 0; word < gm_term_words(term); word += run.segments[0].words) {
                uint32_t words = (uint32_t)GM_MIN(most_words, gm_term_words(term) - word);
                run.segments[0] = (term_part){term, word, words};
                GM_TRY(send_run(block, &run));
                run.first_word += words;
            }
    }
    return GM_OK;
}

static size_t scored_tile_bytes(const gm_layout *layout) {
    return (size_t)GM_TILE * layout->group_rows * sizeof(int32_t);
}

// 0 where not even one tile goes in a run.
static uint32_t tiles_a_run(const row_block *block, uint32_t index) {
    const gm_schedule *schedule = block->schedule;
    const gm_layout *layout = schedule->layout;
    size_t tiles = layout->spills ? 0 : MAX_RUN_TILES;
    if (!layout->is_resident) {
        tiles = GM_MIN(tiles, schedule->shape->weight_words / 2 / layout->layers[index].words);
        tiles = GM_MIN(tiles, schedule->shape->param_tiles / 2);
    }
    if (is_last_layer(block, index) && !block->chunk->ranks)
        tiles = GM_MIN(tiles, queue_of(schedule)->reply_room /
                                  (block->groups * scored_tile_bytes(layout)));
    return (uint32_t)tiles;
}

static gm_status send_layer(const row_block *block, uint32_t index) {
    const gm_schedule *schedule = block->schedule;
    const gm_layer_layout *layer = &schedule->layout->layers[index];
    GM_TRY(load_table(schedule, layer));
    uint32_t most_tiles = tiles_a_run(block, index);
    // The engine holds one group's ranking, so a ranking in several runs goes a group at a time.
    if (most_tiles >= (is_ranked(block, index) ? layer->tiles : 1))
        return send_tiles(block, index, 0, block->groups, most_tiles);
    for (uint32_t group = 0; group < block->groups; group++)
        GM_TRY(most_tiles ? send_tiles(block, index, group, 1, most_tiles)
                          : send_parts(block, index, group));
    bool next_needs_these = schedule->layout->spills && !is_last_layer(block, index);
    return next_needs_these ? gm_queue_drain(queue_of(schedule)) : GM_OK;
}

static size_t group_reply_bytes(const gm_layout *layout, bool ranks) {
    const gm_program *program = layout->program;
    return ranks ? (size_t)layout->group_rows << gm_label_bytes_log2(program)
                 : layout->layers[program->layer_count - 1].tiles * scored_tile_bytes(layout);
}

static size_t block_groups(const gm_schedule *schedule, bool ranks) {
    const gm_layout *layout = schedule->layout;
    // One layer in one run needs no blocks: rows go round the row memory as a ring.
    bool is_one_run = layout->program->layer_count == 1 && layout->is_resident &&
                      group_reply_bytes(layout, ranks) <= queue_of(schedule)->reply_room;
    if (is_one_run || layout->spills)
        return UINT32_MAX;
    return GM_MIN(schedule->shape->row_words / layout->group_words, schedule->shape->flag_groups);
}

size_t gm_schedule_chunk_groups(const gm_schedule *schedule, bool ranks) {
    const gm_layout *layout = schedule->layout;
    const gm_program *program = layout->program;
    const gm_queue *queue = queue_of(schedule);
    // A sixteenth is left for headers, so that a chunk is usually one transfer.
    size_t groups =
        queue->payload_room / 16 * 15 / (gm_code_width(program, 0) * gm_column_bytes(layout, 0));
    groups = GM_MIN(groups, queue->reply_room / 16 * 15 / group_reply_bytes(layout, ranks));

    size_t in_block = block_groups(schedule, ranks);
    uint64_t in_time = gm_transfer_cycles(schedule->shape) / layout->group_steps;
    if (in_time < groups)
        groups = (size_t)in_time;
    if (layout->spills) {
        uint64_t codes = 0;
        for (uint32_t tensor = 0; tensor < program->layer_count; tensor++)
            codes += (uint64_t)gm_code_width(program, tensor) * layout->group_rows;
        assert(codes > 0);
        groups = GM_MIN(groups, (size_t)(SPILL_BYTES / sizeof(int16_t) / codes));
    }
    return groups > in_block ? groups / in_block * in_block : GM_MAX(groups, 1);
}

gm_status gm_schedule_chunk(const gm_schedule *schedule, gm_chunk *chunk) {
    const gm_layout *layout = schedule->layout;
    size_t groups = gm_divide_up(chunk->rows, layout->group_rows);
    size_t blocks = gm_divide_up(groups, GM_MIN(groups, block_groups(schedule, chunk->ranks)));
    GM_TRY(gm_schedule_load(schedule));
    row_block block = {.schedule = schedule, .chunk = chunk};
    for (; blocks; blocks--, block.first_group += block.groups) {
        block.groups = (uint32_t)gm_divide_up(groups - block.first_group, blocks);
        block.is_last = blocks == 1;
        for (uint32_t index = 0; index < layout->program->layer_count; index++)
            GM_TRY(send_layer(&block, index));
    }
    return gm_queue_submit(queue_of(schedule));
}
