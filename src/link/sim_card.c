// SPDX-License-Identifier: Apache-2.0
// The card keeps the host's clock, as the engine's does. A unit is XRT's kernel and its run at
// once.
#include "link/sim_card.h"

#include "base/memory.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

// Banks lie far apart, and none at 0, so that a wrong address is outside every array.
#define BANK_SPACING ((uint64_t)1 << 36)

static int close_device(void *device) {
    gm_sim_card *card = device;
    for (size_t index = 0; index < card->described->unit_count; index++)
        if (card->units[index].state)
            card->runner->close(&card->units[index]);
    for (size_t bank = 0; bank < GM_CARD_BANKS && card->contents[bank]; bank++)
        munmap(card->contents[bank], card->memories[bank].size);
    free(card);
    return 0;
}

static void *open_kernel(void *device, const uint8_t *uuid, const char *name) {
    (void)uuid;
    gm_sim_card *card = device;
    const char *instance = strchr(name, '{');
    for (size_t index = 0; instance && index < card->described->unit_count; index++) {
        const char *own = card->described->units[index].info.unit;
        if (!strncmp(instance + 1, own, strlen(own)) && instance[1 + strlen(own)] == '}')
            return &card->units[index];
    }
    gm_sim_host_fail(&card->host, "its name is too long");
    return NULL;
}

static void *open_run(void *kernel) {
    return kernel;
}

static int close_run(void *run) {
    (void)run;
    return 0;
}

static int close_kernel(void *kernel) {
    gm_sim_unit *unit = kernel;
    unit->card->runner->reset(unit);
    unit->is_running = false;
    return 0;
}

static void *adopt(void *device, void *memory, size_t size, uint64_t flags, uint32_t index) {
    (void)flags;
    gm_sim_card *card = device;
    size_t bank = 0;
    while (bank < card->described->bank_count && card->described->banks[bank].index != index)
        bank++;
    gm_sim_object *made = bank < card->described->bank_count ? malloc(sizeof *made) : NULL;
    if (!made)
        return NULL;
    *made = (gm_sim_object){{.size = size}, memory, &card->host, &card->memories[bank]};
    if (!gm_sim_memory_place(made->memory, &made->region)) {
        free(made);
        return NULL;
    }
    made->region.data = card->contents[bank] + (made->region.address - made->memory->base);
    return made;
}

static int release(void *object) {
    gm_sim_object *freed = object;
    madvise(freed->region.data, freed->region.size, MADV_REMOVE);
    gm_sim_memory_remove(freed->memory, &freed->region);
    free(freed);
    return 0;
}

static size_t place_of(const gm_sim_unit *unit, int argument) {
    size_t place = 0;
    while (unit->described->registers[place].index != argument)
        place++;
    return place;
}

static int set_scalar(void *run, int argument, const void *value, size_t size) {
    gm_sim_unit *unit = run;
    memcpy(unit->registers + unit->described->registers[place_of(unit, argument)].offset, value,
           size);
    return 0;
}

static int set_buffer(void *run, int argument, ...) {
    va_list values;
    va_start(values, argument);
    gm_sim_object *object = va_arg(values, void *);
    va_end(values);
    ((gm_sim_unit *)run)->objects[place_of(run, argument)] = object;
    return set_scalar(run, argument, &object->region.address, sizeof(uint64_t));
}

static int start(void *run) {
    gm_sim_unit *unit = run;
    unit->is_running = true;
    unit->failure[0] = '\0';
    unit->begins_at = unit->ends_at = unit->card->host.seconds + unit->card->board.launch_seconds;
    unit->card->runner->start(unit);
    return 0;
}

static int wait_for(void *run, unsigned milliseconds) {
    gm_sim_unit *unit = run;
    gm_sim_host *host = &unit->card->host;
    double limit = host->seconds + 1e-3 * milliseconds;
    if (unit->is_running)
        unit->card->runner->run(unit, 1e-3 * milliseconds);
    if (*unit->failure) {
        unit->card->runner->reset(unit);
        gm_sim_host_fail(host, unit->failure);
        return GM_XRT_ERROR;
    }
    bool is_late = unit->is_running || unit->ends_at > limit;
    host->seconds = is_late ? limit : fmax(host->seconds, unit->ends_at);
    return is_late ? GM_XRT_TIMEOUT : GM_XRT_COMPLETED;
}

static uint64_t cycles(void *run) {
    return ((gm_sim_unit *)run)->cycles;
}

static const gm_xrt_calls calls = {
    .close_device = close_device,
    .open_kernel = open_kernel,
    .close_kernel = close_kernel,
    .adopt = adopt,
    .release = release,
    .map = gm_sim_object_map,
    .address = gm_sim_object_address,
    .sync = gm_sim_object_sync,
    .open_run = open_run,
    .close_run = close_run,
    .set_argument = set_buffer,
    .set_scalar = set_scalar,
    .start = start,
    .wait = wait_for,
    .cycles = cycles,
    .now = gm_sim_host_now,
    .why = gm_sim_host_why,
};

// A free page follows each array, so a bank takes twice its size in addresses. Only what is used
// takes memory.
static gm_status make_memory(gm_sim_card *card, size_t bank) {
    gm_sim_memory *memory = &card->memories[bank];
    *memory = gm_sim_axi_bank_make(&card->board, 0, 0).own;
    memory->base = (bank + 1) * BANK_SPACING;
    memory->size = (size_t)(2 * card->described->banks[bank].bytes);
    memory->gap = GM_CARD_PAGE_BYTES;
    void *content = mmap(NULL, memory->size, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (content == MAP_FAILED)
        return GM_OUT_OF_MEMORY();
    card->contents[bank] = content;
    return GM_OK;
}

static gm_status read_options(const gm_uri *uri, gm_board *board, unsigned *stall_seed) {
    const gm_board *found = gm_boards;
    if (*uri->target)
        GM_TRY(gm_board_find(uri->target, &found));
    if (found->shell != GM_SHELL_DMA_AXI)
        return GM_FAIL(GM_ERROR_USAGE, "a buffer kernel needs an Alveo card; use sim:%s",
                       gm_boards->name);
    *board = *found;
    unsigned megabytes = (unsigned)(board->memory_bytes_a_second / 1e6);
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"kernel", "stall", "bandwidth", NULL}));
    GM_TRY(gm_uri_number(uri, "bandwidth", 100, 1000000, &megabytes));
    board->memory_bytes_a_second = megabytes * 1e6;
    return gm_uri_number(uri, "stall", 0, UINT32_MAX, stall_seed);
}

static gm_status equip(const gm_uri *uri, const gm_kernel_source *source, gm_card *card) {
    gm_board board;
    unsigned stall_seed = 0;
    const void *table = NULL;
    GM_TRY(read_options(uri, &board, &stall_seed));
    GM_TRY(gm_kernel_build(source, &table));
    GM_TRY(gm_sim_card_describe(source, table, &board, card));
    gm_sim_card *made = calloc(1, sizeof *made + card->unit_count * sizeof(gm_sim_unit));
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (gm_sim_card){{&made->board, .why = ""},
                          board,
                          card,
                          source->is_rtl ? &gm_sim_rtl_runner : &gm_sim_native_runner,
                          table,
                          .stall_seed = stall_seed};
    card->xrt = calls;
    card->device = made;
    card->is_simulated = true;
    card->source = source->is_rtl ? "simulated" : "modelled";
    card->clock_mhz = source->is_rtl ? board.engine->clock_khz / 1e3 : 0;
    snprintf(card->name, sizeof card->name, "sim:%s?kernel=%.80s", board.name,
             gm_uri_option(uri, "kernel"));
    for (size_t bank = 0; bank < card->bank_count; bank++)
        GM_TRY(make_memory(made, bank));
    for (size_t index = 0; index < card->unit_count; index++) {
        made->units[index].card = made;
        made->units[index].described = &card->units[index];
        GM_TRY(made->runner->open(&made->units[index], source));
    }
    return GM_OK;
}

gm_status gm_sim_card_open(const gm_uri *uri, gm_card **card) {
    gm_kernel_source *source = NULL;
    gm_card *made = NULL;
    gm_status status = gm_kernel_source_read(gm_uri_option(uri, "kernel"), &source);
    if (status == GM_OK && source->is_buffer_kernel)
        status = gm_card_create(&made);
    if (made)
        status = equip(uri, source, made);
    gm_kernel_source_free(source);
    if (status == GM_OK)
        *card = made;
    else
        gm_card_free(made);
    return status;
}
