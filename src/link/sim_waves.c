// SPDX-License-Identifier: Apache-2.0
// The ports of a simulated kernel as a Value Change Dump. A cycle is two units of time.
#include "link/sim_waves.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/status.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    PORTS = 7
};

// Its code in the file is 'A' plus its place in the list.
typedef struct port {
    const char *name;
    const uint8_t *value;
    size_t bytes; // 0 for one bit
} port;

// The watched kernel serves its device to the end, so these outlive the recording.
static const gm_stream_kernel *inner;
static gm_stream_kernel watched;
static atomic_uint instances; // of `watched`

static atomic_bool is_recording;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char *path; // NULL where there is no recording
    gm_output output;
    const void *kernel;
    size_t in_bytes, out_bytes;
    uint8_t *last; // every port's value in the cycle before
    uint64_t cycles, left_out, bytes;
} waves;

static void write_header(FILE *stream, const port *ports) {
    fputs("$version Gatemill " GM_VERSION " $end\n"
          "$comment A cycle is 2 ns here, whatever the board's clock. $end\n"
          "$timescale 1ns $end\n$scope module kernel $end\n$var wire 1 ! clk $end\n",
          stream);
    for (int index = 0; index < PORTS; index++) {
        size_t bits = GM_MAX(8 * ports[index].bytes, 1);
        fprintf(stream, "$var wire %zu %c %s", bits, 'A' + index, ports[index].name);
        if (bits > 1)
            fprintf(stream, " [%zu:0]", bits - 1);
        fputs(" $end\n", stream);
    }
    fputs("$upscope $end\n$enddefinitions $end\n", stream);
}

// Leading zeros are left out.
static void write_value(FILE *stream, const port *one, int code) {
    size_t bit = GM_MAX(8 * one->bytes, 1);
    while (bit > 1 && !(one->value[(bit - 1) / 8] >> (bit - 1) % 8 & 1))
        bit--;
    waves.bytes += bit + sizeof "b A";
    fputs(one->bytes ? "b" : "", stream);
    while (bit--)
        putc_unlocked('0' + (one->value[bit / 8] >> bit % 8 & 1), stream);
    fprintf(stream, "%s%c\n", one->bytes ? " " : "", code);
}

// The values hold from one rising edge to the next, which samples them.
static void write_cycle(const gm_sim_ports *now) {
    const port ports[PORTS] = {
        {"rst", now->reset, 0},
        {"s_axis_tvalid", now->in_valid, 0},
        {"s_axis_tready", now->in_ready, 0},
        {"s_axis_tdata", now->in_data, now->in_bytes},
        {"m_axis_tvalid", now->out_valid, 0},
        {"m_axis_tready", now->out_ready, 0},
        {"m_axis_tdata", now->out_data, now->out_bytes},
    };
    FILE *stream = waves.output.stream;
    if (!waves.cycles)
        write_header(stream, ports);
    int stamp_bytes = fprintf(stream, "#%" PRIu64 "\n1!\n", 2 * waves.cycles);
    waves.bytes += 2 * (uint64_t)GM_MAX(stamp_bytes, 0);
    uint8_t *last = waves.last;
    for (int index = 0; index < PORTS; index++) {
        size_t bytes = GM_MAX(ports[index].bytes, 1);
        if (!waves.cycles || memcmp(last, ports[index].value, bytes) != 0)
            write_value(stream, &ports[index], 'A' + index);
        last = mempcpy(last, ports[index].value, bytes);
    }
    fprintf(stream, "#%" PRIu64 "\n0!\n", 2 * waves.cycles++ + 1);
}

void gm_sim_waves_add(const void *kernel, const gm_sim_ports *ports) {
    if (!atomic_load_explicit(&is_recording, memory_order_relaxed))
        return;
    pthread_mutex_lock(&lock);
    if (waves.path && !waves.kernel) {
        waves.kernel = kernel;
        waves.in_bytes = ports->in_bytes;
        waves.out_bytes = ports->out_bytes;
        waves.last = malloc(PORTS + ports->in_bytes + ports->out_bytes);
    }
    // Another kernel may have the address of one that has been closed.
    if (kernel == waves.kernel && ports->in_bytes == waves.in_bytes &&
        ports->out_bytes == waves.out_bytes && waves.last) {
        if (waves.bytes < GM_WAVES_BYTES)
            write_cycle(ports);
        else
            waves.left_out++;
    }
    pthread_mutex_unlock(&lock);
}

static void *create(void) {
    void *instance = inner->create();
    instances += instance != NULL;
    return instance;
}

static void tick(void *instance, gm_stream_pins *pins) {
    gm_sim_waves_add(instance,
                     &(gm_sim_ports){&pins->reset, &pins->in_valid, &pins->in_ready, pins->in_data,
                                     &pins->out_valid, &pins->out_ready, pins->out_data,
                                     inner->stream_bytes, inner->stream_bytes});
    inner->tick(instance, pins);
}

static void destroy(void *instance) {
    inner->destroy(instance);
    instances--;
}

const gm_stream_kernel *gm_sim_watch(const gm_stream_kernel *kernel) {
    pthread_mutex_lock(&lock);
    if (waves.path && !waves.kernel && !instances && kernel->create) {
        inner = kernel;
        watched = (gm_stream_kernel){kernel->stream_bytes, create, tick, destroy, NULL};
        kernel = &watched;
    }
    pthread_mutex_unlock(&lock);
    return kernel;
}

static gm_status begin(const char *path) {
    if (!path || waves.path || instances)
        return GM_FAIL(GM_ERROR_USAGE, "waves need a path, once the last ones have been ended and "
                                       "their device closed");
    char *copy = strdup(path);
    gm_status status = copy ? gm_output_open(copy, &waves.output) : GM_OUT_OF_MEMORY();
    is_recording = status == GM_OK;
    if (status == GM_OK)
        waves.path = copy;
    else
        free(copy);
    return status;
}

gm_status gm_waves_begin(const char *path) {
    pthread_mutex_lock(&lock);
    gm_status status = begin(path);
    pthread_mutex_unlock(&lock);
    return status;
}

static gm_status end(bool keep, uint64_t *left_out) {
    if (!waves.path)
        return keep ? GM_FAIL(GM_ERROR_USAGE, "there are no waves; call gm_waves_begin first")
                    : GM_OK;
    if (left_out)
        *left_out = waves.left_out;
    gm_status status = keep ? GM_OK : GM_ERROR_USAGE;
    if (keep && waves.kernel && !waves.last)
        status = GM_OUT_OF_MEMORY();
    else if (keep && !waves.cycles)
        status = GM_FAIL(GM_ERROR_USAGE, "there are no waves, as no stream kernel was simulated; "
                                         "use a sim device");
    status = gm_output_close(&waves.output, status);
    is_recording = false;
    free(waves.last);
    free(waves.path);
    memset(&waves, 0, sizeof waves);
    return keep ? status : GM_OK;
}

gm_status gm_waves_end(bool keep, uint64_t *left_out) {
    pthread_mutex_lock(&lock);
    gm_status status = end(keep, left_out);
    pthread_mutex_unlock(&lock);
    return status;
}
