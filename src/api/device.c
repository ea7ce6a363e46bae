// SPDX-License-Identifier: Apache-2.0
// From a URI to a backend and a link.
#include "api/device.h"

#include "api/array.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "link/kernel_stream.h"
#include "runtime/engine.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const gm_link_kind *const link_kinds[] = {&gm_sim_link, &gm_xillybus_link, &gm_xdma_link,
                                                 &gm_xrt_link, &gm_soc_link,      &gm_serial_link};

static gm_status open_processor(const gm_uri *uri, gm_device *device) {
    GM_TRY(gm_uri_allow(uri, (const char *const[]){NULL}));
    if (*uri->target)
        return GM_FAIL(GM_ERROR_USAGE, "%s takes nothing after its name", uri->scheme);
    device->backend = &gm_processor_backend;
    device->prefers_float = strcasecmp(uri->scheme, "cpu") == 0;
    device->name = strdup(device->prefers_float ? "cpu" : "emu");
    return device->name ? GM_OK : GM_OUT_OF_MEMORY();
}

static gm_status no_engine(void) {
    return GM_FAIL(GM_ERROR_USAGE,
                   "the device holds a kernel of your own, not the Gatemill engine, "
                   "so it cannot run a model; use cpu, sim or an engine's design");
}

static gm_status refuse_models(gm_engine *engine, const gm_graph *graph, const gm_program *program,
                               double timeout, void **plan) {
    (void)engine, (void)graph, (void)program, (void)timeout, (void)plan;
    return no_engine();
}

gm_status gm_device_check_models(const gm_device *device) {
    return device->backend->prepare == refuse_models ? no_engine() : GM_OK;
}

// On hardware, kernel=own says that there is no engine to ask. It is no option of the links.
static gm_status take_kernel_option(gm_uri *uri, bool *is_own) {
    for (size_t index = 0; index < uri->option_count; index++) {
        if (strcmp(uri->options[index].key, "kernel") != 0)
            continue;
        if (strcmp(uri->options[index].value, "own") != 0)
            return GM_FAIL(GM_ERROR_USAGE, "only sim builds a kernel from a path; for a board that "
                                           "holds one, say kernel=own");
        uri->options[index] = uri->options[--uri->option_count];
        *is_own = true;
    }
    return GM_OK;
}

static gm_status open_link(const gm_link_kind *kind, gm_uri *uri, bool is_own, gm_device *device) {
    if (kind == &gm_sim_link)
        is_own = gm_uri_option(uri, "kernel");
    else
        GM_TRY(take_kernel_option(uri, &is_own));
    gm_link *link = NULL;
    if (kind == &gm_xrt_link)
        GM_TRY(gm_xrt_open(uri, &device->card, &link));
    if (kind == &gm_sim_link && is_own &&
        !gm_stream_source_is_special(gm_uri_option(uri, "kernel")))
        GM_TRY(gm_sim_card_open(uri, &device->card));
    if (!link && !device->card)
        GM_TRY(kind->open(uri, &link));
    if (is_own)
        device->raw_link = link;
    else if (link)
        GM_TRY(gm_engine_open(link, &device->engine));
    assert(link || device->card);
    device->name = strdup(link ? link->name : device->card->name);
    return device->name ? GM_OK : GM_OUT_OF_MEMORY();
}

static gm_status open_named(const char *text, bool is_own, gm_device *device) {
    static const gm_backend no_backend = {.prepare = refuse_models};
    gm_uri uri;
    GM_TRY(gm_uri_parse(text, &uri));
    if (strcasecmp(uri.scheme, "cpu") == 0 || strcasecmp(uri.scheme, "emu") == 0)
        return open_processor(&uri, device);
    for (size_t kind = 0; kind < GM_COUNT_OF(link_kinds); kind++) {
        if (strcasecmp(uri.scheme, link_kinds[kind]->scheme) != 0)
            continue;
        GM_TRY(open_link(link_kinds[kind], &uri, is_own, device));
        device->backend = device->engine ? &gm_engine_backend : &no_backend;
        return GM_OK;
    }
    return GM_FAIL(GM_ERROR_USAGE, "there is no such kind of device; see `gatemill devices`");
}

static gm_status open_device(const char *uri, bool is_own, gm_device **device) {
    if (!uri)
        uri = getenv("GATEMILL_DEVICE");
    if (!uri || !*uri)
        uri = "cpu";
    *device = gm_alloc(1, sizeof **device);
    gm_status status = *device ? open_named(uri, is_own, *device) : GM_OUT_OF_MEMORY();
    if (status != GM_OK) {
        gm_prefix_error("device '%.200s'", uri);
        gm_device_close(*device);
        *device = NULL;
    }
    return status;
}

gm_status gm_device_open(const char *uri, gm_device **device) {
    return open_device(uri, false, device);
}

gm_status gm_device_open_own(const char *uri, gm_device **device) {
    return open_device(uri, true, device);
}

gm_status gm_device_take_link(gm_device *device, gm_link **link) {
    if (!device)
        return GM_FAIL(GM_ERROR_USAGE, "the device is NULL");
    if (!device->raw_link && device->card && !device->engine)
        return GM_FAIL(GM_ERROR_USAGE,
                       "%s has no stream kernel: %s is memory-mapped, so call it with arrays",
                       device->name, device->card->units->info.name);
    if (!device->raw_link)
        return GM_FAIL(GM_ERROR_USAGE,
                       "%s has no stream kernel of your own; use sim:BOARD?kernel=PATH, or add "
                       "?kernel=own to a board that holds one",
                       device->name);
    if (atomic_exchange(&device->is_streaming, true))
        return GM_FAIL(GM_ERROR_USAGE, "%s has a stream open already; close that first",
                       device->name);
    *link = device->raw_link;
    return GM_OK;
}

void gm_device_return_link(gm_device *device) {
    device->is_streaming = false;
}

void gm_device_close(gm_device *device) {
    if (!device)
        return;
    gm_engine_close(device->engine);
    if (device->raw_link)
        device->raw_link->ops->close(device->raw_link);
    gm_card_close(device->card);
    free(device->name);
    free(device);
}

size_t gm_device_list(gm_device_info *devices, size_t capacity) {
    static const char *const kinds[][2] = {
        {"cpu", "this processor, as fast as the promises allow"},
        {"emu", "the hardware's answer, bit for bit, on this processor"},
    };
    for (size_t index = 0; index < GM_MIN(capacity, GM_COUNT_OF(kinds)); index++) {
        gm_device_info *info = &devices[index];
        info->usable = true;
        snprintf(info->uri, sizeof info->uri, "%s", kinds[index][0]);
        snprintf(info->detail, sizeof info->detail, "%s (%s, %u threads)", kinds[index][1],
                 gm_isa_name(gm_isa_best()), gm_pool_size());
    }
    size_t count = GM_COUNT_OF(kinds);
    for (size_t kind = 0; kind < GM_COUNT_OF(link_kinds); kind++)
        count += count < capacity ? link_kinds[kind]->list(devices + count, capacity - count)
                                  : link_kinds[kind]->list(NULL, 0);
    return count;
}
