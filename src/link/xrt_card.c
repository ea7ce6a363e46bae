// SPDX-License-Identifier: Apache-2.0
// xrt:FILE.xclbin is a card behind the XRT library, which is loaded on first use and stays.
#include "link/card.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/status.h"
#include "board/board.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define MOST_XCLBIN_BYTES ((size_t)1 << 30)
#define MOST_CARDS 64U

// XRT gives a unit that was opened "exclusively" to every caller in the same process, so the cards
// that are open are tracked here.
static struct {
    pthread_mutex_t lock; // of loading, opening and closing
    bool is_loaded;
    gm_xrt_calls calls;
    unsigned (*count_cards)(void);
    void *(*open_device)(unsigned index);
    int (*load_xclbin)(void *device, const void *xclbin);
    void *open_cards[MOST_CARDS];
    struct open_handle {
        struct open_handle *next;
        void *handle;
        int (*close)(void *handle);
    } * open_handles; // kernels, runs and buffers, the newest first
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double now(void *device) {
    (void)device;
    return gm_now();
}

// XRT prints its reasons, and sets errno for only some of them.
static const char *why(void *device) {
    (void)device;
    return "see its own message, or dmesg";
}

// A signal can fail a copy, and starts a wait afresh, so it is put off until the call returns.
static sigset_t hold_signals(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static int sync_object(void *object, int direction, size_t size, size_t offset) {
    sigset_t before = hold_signals();
    int result = library.calls.sync(object, direction, size, offset);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int wait_for(void *run, unsigned milliseconds) {
    sigset_t before = hold_signals();
    int state = library.calls.wait(run, milliseconds);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return state;
}

static int close_device(void *device) {
    pthread_mutex_lock(&library.lock);
    for (unsigned card = 0; card < MOST_CARDS; card++)
        if (library.open_cards[card] == device)
            library.open_cards[card] = NULL;
    int result = library.calls.close_device(device);
    pthread_mutex_unlock(&library.lock);
    return result;
}

// With NULL, closes all. One that is closed already is left alone.
static int close_handle(void *handle) {
    int result = 0;
    pthread_mutex_lock(&library.lock);
    for (struct open_handle **place = &library.open_handles, *entry = NULL; (entry = *place);) {
        if (handle && entry->handle != handle) {
            place = &entry->next;
            continue;
        }
        result = entry->close(entry->handle);
        *place = entry->next;
        free(entry);
    }
    pthread_mutex_unlock(&library.lock);
    return result;
}

// XRT 2.13 crashes in its own destructors where a program exits with a handle open. This must run
// before them, and XRT adds one with its first kernel, so it is registered again then.
static void close_all_handles(void) {
    close_handle(NULL);
}

static void *remember(void *handle, int (*close)(void *)) {
    static bool is_registered[2];
    struct open_handle *entry = handle ? malloc(sizeof *entry) : NULL;
    if (!entry) {
        if (handle)
            close(handle);
        return NULL;
    }
    pthread_mutex_lock(&library.lock);
    *entry = (struct open_handle){library.open_handles, handle, close};
    library.open_handles = entry;
    bool *flag = &is_registered[close == library.calls.close_kernel];
    *flag = *flag || atexit(close_all_handles) == 0;
    pthread_mutex_unlock(&library.lock);
    return handle;
}

static void *open_kernel(void *device, const uint8_t *uuid, const char *name) {
    return remember(library.calls.open_kernel(device, uuid, name), library.calls.close_kernel);
}

static void *open_run(void *kernel) {
    return remember(library.calls.open_run(kernel), library.calls.close_run);
}

static void *allocate(void *device, size_t size, uint64_t flags, uint32_t bank) {
    return remember(library.calls.allocate(device, size, flags, bank), library.calls.release);
}

static void *adopt(void *device, void *memory, size_t size, uint64_t flags, uint32_t bank) {
    return remember(library.calls.adopt(device, memory, size, flags, bank), library.calls.release);
}

static gm_status load_file(const char *root, const char *name, void **handle) {
    char path[PATH_MAX];
    // Newer releases use the distribution's name for the folder.
    snprintf(path, sizeof path, "%s/lib64/lib%s.so.2", root, name);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s/lib/lib%s.so.2", root, name);
    *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (!*handle)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "XILINX_XRT must name XRT's folder, as its setup.sh does (%s)", dlerror());
    return GM_OK;
}

static gm_status find_call(void *handle, const char *symbol, void *pointer) {
    void *call = dlsym(handle, symbol);
    memcpy(pointer, &call, sizeof call);
    return call ? GM_OK
                : GM_FAIL(GM_ERROR_DEVICE, "this XRT has no %s; install 2.13 or later", symbol);
}

// XRT aborts the process where it cannot load its driver's library, so that is loaded here first,
// from the place where XRT will look.
static gm_status load_library(void) {
    const char *root = getenv("XILINX_XRT"), *mode = getenv("XCL_EMULATION_MODE");
    if (!root || !*root)
        return GM_FAIL(GM_ERROR_DEVICE, "XILINX_XRT is not set; install XRT and run "
                                        "`source /opt/xilinx/xrt/setup.sh`");
    const char *driver_name = !mode                         ? "xrt_core"
                              : strcmp(mode, "hw_emu") == 0 ? "xrt_hwemu"
                              : strcmp(mode, "noop") == 0   ? "xrt_noop"
                                                            : NULL;
    if (!driver_name)
        return GM_FAIL(GM_ERROR_DEVICE, "XCL_EMULATION_MODE='%.40s' cannot run RTL; unset it",
                       mode);
    void *core = NULL, *driver = NULL;
    GM_TRY(load_file(root, "xrt_coreutil", &core));
    GM_TRY(load_file(root, driver_name, &driver));

#define FIND(result, name, symbol, parameters)                                                     \
    GM_TRY(find_call(core, #symbol, &library.calls.name));
    GM_XRT_CALLS(FIND)
    GM_TRY(find_call(core, "xrtDeviceOpen", &library.open_device));
    GM_TRY(find_call(core, "xrtDeviceLoadXclbin", &library.load_xclbin));
    // XRT's Python binding uses this one. It is declared in no header, and so has a C++ name.
    if (find_call(core, "xrtRunSetArgV", &library.calls.set_scalar) != GM_OK)
        GM_TRY(find_call(core, "_Z13xrtRunSetArgVPviPKvm", &library.calls.set_scalar));
    // The C API cannot count cards, and xclProbe is hidden in releases from 2024 on.
    return find_call(core, "_ZN3xrt6system17enumerate_devicesEv", &library.count_cards);
}

// These two are called with the lock.

static gm_status find_cards(unsigned *count) {
    if (!library.is_loaded)
        GM_TRY(load_library());
    library.is_loaded = true;
    unsigned found = library.count_cards();
    *count = GM_MIN(found, MOST_CARDS);
    return found ? GM_OK
                 : GM_FAIL(GM_ERROR_DEVICE,
                           "XRT finds no card; check the xocl driver with " GM_XRT_TOOL("examine"));
}

static gm_status claim_card(unsigned card, void **device) {
    unsigned cards = 0;
    GM_TRY(find_cards(&cards));
    if (card >= cards)
        return GM_FAIL(GM_ERROR_DEVICE, "there is no card %u; XRT finds %u, counted from 0", card,
                       cards);
    if (library.open_cards[card])
        return GM_FAIL(GM_ERROR_DEVICE,
                       "this program has card %u open already; share that device between sessions",
                       card);
    *device = library.open_cards[card] = library.open_device(card);
    return *device
               ? GM_OK
               : GM_FAIL(GM_ERROR_DEVICE,
                         "XRT could not open card %u (%s); check it with " GM_XRT_TOOL("examine"),
                         card, why(NULL));
}

static gm_status load_design(unsigned index, const gm_bytes *file, const gm_xclbin *xclbin,
                             gm_card *card) {
    pthread_mutex_lock(&library.lock);
    gm_status status = claim_card(index, &card->device);
    pthread_mutex_unlock(&library.lock);
    GM_TRY(status);
    card->xrt = library.calls;
    card->xrt.close_device = close_device;
    card->xrt.open_kernel = open_kernel;
    card->xrt.open_run = open_run;
    card->xrt.allocate = allocate;
    card->xrt.adopt = adopt;
    card->xrt.close_kernel = card->xrt.close_run = card->xrt.release = close_handle;
    card->xrt.sync = sync_object;
    card->xrt.wait = wait_for;
    card->xrt.now = now;
    card->xrt.why = why;
    card->source = "measured";
    if (library.load_xclbin(card->device, file->data) != 0)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "card %u refused this xclbin (%s); it needs the platform %s, and no other "
                       "program on the card",
                       index, why(NULL), xclbin->platform);
    return GM_OK;
}

static int keep_device(void *device) {
    (void)device;
    return 0;
}

// The link takes the device over, unless other kernels need it too.
static gm_status attach_shell(gm_card *card, const gm_xclbin *xclbin, gm_link **link) {
    gm_xrt_calls calls = card->xrt;
    void *device = card->device;
    if (card->unit_count)
        calls.close_device = keep_device;
    else
        card->device = NULL;
    // Every Alveo card has the clock of the first board.
    GM_TRY(gm_xrt_attach(&calls, device, xclbin, gm_boards->engine->clock_khz, link));
    snprintf((*link)->name, sizeof(*link)->name, "%s", card->name);
    return GM_OK;
}

// Keeps the first `units` of the file's units, or all where that is 0.
static gm_status choose_units(const gm_bytes *file, unsigned units, gm_xclbin *xclbin) {
    GM_TRY(gm_xclbin_parse(file, xclbin));
    if (units > xclbin->units)
        return GM_FAIL(GM_ERROR_USAGE,
                       "the xclbin has only %u unit%s; build it with `gatemill project --units %u`",
                       xclbin->units, xclbin->units == 1 ? "" : "s", units);
    if (units)
        xclbin->units = units;
    return GM_OK;
}

static gm_status open_design(const gm_uri *uri, gm_card *card, gm_link **link) {
    unsigned index = 0, units = 0;
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"card", "units", NULL}));
    GM_TRY(gm_uri_number(uri, "card", 0, MOST_CARDS - 1, &index));
    GM_TRY(gm_uri_number(uri, "units", 1, GM_MAX_UNITS, &units));
    if (!*uri->target)
        return GM_FAIL(GM_ERROR_USAGE, "name the design to load, as in xrt:gatemill.xclbin");
    gm_bytes file;
    GM_TRY(gm_file_read(uri->target, MOST_XCLBIN_BYTES, &file));
    snprintf(card->name, sizeof card->name, index ? "xrt:%s?card=%u" : "xrt:%s", uri->target,
             index);
    gm_xclbin xclbin;
    gm_status status = choose_units(&file, units, &xclbin);
    if (status == GM_OK)
        status = gm_xclbin_read_kernels(&file, card);
    if (status == GM_OK)
        status = load_design(index, &file, &xclbin, card);
    free(file.data);
    return status == GM_OK && xclbin.units ? attach_shell(card, &xclbin, link) : status;
}

gm_status gm_xrt_open(const gm_uri *uri, gm_card **card, gm_link **link) {
    gm_card *made = NULL;
    GM_TRY(gm_card_create(&made));
    gm_status status = open_design(uri, made, link);
    if (status == GM_OK && made->unit_count)
        *card = made;
    else
        gm_card_free(made);
    return status;
}

static size_t list(gm_device_info *devices, size_t capacity) {
    unsigned cards = 0;
    pthread_mutex_lock(&library.lock);
    gm_status status = find_cards(&cards);
    pthread_mutex_unlock(&library.lock);
    if (status != GM_OK) {
        if (capacity) {
            *devices = (gm_device_info){.uri = "xrt"};
            snprintf(devices->detail, sizeof devices->detail, "%s", gm_last_error());
        }
        return 1;
    }
    for (unsigned card = 0; card < GM_MIN(cards, capacity); card++) {
        devices[card] = (gm_device_info){
            .usable = true, .detail = "an Alveo card, for the engine's xclbin or any other"};
        snprintf(devices[card].uri, sizeof devices->uri, "xrt:FILE.xclbin?card=%u", card);
    }
    return cards;
}

// gm_xrt_open opens it, since there may be no link.
const gm_link_kind gm_xrt_link = {"xrt", NULL, list};
