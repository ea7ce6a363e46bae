// SPDX-License-Identifier: Apache-2.0
// The adapter and the kernel are built apart and joined here. The adapter's outputs come from its
// registers, so one pass settles both. C runs as a stage of one cycle.
#include "link/sim_kernel.h"

#include "base/memory.h"
#include "base/status.h"
#include "board/template.h"
#include "link/kernel_stream.h"
#include "link/kernel_tools.h"
#include "link/sim_waves.h"
#include "sim/stream_kernel.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The adapter's ports towards the kernel, by the kernel's pin that each meets.
static const char *const INNER_NAMES[GM_PIN_OUT_USER] = {"clk",
                                                         "rst",
                                                         "m_kernel_tdata",
                                                         "m_kernel_tvalid",
                                                         "s_kernel_tready",
                                                         "m_kernel_tready",
                                                         "s_kernel_tdata",
                                                         "s_kernel_tvalid"};

typedef struct circuit {
    const gm_rtl_kernel *table;
    void *instance;
    uint8_t *pins[GM_PIN_COUNT];
} circuit;

// Its variables are the kernel's state, so each device loads a copy, and loads it again to reset.
typedef struct function {
    int file;
    char path[32];
    void *module;
    const gm_native_kernel *table;
    void *records[2]; // by parameter
    size_t input;
    bool has_run;
} function;

typedef struct own_kernel {
    gm_stream_kernel table;
    gm_board board;
    circuit adapter, rtl;
    uint8_t *inner[GM_PIN_OUT_USER];
    function native;
    size_t places[GM_PIN_COUNT], in_bytes, data_bytes, out_bytes;
    uint8_t last_in_mask; // a model's row may end inside a byte
    char why[256];        // it stopped, or ""

    gm_link_ops ops;
    const gm_link_ops *link_ops;
} own_kernel;

// ---- RTL ----------------------------------------------------------------------------------------

static gm_status start_circuit(circuit *made, const size_t *places, size_t pin_count) {
    made->instance = made->table->create();
    if (!made->instance)
        return GM_OUT_OF_MEMORY();
    for (size_t pin = 0; pin < pin_count; pin++)
        made->pins[pin] = made->table->port(made->instance, places[pin]);
    return GM_OK;
}

static gm_status start_rtl(own_kernel *own) {
    if (own->rtl.instance)
        own->rtl.table->destroy(own->rtl.instance);
    bool has_user = own->out_bytes > own->data_bytes;
    return start_circuit(&own->rtl, own->places, GM_PIN_OUT_USER + has_user);
}

static void settle_rtl(own_kernel *own, bool clock) {
    *own->rtl.pins[GM_PIN_CLOCK] = clock;
    const char *why = own->rtl.table->settle(own->rtl.instance);
    // Before its reset, its registers hold anything.
    if (why && !*own->inner[GM_PIN_RESET])
        snprintf(own->why, sizeof own->why, "%s", why);
}

static void cycle_rtl(own_kernel *own) {
    uint8_t **pins = own->rtl.pins, **inner = own->inner;
    bool resets = *inner[GM_PIN_RESET];
    *pins[GM_PIN_RESET] = resets;
    *pins[GM_PIN_IN_VALID] = *inner[GM_PIN_IN_VALID] && !resets;
    *pins[GM_PIN_OUT_READY] = *inner[GM_PIN_OUT_READY] && !resets;
    memcpy(pins[GM_PIN_IN_DATA], inner[GM_PIN_IN_DATA], own->in_bytes);
    pins[GM_PIN_IN_DATA][own->in_bytes - 1] &= own->last_in_mask;
    settle_rtl(own, false);
    *inner[GM_PIN_IN_READY] = *pins[GM_PIN_IN_READY] & 1;
    *inner[GM_PIN_OUT_VALID] = *pins[GM_PIN_OUT_VALID] & 1;
    memcpy(inner[GM_PIN_OUT_DATA], pins[GM_PIN_OUT_DATA], own->data_bytes);
    if (own->out_bytes > own->data_bytes)
        inner[GM_PIN_OUT_DATA][own->data_bytes] = *pins[GM_PIN_OUT_USER] & 1;
    if (!*own->why)
        settle_rtl(own, true);
}

// ---- C ------------------------------------------------------------------------------------------

static gm_status load_function(function *native) {
    if (native->module)
        dlclose(native->module);
    native->has_run = false;
    native->module = dlopen(native->path, RTLD_NOW | RTLD_NOLOAD);
    if (native->module)
        return GM_FAIL(GM_ERROR_INPUT, "the kernel cannot be reset, since it stays loaded; give it "
                                       "no thread_local objects");
    native->module = dlopen(native->path, RTLD_NOW | RTLD_LOCAL);
    native->table = native->module ? dlsym(native->module, GM_OWN_KERNEL_SYMBOL) : NULL;
    return native->table ? GM_OK : GM_FAIL(GM_ERROR_IO, "cannot load the kernel: %s", dlerror());
}

static gm_status start_function(own_kernel *own, const gm_stream_source *source) {
    function *native = &own->native;
    native->input = source->pins[GM_PIN_IN_DATA];
    native->records[native->input] = gm_alloc(own->in_bytes, 1);
    native->records[!native->input] = gm_alloc(own->out_bytes, 1);
    if (!native->records[0] || !native->records[1])
        return GM_OUT_OF_MEMORY();
    Dl_info built = {.dli_fname = ""};
    gm_bytes module;
    dladdr(source->native, &built);
    GM_TRY(gm_file_read(built.dli_fname, GM_MOST_SOURCE_BYTES, &module));
    native->file = memfd_create("kernel", MFD_CLOEXEC);
    bool is_copied = write(native->file, module.data, module.size) == (ssize_t)module.size;
    gm_status status = is_copied ? GM_OK : gm_file_refused(built.dli_fname, "copy");
    free(module.data);
    snprintf(native->path, sizeof native->path, "/proc/self/fd/%d", native->file);
    return status == GM_OK ? load_function(native) : status;
}

// Says whether the stage holds a record after this cycle.
static bool call_function(own_kernel *own) {
    function *native = &own->native;
    uint8_t **inner = own->inner;
    if (*inner[GM_PIN_RESET])
        return false;
    if (!*inner[GM_PIN_IN_VALID] || !*inner[GM_PIN_IN_READY])
        return *inner[GM_PIN_OUT_VALID] && !*inner[GM_PIN_OUT_READY];
    memcpy(native->records[native->input], inner[GM_PIN_IN_DATA], own->in_bytes);
    memset(native->records[!native->input], 0, own->out_bytes);
    native->has_run = true;
    native->table->call(native->records);
    return true;
}

// ---- Together -----------------------------------------------------------------------------------

static void restart(own_kernel *own) {
    gm_status status = own->rtl.table ? start_rtl(own) : load_function(&own->native);
    snprintf(own->why, sizeof own->why, "%s", status == GM_OK ? "" : gm_last_error());
}

static void tick(void *instance, gm_stream_pins *shell) {
    own_kernel *own = instance;
    circuit *adapter = &own->adapter;
    uint8_t **pins = adapter->pins, **inner = own->inner;
    *pins[GM_PIN_RESET] = shell->reset;
    *pins[GM_PIN_IN_VALID] = shell->in_valid;
    *pins[GM_PIN_OUT_READY] = shell->out_ready;
    memcpy(pins[GM_PIN_IN_DATA], shell->in_data, own->table.stream_bytes);
    if (shell->reset && (*own->why || own->native.has_run))
        restart(own);

    bool has_record = false, runs_function = !*own->why && !own->rtl.table;
    if (runs_function) {
        *inner[GM_PIN_IN_READY] = !*inner[GM_PIN_OUT_VALID] || *inner[GM_PIN_OUT_READY];
        has_record = call_function(own);
    } else if (*own->why) {
        *inner[GM_PIN_IN_READY] = *inner[GM_PIN_OUT_VALID] = false;
    } else {
        cycle_rtl(own);
    }
    gm_sim_waves_add(own, &(gm_sim_ports){inner[GM_PIN_RESET], inner[GM_PIN_IN_VALID],
                                          inner[GM_PIN_IN_READY], inner[GM_PIN_IN_DATA],
                                          inner[GM_PIN_OUT_VALID], inner[GM_PIN_OUT_READY],
                                          inner[GM_PIN_OUT_DATA], own->in_bytes, own->out_bytes});
    for (uint8_t clock = 0; clock < 2; clock++) {
        *pins[GM_PIN_CLOCK] = clock;
        adapter->table->settle(adapter->instance);
    }
    if (runs_function) {
        *inner[GM_PIN_OUT_VALID] = has_record;
        memcpy(inner[GM_PIN_OUT_DATA], own->native.records[!own->native.input], own->out_bytes);
    }
    shell->in_ready = *pins[GM_PIN_IN_READY];
    shell->out_valid = *pins[GM_PIN_OUT_VALID];
    shell->out_last = false;
    memcpy(shell->out_data, pins[GM_PIN_OUT_DATA], own->table.stream_bytes);
}

static gm_status add_adapter(gm_folder *folder, const void *variables) {
    return gm_rtl_add(folder, (const char *const[]){"gm_adapter"}, 1, variables);
}

static gm_status wire_adapter(own_kernel *own, const gm_kernel_source *code, bool announces) {
    const void *table = NULL;
    GM_TRY(gm_kernel_build(code, &table));
    circuit *adapter = &own->adapter;
    adapter->table = table;
    size_t places[GM_PIN_OUT_USER];
    for (size_t pin = 0; pin < GM_PIN_OUT_USER; pin++)
        places[pin] = gm_kernel_port_find(code, gm_kernel_pin_names[pin]);
    GM_TRY(start_circuit(adapter, places, GM_PIN_OUT_USER));
    for (size_t pin = 0; pin < GM_PIN_OUT_USER; pin++)
        own->inner[pin] =
            adapter->table->port(adapter->instance, gm_kernel_port_find(code, INNER_NAMES[pin]));
    *(uint8_t *)adapter->table->port(adapter->instance, gm_kernel_port_find(code, "announces_i")) =
        announces;
    *own->inner[GM_PIN_OUT_VALID] = *own->inner[GM_PIN_IN_VALID] = false;
    return GM_OK;
}

static gm_status start_adapter(own_kernel *own, const gm_stream_source *source, bool announces) {
    gm_variables variables = {0};
    gm_variable_set_number(&variables, "STREAM_BITS", 8 * (size_t)own->table.stream_bytes);
    gm_variable_set_number(&variables, "IN_BITS", 8 * own->in_bytes);
    gm_variable_set_number(&variables, "OUT_BITS", 8 * own->out_bytes);
    char folder[PATH_MAX];
    GM_TRY(gm_path_join(folder, source->code->scratch, "adapter"));
    GM_TRY(gm_folder_write(folder, add_adapter, &variables));
    gm_kernel_source *code = NULL;
    gm_status status = gm_kernel_source_read(folder, &code);
    status = status == GM_OK ? wire_adapter(own, code, announces) : status;
    gm_kernel_source_free(code);
    return status;
}

static gm_status start_kernel(own_kernel *own, const gm_stream_source *source) {
    own->in_bytes = source->in_bytes;
    own->out_bytes = source->out_bytes;
    if (source->native)
        return start_function(own, source);
    const void *table = NULL;
    GM_TRY(gm_kernel_build(source->code, &table));
    own->rtl.table = table;
    own->data_bytes = own->out_bytes - !!gm_stream_port(source, GM_PIN_OUT_USER);
    own->last_in_mask = 0xff >> (8 * own->in_bytes - gm_stream_port(source, GM_PIN_IN_DATA)->bits);
    memcpy(own->places, source->pins, sizeof own->places);
    return start_rtl(own);
}

static void keep_instance(void *instance) {
    (void)instance;
}

gm_status gm_sim_kernel_create(const char *path, bool announces, const gm_board **board) {
    own_kernel *own = malloc(sizeof *own);
    if (!own)
        return GM_OUT_OF_MEMORY();
    *own = (own_kernel){{(*board)->engine->stream_bits / 8, NULL, tick, keep_instance, own},
                        **board,
                        .native.file = -1};
    own->board.own_kernel = &own->table;
    gm_stream_source source;
    gm_status status = gm_stream_source_read(path, &source);
    status = status == GM_OK ? start_kernel(own, &source) : status;
    status = status == GM_OK ? start_adapter(own, &source, announces) : status;
    gm_stream_source_free(&source);
    if (status == GM_OK)
        *board = &own->board;
    else
        gm_sim_kernel_free(&own->board);
    return status;
}

void gm_sim_kernel_free(const gm_board *board) {
    own_kernel *own = board->own_kernel->instance;
    if (own->adapter.instance)
        own->adapter.table->destroy(own->adapter.instance);
    if (own->rtl.instance)
        own->rtl.table->destroy(own->rtl.instance);
    if (own->native.module)
        dlclose(own->native.module);
    if (own->native.file >= 0)
        close(own->native.file);
    free(own->native.records[0]);
    free(own->native.records[1]);
    free(own);
}

// ---- In a link ----------------------------------------------------------------------------------

static own_kernel *kernel_of(const gm_link *link) {
    return (own_kernel *)((const char *)link->ops - offsetof(own_kernel, ops));
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    const own_kernel *own = kernel_of(link);
    gm_status status = own->link_ops->finish(link, transfer, timeout);
    return *own->why ? GM_FAIL(GM_ERROR_DEVICE, "the kernel stopped: %s", own->why) : status;
}

static void close_link(gm_link *link) {
    own_kernel *own = kernel_of(link);
    own->link_ops->close(link);
    gm_sim_kernel_free(&own->board);
}

void gm_sim_kernel_give(const gm_board *board, gm_link *link) {
    own_kernel *own = board->own_kernel->instance;
    own->link_ops = link->ops;
    own->ops = *link->ops;
    own->ops.finish = finish;
    own->ops.close = close_link;
    link->ops = &own->ops;
    link->is_modelled = !own->rtl.table;
}
