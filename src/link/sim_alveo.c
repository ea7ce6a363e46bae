// SPDX-License-Identifier: Apache-2.0
// The card keeps the host's clock. A sync advances it by the copy's time on PCIe, and a wait moves
// it to the job's end. A job begins a launch after its start, or a queued launch after the job
// before, so copies overlap jobs and units overlap each other. The RTL runs only once a job is
// waited for, and then for every unit at once, on the pool.
#include "link/sim_alveo.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "link/sim.h"
#include "link/sim_alveo_unit.h"
#include "link/sim_module.h"
#include "link/sim_object.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#define PAGE_BYTES 4096

typedef struct card card;

typedef struct unit {
    gm_sim_alveo_unit rtl;
    card *card;
    bool is_open;
    gm_sim_command *pending; // started, and not yet simulated
    double free_at;
} unit;

struct card {
    gm_sim_host host;
    unsigned unit_count;
    unit units[];
};

typedef struct run {
    gm_sim_command command;
    unit *unit;
    bool is_running, is_simulated;
    double started_at, ends_at;
} run;

static int close_device(void *device) {
    card *closing = device;
    for (unsigned index = 0; index < closing->unit_count; index++)
        gm_sim_alveo_unit_close(&closing->units[index].rtl);
    free(closing);
    return 0;
}

static void *open_kernel(void *device, const uint8_t *uuid, const char *name) {
    (void)uuid;
    card *on = device;
    const char *number = strrchr(name, '_');
    unsigned long index = number ? strtoul(number + 1, NULL, 10) - 1 : on->unit_count;
    if (index >= on->unit_count || on->units[index].is_open) {
        gm_sim_host_fail(&on->host, "the unit is missing or in use");
        return NULL;
    }
    on->units[index].is_open = true;
    return &on->units[index];
}

static int close_kernel(void *kernel) {
    ((unit *)kernel)->is_open = false;
    return 0;
}

static int argument_bank(void *kernel, int argument) {
    unit *of = kernel;
    return argument == GM_XRT_JOB ? (int)(of - of->card->units)
                                  : gm_sim_host_fail(&of->card->host, "not a buffer");
}

static uint32_t argument_offset(void *kernel, int argument) {
    (void)kernel;
    return gm_xrt_argument_offsets[argument];
}

static void free_object(gm_sim_object *freed) {
    free(freed->region.data);
    free(freed->host_copy);
    free(freed);
}

static void *allocate(void *device, size_t size, uint64_t flags, uint32_t bank) {
    (void)flags;
    card *on = device;
    on->host.why = "the bank is missing or full";
    gm_sim_object *made = size && bank < on->unit_count ? malloc(sizeof *made) : NULL;
    if (!made)
        return NULL;
    *made = (gm_sim_object){{.size = size, .data = calloc(1, size)},
                            aligned_alloc(PAGE_BYTES, gm_round_up(size, PAGE_BYTES)),
                            &on->host,
                            &on->units[bank].rtl.bank.own};
    if (made->region.data && made->host_copy && gm_sim_memory_place(made->memory, &made->region))
        return made;
    free_object(made);
    return NULL;
}

static int release(void *handle) {
    gm_sim_object *freed = handle;
    gm_sim_memory_remove(freed->memory, &freed->region);
    free_object(freed);
    return 0;
}

static void *open_run(void *kernel) {
    run *made = calloc(1, sizeof *made);
    if (made)
        made->unit = kernel;
    return made;
}

// Where the unit's pending list points to `command`, or its end.
static gm_sim_command **place_in_queue(unit *of, const gm_sim_command *command) {
    gm_sim_command **place = &of->pending;
    while (*place && *place != command)
        place = &(*place)->next;
    return place;
}

static int close_run(void *handle) {
    run *closing = handle;
    gm_sim_command **place = place_in_queue(closing->unit, &closing->command);
    if (*place)
        *place = closing->command.next;
    free(closing);
    return 0;
}

static int set_argument(void *handle, int argument, ...) {
    run *job = handle;
    if (job->is_running)
        return gm_sim_host_fail(&job->unit->card->host, "the job is running");
    uint32_t *words =
        &job->command.arguments[(gm_xrt_argument_offsets[argument] - GM_VITIS_JOB) / 4];
    va_list values;
    va_start(values, argument);
    if (argument == GM_XRT_JOB)
        memcpy(words, &((gm_sim_object *)va_arg(values, void *))->region.address, sizeof(uint64_t));
    else
        *words = va_arg(values, uint32_t);
    va_end(values);
    return 0;
}

static int start(void *handle) {
    run *job = handle;
    if (job->is_running)
        return gm_sim_host_fail(&job->unit->card->host, "the job is running");
    job->is_running = true;
    job->is_simulated = false;
    job->started_at = job->unit->card->host.seconds;
    job->command.next = NULL;
    *place_in_queue(job->unit, NULL) = &job->command;
    return 0;
}

static void simulate_unit(void *context, size_t task, unsigned worker) {
    (void)worker;
    const gm_board *board = ((card *)context)->host.board;
    unit *one = &((card *)context)->units[task];
    gm_sim_alveo_unit_run(&one->rtl, one->pending);
    for (; one->pending; one->pending = one->pending->next) {
        run *job = (run *)one->pending;
        double begins_at = fmax(job->started_at + board->launch_seconds,
                                one->free_at + board->queued_launch_seconds);
        job->ends_at = begins_at + job->command.cycles / (board->engine->clock_khz * 1e3);
        job->is_simulated = true;
        one->free_at = job->ends_at;
    }
}

static int wait_for(void *handle, unsigned milliseconds) {
    run *job = handle;
    card *on = job->unit->card;
    if (!job->is_simulated)
        gm_pool_run(on->unit_count, simulate_unit, on);
    const char *violation = job->unit->rtl.bank.violation;
    double limit = on->host.seconds + 1e-3 * milliseconds;
    if (job->ends_at > limit && !violation) {
        on->host.seconds = limit;
        return GM_XRT_TIMEOUT;
    }
    job->is_running = false;
    if (violation) {
        gm_sim_host_fail(&on->host, violation);
        return GM_XRT_ERROR;
    }
    on->host.seconds = fmax(on->host.seconds, job->ends_at);
    return GM_XRT_COMPLETED;
}

const gm_xrt_calls gm_sim_xrt_calls = {
    .close_device = close_device,
    .open_kernel = open_kernel,
    .close_kernel = close_kernel,
    .argument_bank = argument_bank,
    .argument_offset = argument_offset,
    .allocate = allocate,
    .release = release,
    .map = gm_sim_object_map,
    .address = gm_sim_object_address,
    .sync = gm_sim_object_sync,
    .open_run = open_run,
    .close_run = close_run,
    .set_argument = set_argument,
    .start = start,
    .wait = wait_for,
    .now = gm_sim_host_now,
    .why = gm_sim_host_why,
};

gm_status gm_sim_alveo_create(const gm_board *board, const gm_stream_kernel *kernel, unsigned units,
                              unsigned stall_seed, void **device, gm_xclbin *xclbin) {
    const void *shell = NULL;
    GM_TRY(gm_sim_module_load(GM_VITIS_SHELL_MODULE, GM_VITIS_SHELL_SYMBOL, &shell));
    card *made = gm_alloc(1, sizeof *made + units * sizeof(unit));
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (card){{board, .why = "out of memory"}, .unit_count = units};
    *xclbin = (gm_xclbin){.units = units, .bank_bytes = board->memory_bytes};
    gm_status status = GM_OK;
    for (unsigned index = 0; status == GM_OK && index < units; index++) {
        unit *one = &made->units[index];
        one->card = made;
        one->rtl = (gm_sim_alveo_unit){.shell = shell,
                                       .kernel = kernel,
                                       .bank = gm_sim_axi_bank_make(board, index, stall_seed)};
        status = gm_sim_alveo_unit_open(&one->rtl);
        snprintf(xclbin->instances[index], GM_XCLBIN_NAME_BYTES, GM_XCLBIN_KERNEL "_%u", index + 1);
    }
    if (status == GM_OK)
        *device = made;
    else
        close_device(made);
    return status;
}

gm_status gm_sim_dma_axi_open(const gm_board *board, const gm_uri *uri, gm_link **link) {
    unsigned units = 1, stall_seed = 0;
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"units", "stall", NULL}));
    GM_TRY(gm_uri_number(uri, "units", 1, board->most_units, &units));
    GM_TRY(gm_uri_number(uri, "stall", 0, UINT32_MAX, &stall_seed));
    const gm_stream_kernel *kernel = NULL;
    GM_TRY(gm_sim_kernel_of(board, &kernel));
    void *device = NULL;
    gm_xclbin xclbin;
    GM_TRY(gm_sim_alveo_create(board, kernel, units, stall_seed, &device, &xclbin));
    GM_TRY(gm_xrt_attach(&gm_sim_xrt_calls, device, &xclbin, board->engine->clock_khz, link));
    (*link)->is_simulated = true;
    snprintf((*link)->name, sizeof(*link)->name, units == 1 ? "sim:%s" : "sim:%s?units=%u",
             board->name, units);
    return GM_OK;
}
