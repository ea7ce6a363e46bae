// SPDX-License-Identifier: Apache-2.0
// K-means iterations on the engine's cluster-sums unit. The rows are packed once, into the units'
// own memory as far as that goes, and each iteration replays them.
#include "runtime/cluster_sums.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "runtime/host_sums.h"
#include "runtime/schedule.h"

#include <string.h>

enum {
    GROUP_UNIT = 8, // flags come back for this many groups at a time
    MOST_GROUPS = (1 << GM_WIRE_SUM_GROUPS_LOG2) - GROUP_UNIT,
    // A pass ranks every row again. Past this many, the labels come back and the host adds.
    MOST_PASSES = 16,
    FIELDS = GM_TILE + 1, // of a word of sums: the last is the count
};

typedef struct engine_summer engine_summer;

typedef struct packed_chunk {
    engine_summer *summer;
    size_t first_row, rows;
    uint32_t groups;   // a multiple of GROUP_UNIT; the rows past the end are zeros
    gm_buffer *buffer; // NULL where memory ran out: then it is packed again for each pass
    bool has_blank_rows;
} packed_chunk;

struct engine_summer {
    gm_summer base;
    gm_engine *engine;
    double timeout;
    gm_job job;        // only its rows
    gm_program input;  // only its format
    gm_layout packing; // only its groups
    gm_codec codec;
    size_t group_bytes;
    uint8_t *blank; // for each row: the encoder flagged it, so it goes as zeros
    size_t chunk_count;
    packed_chunk *chunks; // NULL until an iteration uses the unit

    // Of the iteration in progress.
    const gm_cluster_sums *result;
    uint32_t clusters, words;
    uint64_t zero_rows_counted;
};

static void release(gm_summer *base) {
    engine_summer *summer = (engine_summer *)base;
    gm_engine *engine = summer->engine;
    pthread_mutex_lock(&engine->lock);
    for (size_t index = 0; index < summer->chunk_count; index++)
        if (summer->chunks[index].buffer)
            engine->link->ops->release(engine->link, summer->chunks[index].buffer);
    pthread_mutex_unlock(&engine->lock);
    gm_codec_release(&summer->codec);
    free(summer->input.input.offset);
    free(summer->chunks);
    free(summer->blank);
    free(summer);
}

static size_t payload_bytes(const packed_chunk *packed) {
    return gm_round_up(packed->groups * packed->summer->group_bytes, GM_BLOCK_BYTES);
}

static void pack(packed_chunk *packed, uint8_t *payload) {
    engine_summer *summer = packed->summer;
    gm_chunk chunk = {&summer->codec,         &summer->job,
                      .blanks_flagged = true, .first_row = packed->first_row,
                      .rows = packed->rows,   .flags = summer->blank + packed->first_row};
    size_t groups = gm_divide_up(packed->rows, summer->packing.group_rows);
    gm_chunk_pack_rows(&chunk, 0, groups, payload);
    memset(payload + groups * summer->group_bytes, 0,
           payload_bytes(packed) - groups * summer->group_bytes);
    packed->has_blank_rows = memchr(chunk.flags, 1, packed->rows) != NULL;
}

static gm_status keep_on_device(packed_chunk *packed, gm_queue *queue) {
    gm_link *link = queue->link;
    size_t bytes = payload_bytes(packed);
    gm_buffer *buffer = NULL;
    gm_status status = link->ops->allocate(link, queue->unit, bytes, &buffer);
    if (status != GM_OK)
        return status == GM_ERROR_MEMORY ? GM_OK : status;
    pack(packed, buffer->data);
    queue->traffic.bytes_to_device += link->memory_bytes ? bytes : 0;
    status = link->ops->publish(link, &(gm_piece){buffer, 0, bytes});
    if (status == GM_OK)
        packed->buffer = buffer;
    else
        link->ops->release(link, buffer);
    return status;
}

// Whole rounds of equal chunks keep every unit busy to the end.
static gm_status make_chunks(engine_summer *summer, const gm_layout *layout) {
    gm_engine *engine = summer->engine;
    const gm_queue *queue = &engine->units[0].queue;
    size_t most = GM_MIN(queue->payload_room / summer->group_bytes, MOST_GROUPS);
    most = GM_MIN(most, queue->reply_room * 8 / layout->group_rows);
    most = (size_t)GM_MIN(most, gm_transfer_cycles(&engine->shape) / layout->group_steps);
    size_t unit_rows = (size_t)GROUP_UNIT * layout->group_rows, rows = summer->job.rows.count;
    size_t count = gm_divide_up(rows, GM_MAX(most / GROUP_UNIT, 1) * unit_rows);
    count = gm_round_up(count, engine->link->units);
    summer->chunks = gm_alloc(count, sizeof(packed_chunk));
    if (!summer->chunks)
        return GM_OUT_OF_MEMORY();
    for (size_t first = 0; first < rows; summer->chunk_count++) {
        size_t share =
            gm_round_up(gm_divide_up(rows - first, count - summer->chunk_count), unit_rows);
        summer->chunks[summer->chunk_count] =
            (packed_chunk){summer, first, GM_MIN(share, rows - first),
                           .groups = (uint32_t)(share / layout->group_rows)};
        first += share;
    }
    for (size_t index = 0; index < summer->chunk_count; index++)
        GM_TRY(keep_on_device(&summer->chunks[index],
                              &engine->units[index % engine->link->units].queue));
    return GM_OK;
}

// Rows that went as zeros are flagged here, and taken out of the count that the engine gave them.
static gm_status read_flags(const gm_reply_tag *tag, const gm_packet_header *header,
                            const uint8_t *bits) {
    (void)header;
    const packed_chunk *packed = tag->context;
    engine_summer *summer = packed->summer;
    uint8_t *flags = summer->result->flags + packed->first_row / 8;
    memcpy(flags, bits, gm_divide_up(packed->rows, 8));
    if (packed->rows % 8)
        flags[packed->rows / 8] &= (uint8_t)((1U << packed->rows % 8) - 1);
    size_t sent = (size_t)packed->groups * summer->packing.group_rows;
    for (size_t row = packed->has_blank_rows ? 0 : packed->rows; row < sent; row++) {
        bool is_blank = row < packed->rows && summer->blank[packed->first_row + row];
        if (is_blank)
            flags[row / 8] |= (uint8_t)(1U << row % 8);
        if (is_blank || row >= packed->rows)
            summer->zero_rows_counted += !(bits[row / 8] >> row % 8 & 1);
    }
    return GM_OK;
}

static gm_status read_sums(const gm_reply_tag *tag, const gm_packet_header *header,
                           const uint8_t *payload) {
    (void)header;
    const engine_summer *summer = tag->context;
    size_t banks = 2 * (size_t)summer->engine->shape.lanes;
    size_t width = gm_input_width(&summer->input.input);
    const int32_t *entry = (const int32_t *)payload;
    for (size_t number = tag->first_output; number < tag->first_output + tag->outputs; number++) {
        size_t cluster = number % summer->clusters, column = number / summer->clusters * GM_TILE;
        for (size_t field = 0; field < FIELDS; field++, entry += banks) {
            int64_t total = 0;
            for (size_t bank = 0; bank < banks; bank++)
                total += entry[bank];
            if (field == GM_TILE)
                summer->result->counts[cluster] += column ? 0 : (uint64_t)total;
            else if (column + field < width)
                summer->result->sums[cluster * width + column + field] += total;
        }
    }
    return GM_OK;
}

static size_t sums_reply_bytes(const gm_shape *shape, size_t words) {
    return words * FIELDS * 2 * shape->lanes * sizeof(int32_t);
}

// Clears the unit's sums, and adds them to the result if they are `wanted`.
static gm_status take_sums(engine_summer *summer, gm_queue *queue, uint32_t page, bool wanted) {
    const gm_shape *shape = &summer->engine->shape;
    uint32_t first = page * shape->sum_words;
    uint32_t words = GM_MIN(shape->sum_words, summer->clusters * summer->words - first);
    gm_packet packet = {.op = GM_WIRE_OP_READ_SUMS,
                        .reader = wanted ? read_sums : NULL,
                        .reply_bytes = wanted ? sums_reply_bytes(shape, words) : 0,
                        .tag = {summer, .first_output = first, .outputs = words}};
    gm_header_put(&packet.header, GM_SUMS_WORDS_LESS_1, words - 1);
    gm_header_put(&packet.header, GM_SUMS_REPLY_BLOCKS,
                  gm_divide_up(packet.reply_bytes, GM_BLOCK_BYTES));
    return gm_queue_send(queue, &packet, NULL);
}

static gm_status add_chunk(const gm_schedule *schedule, packed_chunk *packed, uint32_t page) {
    const engine_summer *summer = packed->summer;
    size_t bytes = payload_bytes(packed);
    gm_packet packet = {
        .op = GM_WIRE_OP_RUN, .payload_bytes = bytes, .source = {packed->buffer, 0, bytes}};
    if (page == 0) {
        packet.reader = read_flags;
        packet.reply_bytes = (size_t)packed->groups * summer->packing.group_rows / 8;
        packet.tag.context = packed;
    }
    gm_packet_header *header = &packet.header;
    GM_TRY(gm_schedule_describe_ranking(schedule, packed->groups, header));
    gm_header_put(header, GM_RUN_REPLY_BLOCKS, gm_divide_up(packet.reply_bytes, GM_BLOCK_BYTES));
    gm_header_put(header, GM_RUN_LABEL_BYTES_LOG2, 2);
    gm_header_put(header, GM_RUN_LAST_COLUMNS_LESS_1,
                  (gm_input_width(&summer->input.input) - 1) % GM_TILE);
    gm_header_put(header, GM_RUN_WINDOW_LESS_1,
                  GM_MIN(schedule->shape->row_words, GM_WIRE_SUM_WINDOW_WORDS) / summer->words - 1);
    gm_header_put(header, GM_RUN_ADDS, 1);
    gm_header_put(header, GM_RUN_CLUSTERS, summer->clusters);
    gm_header_put(header, GM_RUN_SUMS_PAGE, page);
    uint8_t *payload = NULL;
    GM_TRY(gm_queue_send(&schedule->unit->queue, &packet, &payload));
    if (!packed->buffer)
        pack(packed, payload);
    return GM_OK;
}

static gm_status add_page(engine_summer *summer, gm_schedule *schedule, uint32_t page) {
    gm_engine *engine = summer->engine;
    size_t units = engine->link->units, count = summer->chunk_count;
    uint32_t unread_groups[GM_MAX_UNITS] = {0};
    uint64_t queued_cycles[GM_MAX_UNITS] = {0};
    for (size_t index = 0; index < count; index++) {
        size_t unit = index % units;
        schedule->unit = &engine->units[unit];
        gm_queue *queue = &schedule->unit->queue;
        GM_TRY(gm_schedule_load(schedule));
        if (index < units)
            GM_TRY(take_sums(summer, queue, page, false));
        GM_TRY(add_chunk(schedule, &summer->chunks[index], page));
        unread_groups[unit] += summer->chunks[index].groups;
        if (index + units >= count ||
            unread_groups[unit] + summer->chunks[index + units].groups > MOST_GROUPS) {
            GM_TRY(take_sums(summer, queue, page, true));
            unread_groups[unit] = 0;
        }
        queued_cycles[unit] += summer->chunks[index].groups * schedule->layout->group_steps;
        if (queued_cycles[unit] >= gm_transfer_cycles(&engine->shape) / 2) {
            GM_TRY(gm_queue_submit(queue));
            queued_cycles[unit] = 0;
        }
    }
    return GM_OK;
}

static gm_status add_pages(engine_summer *summer, gm_schedule *schedule) {
    if (!summer->chunks)
        GM_TRY(make_chunks(summer, schedule->layout));
    uint32_t words = summer->clusters * summer->words;
    for (uint32_t page = 0; page * schedule->shape->sum_words < words; page++)
        GM_TRY(add_page(summer, schedule, page));
    return gm_engine_drain(summer->engine);
}

static gm_status settle_counts(const engine_summer *summer, const gm_int_layer *layer) {
    // A row of zeros has the biases for its sums.
    uint32_t winner = 0;
    for (uint32_t cluster = 1; cluster < layer->width; cluster++)
        winner = layer->bias[cluster] > layer->bias[winner] ? cluster : winner;
    summer->result->counts[winner] -= summer->zero_rows_counted;

    uint64_t rows = 0;
    for (uint32_t cluster = 0; cluster < layer->width; cluster++)
        rows += summer->result->counts[cluster];
    for (size_t byte = 0; byte < gm_divide_up(summer->job.rows.count, 8); byte++)
        rows += summer->result->flags[byte]
                    ? (uint64_t)__builtin_popcount(summer->result->flags[byte])
                    : 0;
    if (rows != summer->job.rows.count)
        return GM_FAIL(GM_ERROR_DEVICE, "%s: the engine's counts do not add up to the rows",
                       summer->engine->link->name);
    return GM_OK;
}

static gm_status add_on_chip(engine_summer *summer, const gm_layout *layout, gm_report *report) {
    gm_engine *engine = summer->engine;
    uint8_t *image = malloc(layout->image_bytes);
    if (!image)
        return GM_OUT_OF_MEMORY();
    gm_layout_write_image(layout, image);
    summer->zero_rows_counted = 0;
    gm_schedule schedule = {layout, &engine->shape, .image.host = image};
    gm_status status = gm_engine_begin(engine, summer->timeout);
    if (status == GM_OK)
        status = add_pages(summer, &schedule);
    for (unsigned unit = 0; unit < engine->link->units; unit++)
        if (engine->units[unit].loaded == layout)
            engine->units[unit].loaded = NULL;
    report->peak_macs_per_cycle = gm_layout_peak(layout, engine);
    status = gm_engine_end(engine, status, report);
    free(image);
    return status == GM_OK ? settle_counts(summer, layout->program->layers) : status;
}

static bool suits_the_unit(const engine_summer *summer, const gm_layout *layout) {
    const gm_shape *shape = &summer->engine->shape;
    const gm_queue *queue = &summer->engine->units[0].queue;
    uint64_t words = (uint64_t)summer->clusters * summer->words;
    return layout->is_resident && words <= (uint64_t)MOST_PASSES * shape->sum_words &&
           summer->words <= GM_WIRE_SUM_WINDOW_WORDS &&
           GROUP_UNIT * summer->group_bytes <= queue->payload_room &&
           sums_reply_bytes(shape, (size_t)GM_MIN(words, shape->sum_words)) <= queue->reply_room;
}

static gm_status iterate(gm_summer *base, const gm_graph *graph, const gm_program *program,
                         const gm_cluster_sums *result, gm_report *report) {
    engine_summer *summer = (engine_summer *)base;
    summer->result = result;
    summer->clusters = program->layers->width;
    memset(result->sums, 0,
           (size_t)summer->clusters * gm_input_width(&program->input) * sizeof *result->sums);
    memset(result->counts, 0, summer->clusters * sizeof *result->counts);
    gm_layout layout;
    gm_status status = gm_layout_create(program, false, summer->engine, &layout);
    if (status == GM_OK)
        status = suits_the_unit(summer, &layout)
                     ? add_on_chip(summer, &layout, report)
                     : gm_host_sums(summer->engine, graph, program, &summer->job.rows,
                                    summer->timeout, result, report);
    gm_layout_release(&layout);
    return status;
}

static gm_status equip(engine_summer *summer, const gm_input_format *format) {
    gm_input_format *input = &summer->input.input;
    *input = *format;
    input->offset = gm_alloc(format->columns, 2 * sizeof(double));
    summer->blank = calloc(summer->job.rows.count + 1, 1);
    if (!input->offset || !summer->blank)
        return GM_OUT_OF_MEMORY();
    memcpy(input->offset, format->offset, format->columns * sizeof(double));
    input->gain =
        memcpy(input->offset + format->columns, format->gain, format->columns * sizeof(double));
    summer->input.bits = 16;
    summer->packing = gm_layout_of_rows(&summer->input, &summer->engine->shape);
    summer->words = gm_words_for(gm_input_width(input));
    summer->group_bytes = gm_input_width(input) * gm_column_bytes(&summer->packing, 0);
    return gm_codec_create(&summer->packing, NULL, &summer->codec);
}

gm_status gm_engine_summer_create(gm_engine *engine, const gm_input_format *format,
                                  const gm_rows *rows, double timeout, gm_summer **summer) {
    engine_summer *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->base = (gm_summer){iterate, release};
    made->engine = engine;
    made->timeout = timeout;
    made->job.rows = *rows;
    gm_status status = equip(made, format);
    if (status == GM_OK)
        *summer = &made->base;
    else
        release(&made->base);
    return status;
}
