// SPDX-License-Identifier: Apache-2.0
// gm_bench: latency and throughput through a loopback. This processor has no link, so there the
// same bytes are rows to label, at the rates that a link would have to beat.
#include "api/device.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text.h"
#include "runtime/engine.h"
#include "runtime/timing.h"

#include <math.h>
#include <string.h>

enum {
    WORD_BYTES = 64, // the widest stream's, which a bare design may wait to fill
    MOST_BUFFER_BYTES = 64 << 20,
    MOST_BYTES = 512 << 20,
    WRITTEN_BYTES = 16 << 20, // for each size of write
    LEAST_ROUND_TRIPS = 3,
    MOST_ROUND_TRIPS = 2000,
    MOST_TIMINGS = 5,
    CLUSTERS = 8,
    NARROW_ROW_BYTES = 8,
};
// Of the device's time, for each figure.
static const double REAL_SECONDS = 1, SIMULATED_SECONDS = 1e-3;
static const double SIMULATED_MOST_BYTES = 1 << 20;

// As sent in Dillkötter's PCIe interface for machine learning (TU Dortmund, 2019).
static const struct {
    const char *name;
    uint32_t row_bytes, rows;
} DATA_SETS[GM_BENCH_DATA_SETS] = {{"MNIST", 784, 60000},     {"Covertype", 46, 581012},
                                   {"CIFAR-10", 3072, 60000}, {"Higgs", 120, 250000},
                                   {"FACT", 88, 200000},      {"IMDb", 20000, 25000}};

typedef struct bench {
    gm_device *device;
    gm_bench_options options;
    const gm_board *board; // NULL where it is not known
    double seconds_each;
    size_t granule, buffer_bytes;
    uint8_t *data, *reply;
    gm_stream *stream; // NULL on this processor, which has these instead:
    gm_model *model;
    gm_session *session;
    size_t row_bytes;
} bench;

// ---- One exchange -------------------------------------------------------------------------------

static gm_status loop_back(const bench *work, size_t bytes, size_t write_bytes, double *seconds) {
    gm_stream *stream = work->stream;
    double timeout = work->options.timeout;
    memset(work->reply, 0, bytes);
    double began = gm_stream_seconds(stream);
    size_t done = 0;
    for (; bytes - done > write_bytes; done += write_bytes)
        GM_TRY(gm_stream_write(stream, work->data + done, write_bytes, timeout));
    GM_TRY(
        gm_stream_transfer(stream, work->data + done, bytes - done, work->reply, bytes, timeout));
    *seconds = gm_stream_seconds(stream) - began;
    if (memcmp(work->data, work->reply, bytes) != 0)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s: the reply differs from what was sent; bench needs a loopback design",
                       work->device->name);
    return GM_OK;
}

static gm_status label_rows(const bench *work, size_t bytes, size_t write_bytes, double *seconds) {
    size_t rows = GM_MAX(bytes / work->row_bytes, 1);
    size_t call_rows = work->row_bytes > NARROW_ROW_BYTES ? rows : write_bytes / work->row_bytes;
    double began = gm_now();
    for (size_t done = 0; done < rows; done += call_rows) {
        gm_rows part = {work->data + done * work->row_bytes, GM_UINT8,
                        GM_MIN(call_rows, rows - done), work->row_bytes, 0};
        GM_TRY(
            gm_run(work->session, &part, &(gm_outputs){.labels = (int32_t *)work->reply + done}));
    }
    *seconds = gm_now() - began;
    return GM_OK;
}

static void drop_model(bench *work) {
    gm_session_free(work->session);
    gm_model_free(work->model);
    work->session = NULL;
    work->model = NULL;
}

static gm_status choose_rows(bench *work, size_t row_bytes) {
    if (work->stream)
        return GM_OK;
    drop_model(work);
    work->row_bytes = row_bytes;
    gm_rows rows = {work->data, GM_UINT8, CLUSTERS, row_bytes, 0};
    GM_TRY(gm_model_from_centroids(&rows, &work->model));
    rows.count *= CLUSTERS;
    GM_TRY(gm_model_compile(work->model, &rows, NULL));
    return gm_session_create(work->device, work->model, NULL, &work->session);
}

static gm_status exchange(const bench *work, size_t bytes, size_t write_bytes, double *seconds) {
    return (work->stream ? loop_back : label_rows)(work, bytes, write_bytes, seconds);
}

// ---- Limits -------------------------------------------------------------------------------------

static const gm_board *guess_board(const char *device) {
    static const char *const schemes[][2] = {{"xillybus", "ac701"},
                                             {"xdma", "ac701"},
                                             {"xrt", "alveo-u55c"},
                                             {"soc", "de10-nano"},
                                             {"serial", "ulx3s"}};
    const char *name = gm_starts_with(device, "sim:") ? device + strlen("sim:") : "";
    for (size_t index = 0; index < GM_COUNT_OF(schemes); index++)
        if (gm_starts_with(device, schemes[index][0]))
            name = schemes[index][1];
    for (const gm_board *board = gm_boards; board < gm_boards + gm_board_count; board++)
        if (gm_starts_with(name, board->name))
            return board;
    return NULL;
}

// The slowest of the link, the kernel's port and the memory, which carries both directions.
static double stream_limit(const gm_board *board) {
    double limit = board->engine->stream_bits / 8.0 * 1e3 * board->engine->clock_khz;
    if (board->link_bytes_a_second > 0)
        limit = fmin(limit, gm_link_payload_rate(board));
    return board->memory_bytes ? fmin(limit, board->memory_bytes_a_second / 2) : limit;
}

// Each of the engine's transfers has two headers.
static double limit_for(const bench *work, size_t bytes) {
    const gm_engine *engine = work->device->engine;
    if (!work->board)
        return 0;
    size_t headers = engine ? 2 * gm_divide_up(bytes, engine->units->queue.reply_room) : 0;
    size_t sent = bytes + headers * GM_BLOCK_BYTES;
    return stream_limit(work->board) * (double)bytes / (double)sent;
}

// ---- The figures --------------------------------------------------------------------------------

static int compare_seconds(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static gm_status time_round_trips(const bench *work, gm_bench_result *result) {
    double seconds[MOST_ROUND_TRIPS], total = 0;
    size_t count = 0, bytes = work->granule;
    GM_TRY(exchange(work, bytes, bytes, seconds));
    while (count < LEAST_ROUND_TRIPS || (count < MOST_ROUND_TRIPS && total < work->seconds_each)) {
        GM_TRY(exchange(work, bytes, bytes, &seconds[count]));
        total += seconds[count++];
    }
    qsort(seconds, count, sizeof *seconds, compare_seconds);
    result->round_trips = count;
    result->round_trip_bytes = bytes;
    result->round_trip_min = seconds[0];
    result->round_trip_median = (seconds[(count - 1) / 2] + seconds[count / 2]) / 2;
    result->round_trip_p99 = seconds[gm_divide_up(99 * count, 100) - 1];
    result->one_way = result->round_trip_median / 2;
    const gm_board *board = work->board;
    if (board)
        result->round_trip_limit = 2 * (board->link_seconds + board->memory_read_seconds) +
                                   board->launch_seconds + (double)bytes / limit_for(work, bytes);
    return GM_OK;
}

// The median of a few timings, or the only one that a simulator needs.
static gm_status time_transfer(const bench *work, uint64_t wanted, size_t write_bytes,
                               gm_bench_point *point) {
    size_t bytes = (size_t)GM_MIN(wanted, work->options.most_bytes);
    bytes = GM_MAX(bytes / work->granule, 1) * work->granule;
    size_t part = work->buffer_bytes, count = 0;
    bool is_simulated = work->seconds_each < REAL_SECONDS;
    double seconds[MOST_TIMINGS] = {0}, total = 0;
    do {
        for (size_t done = 0; done < bytes; done += part) {
            double taken = 0;
            GM_TRY(exchange(work, GM_MIN(part, bytes - done), write_bytes, &taken));
            seconds[count] += taken;
        }
        total += seconds[count++];
    } while (!is_simulated && count < MOST_TIMINGS && total < work->seconds_each / 10);
    qsort(seconds, count, sizeof *seconds, compare_seconds);
    *point = (gm_bench_point){"", bytes, write_bytes, seconds[(count - 1) / 2],
                              .limit = limit_for(work, bytes)};
    point->bytes_a_second = point->seconds > 0 ? (double)bytes / point->seconds : 0;
    return GM_OK;
}

static gm_status time_all(bench *work, gm_bench_result *result) {
    GM_TRY(choose_rows(work, NARROW_ROW_BYTES));
    GM_TRY(time_round_trips(work, result));
    for (size_t bytes = work->granule; bytes <= work->buffer_bytes; bytes *= 4)
        GM_TRY(time_transfer(work, bytes, bytes, &result->transfers[result->transfer_count++]));
    // One call for each narrow row would take long.
    size_t written = GM_MIN(work->buffer_bytes, work->stream ? WRITTEN_BYTES : WRITTEN_BYTES / 16);
    for (size_t bytes = NARROW_ROW_BYTES; bytes <= written; bytes *= 10)
        GM_TRY(time_transfer(work, written, bytes, &result->writes[result->write_count++]));
    for (size_t index = 0; index < GM_BENCH_DATA_SETS; index++) {
        gm_bench_point *point = &result->data_sets[index];
        size_t row_bytes = DATA_SETS[index].row_bytes;
        uint64_t bytes = (uint64_t)row_bytes * DATA_SETS[index].rows;
        GM_TRY(choose_rows(work, row_bytes));
        GM_TRY(time_transfer(work, work->stream ? bytes : GM_MIN(bytes, work->buffer_bytes),
                             row_bytes, point));
        point->name = DATA_SETS[index].name;
        point->share = (double)point->bytes / (double)bytes;
    }
    return GM_OK;
}

static gm_status open_stream(bench *work, gm_bench_result *result) {
    gm_stream_info info;
    GM_TRY(gm_stream_open(work->device, &work->stream));
    gm_stream_describe(work->stream, &info);
    if (info.in_bytes != info.out_bytes)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s: the kernel answers %zu bytes with %zu; bench needs a loopback design",
                       info.device, info.in_bytes, info.out_bytes);
    while (work->granule % info.in_bytes)
        work->granule += WORD_BYTES;
    result->source = info.source;
    result->path = info.is_engine ? "the engine's loopback" : "a plain loopback";
    work->board = guess_board(work->device->name);
    if (work->options.board)
        GM_TRY(gm_board_find(work->options.board, &work->board));
    result->board = work->board ? work->board->name : NULL;
    return GM_OK;
}

static gm_status prepare(bench *work, gm_bench_result *result) {
    if (work->device->backend != &gm_processor_backend)
        GM_TRY(open_stream(work, result));
    bool is_simulated = strcmp(result->source, "measured") != 0;
    work->seconds_each = is_simulated ? SIMULATED_SECONDS : REAL_SECONDS;
    double most = is_simulated ? SIMULATED_MOST_BYTES : MOST_BYTES;
    if (work->board)
        most = fmin(most, fmax(stream_limit(work->board) * work->seconds_each, 16 * WORD_BYTES));
    size_t asked = work->options.most_bytes;
    work->options.most_bytes =
        GM_MAX(asked ? GM_MIN(asked, MOST_BYTES) : (size_t)most, work->granule);
    work->buffer_bytes = GM_MIN(work->options.most_bytes, MOST_BUFFER_BYTES);
    work->buffer_bytes = GM_MAX(work->buffer_bytes / work->granule, 1) * work->granule;

    size_t room = GM_MAX(work->buffer_bytes,
                         (size_t)CLUSTERS * CLUSTERS * DATA_SETS[GM_BENCH_DATA_SETS - 1].row_bytes);
    work->data = malloc(room);
    work->reply = gm_alloc(room, 1);
    if (!work->data || !work->reply)
        return GM_OUT_OF_MEMORY();
    uint64_t random = 0;
    for (size_t word = 0; word < room / sizeof random; word++)
        ((uint64_t *)work->data)[word] = gm_random_next(&random);
    return GM_OK;
}

gm_status gm_bench(gm_device *device, const gm_bench_options *options, gm_bench_result *result) {
    if (!device || !result)
        return GM_FAIL(GM_ERROR_USAGE, "gm_bench needs a device and a place for the result");
    bench work = {device, options ? *options : (gm_bench_options){0}, .granule = WORD_BYTES};
    *result = (gm_bench_result){device->name, "measured", .path = "K-means with K = 8"};
    gm_status status = prepare(&work, result);
    result->has_link = work.stream;
    if (status == GM_OK)
        status = time_all(&work, result);
    gm_stream_close(work.stream);
    drop_model(&work);
    free(work.data);
    free(work.reply);
    return status;
}
