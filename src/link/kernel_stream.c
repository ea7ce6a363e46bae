// SPDX-License-Identifier: Apache-2.0
#include "link/kernel_stream.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "board/design.h"
#include "board/vhdl.h"
#include "link/kernel_tools.h"
#include "rtl/gm_frame_pkg.h"

#include <unistd.h>

#define VHDL_FILES "!(tb|tb_*|*_tb|test|test_*|*_test|testbench|*_bench).@(vhd|vhdl)"

const char *const gm_kernel_pin_names[GM_PIN_COUNT] = {
    "clk",           "rst",          "s_axis_tdata",  "s_axis_tvalid", "m_axis_tready",
    "s_axis_tready", "m_axis_tdata", "m_axis_tvalid", "m_axis_tuser"};

// ---- Files --------------------------------------------------------------------------------------

static bool is_model_folder(const char *path) {
    char manifest[PATH_MAX];
    return gm_path_join(manifest, path, "model.json") == GM_OK && access(manifest, F_OK) == 0;
}

static gm_status name_one_file(const char *path, gm_stream_source *source) {
    const char *slash = strrchr(path, '/');
    snprintf(source->folder, PATH_MAX, "%.*s", slash ? (int)GM_MAX(slash - path, 1) : 1,
             slash ? path : ".");
    gm_names *files = &source->originals;
    files->all = malloc(sizeof *files->all);
    if (!files->all || !(*files->all = strdup(slash ? slash + 1 : path)))
        return GM_OUT_OF_MEMORY();
    files->count = 1;
    return GM_OK;
}

// Leaves no originals where there is no VHDL.
static gm_status find_vhdl(const char *path, gm_stream_source *source) {
    if (gm_is_vhdl(path))
        return name_one_file(path, source);
    if (gm_path_join(source->folder, path, ".") != GM_OK || access(source->folder, F_OK) != 0)
        return GM_OK;
    GM_TRY(gm_path_join(source->folder, path, "rtl"));
    GM_TRY(gm_folder_list(source->folder, VHDL_FILES, &source->originals));
    if (source->originals.count)
        return GM_OK;
    gm_names_free(&source->originals);
    snprintf(source->folder, PATH_MAX, "%s", path);
    return gm_folder_list(source->folder, VHDL_FILES, &source->originals);
}

bool gm_stream_source_is_special(const char *path) {
    gm_stream_source source = {0};
    bool has_vhdl = *path && find_vhdl(path, &source) == GM_OK && source.originals.count;
    gm_stream_source_free(&source);
    return has_vhdl || (*path && is_model_folder(path));
}

typedef struct copying {
    const gm_stream_source *source;
    const char *new_name; // of the one file, or NULL
} copying;

// A model's VHDL uses a vendor's cells under synthesis, and plain sums where its pragmas are
// unseen.
static gm_status add_copies(gm_folder *folder, const void *context) {
    const copying *job = context;
    const gm_stream_source *source = job->source;
    for (size_t index = 0; index < source->originals.count; index++) {
        const char *name = source->originals.all[index];
        char path[PATH_MAX], *text = NULL;
        GM_TRY(gm_path_join(path, source->folder, name));
        GM_TRY(gm_file_read_text(path, GM_MOST_SOURCE_BYTES, &text));
        for (char *at = text; source->is_model && (at = strstr(at, "pragma translate_"));)
            memset(at, ' ', strlen("pragma"));
        size_t mark = gm_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
        gm_status status = gm_folder_add_bytes(folder, job->new_name ? job->new_name : name,
                                               text + mark, strlen(text + mark));
        free(text);
        GM_TRY(status);
    }
    return GM_OK;
}

// Reads the file `name` of the scratch folder, but leaves the user's folder in later messages.
static gm_status read_copy(gm_stream_source *source, const char *name) {
    char path[PATH_MAX];
    GM_TRY(gm_path_join(path, source->scratch, name));
    GM_TRY(gm_kernel_source_read(path, &source->code));
    memcpy(source->code->folder, source->folder, PATH_MAX);
    return GM_OK;
}

static gm_status copy_originals(gm_stream_source *source, const char *new_name) {
    GM_TRY(gm_scratch_create(source->scratch));
    return gm_folder_write(source->scratch, add_copies, &(copying){source, new_name});
}

static gm_status read_vhdl(gm_stream_source *source) {
    source->is_vhdl = true;
    GM_TRY(copy_originals(source, NULL));
    gm_status status =
        gm_vhdl_translate(source->scratch, "", &source->originals, GM_TRANSLATED_FILE);
    if (status != GM_OK) {
        gm_prefix_error("%s", source->folder);
        return status;
    }
    return read_copy(source, GM_TRANSLATED_FILE);
}

static gm_status read_model(const char *folder, gm_stream_source *source) {
    gm_design design;
    GM_TRY(gm_design_read(folder, NULL, &design));
    source->is_model = true;
    source->originals = design.sources;
    snprintf(source->folder, PATH_MAX, "%s", folder);
    if (design.language == GM_DESIGN_VHDL)
        return read_vhdl(source);
    // In C the kernel is the function for one row, and a file's name picks the function.
    char name[GM_MODULE_BYTES + 8];
    snprintf(name, sizeof name, design.language == GM_DESIGN_C ? "%s_row.c" : "%s.v",
             design.kernel);
    GM_TRY(copy_originals(source, name));
    return read_copy(source, name);
}

// ---- Ports --------------------------------------------------------------------------------------

static void check_pin(const gm_stream_source *source, gm_kernel_pin pin, char *faults,
                      size_t size) {
    const gm_kernel_port *port = gm_stream_port(source, pin);
    bool is_input = pin < GM_PIN_IN_READY;
    bool is_data = pin == GM_PIN_IN_DATA || pin == GM_PIN_OUT_DATA;
    const char *name = gm_kernel_pin_names[pin];
    if (!port && pin != GM_PIN_OUT_USER)
        gm_append(faults, size, "; the %s %s is missing", is_input ? "input" : "output", name);
    else if (port && port->is_input != is_input)
        gm_append(faults, size, "; %s must be an %s", name, is_input ? "input" : "output");
    else if (port && is_data && port->bits % 8 && !source->is_model)
        gm_append(faults, size, "; %s has %u bits, and must have whole bytes", name, port->bits);
    else if (port && !is_data && port->bits != 1)
        gm_append(faults, size, "; %s has %u bits, and must have 1", name, port->bits);
}

static gm_status check_ports(gm_stream_source *source) {
    const gm_kernel_source *code = source->code;
    char faults[GM_MESSAGE_BYTES] = "", extras[256] = "";
    for (gm_kernel_pin pin = 0; pin < GM_PIN_COUNT; pin++) {
        source->pins[pin] = gm_kernel_port_find(code, gm_kernel_pin_names[pin]);
        check_pin(source, pin, faults, sizeof faults);
    }
    for (size_t index = 0; index < code->port_count; index++) {
        gm_kernel_pin pin = 0;
        while (pin < GM_PIN_COUNT && source->pins[pin] != index)
            pin++;
        if (pin == GM_PIN_COUNT)
            gm_append(extras, sizeof extras, ", %s", code->ports[index].name);
    }
    if (*extras)
        gm_append(faults, sizeof faults, "; a shell has nothing for %s", extras + 2);
    if (*faults)
        return GM_FAIL(
            GM_ERROR_INPUT,
            "%s: %s has the wrong ports for a stream kernel: %s. It needs just clk, rst, "
            "s_axis_tdata/tvalid/tready and m_axis_tdata/tvalid/tready",
            source->folder, code->name, faults + 2);
    source->in_bytes = gm_divide_up(gm_stream_port(source, GM_PIN_IN_DATA)->bits, 8);
    source->out_bytes = gm_divide_up(gm_stream_port(source, GM_PIN_OUT_DATA)->bits, 8) +
                        !!gm_stream_port(source, GM_PIN_OUT_USER);
    return GM_OK;
}

// The input is the first parameter, unless only the second is const.
static gm_status check_parameters(gm_stream_source *source) {
    const gm_kernel_source *code = source->code;
    if (code->is_buffer_kernel)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: %s is no stream kernel, which takes just two pointers, to the record "
                       "that it reads and the one that it writes, and has no m_axi port",
                       source->folder, code->name);
    size_t in = !strstr(code->ports[0].type, "const") && strstr(code->ports[1].type, "const");
    source->pins[GM_PIN_IN_DATA] = in;
    source->pins[GM_PIN_OUT_DATA] = !in;
    for (const gm_kernel_port *port = code->ports; port < code->ports + 2; port++) {
        const char *dimensions = port->dimensions, *word = strrchr(port->type, ' ');
        if (!strcmp(word ? word + 1 : port->type, "void") ||
            (*dimensions && dimensions[1 + strspn(dimensions + 1, " ")] == ']'))
            return GM_FAIL(GM_ERROR_INPUT,
                           "%s: parameter %s of %s does not say how large a record is; make it a "
                           "pointer to a struct or a number, or an array with its size",
                           source->folder, port->name, code->name);
    }
    const void *table = NULL;
    GM_TRY(gm_kernel_build(code, &table));
    source->native = table;
    source->in_bytes = source->native->parameters[in].bytes;
    source->out_bytes = source->native->parameters[!in].bytes;
    return GM_OK;
}

static gm_status read_code(const char *path, gm_stream_source *source) {
    if (*path && is_model_folder(path))
        return read_model(path, source);
    if (*path)
        GM_TRY(find_vhdl(path, source));
    if (source->originals.count)
        return read_vhdl(source);
    GM_TRY(gm_kernel_source_read(path, &source->code));
    memcpy(source->folder, source->code->folder, PATH_MAX);
    return GM_OK;
}

gm_status gm_stream_source_read(const char *path, gm_stream_source *source) {
    *source = (gm_stream_source){0};
    GM_TRY(read_code(path, source));
    GM_TRY(source->code->is_rtl ? check_ports(source) : check_parameters(source));
    if (!source->in_bytes || !source->out_bytes ||
        GM_MAX(source->in_bytes, source->out_bytes) > GM_FRAME_MOST_RECORD_BYTES)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: %s takes records of %zu bytes and gives records of %zu; each must have "
                       "from 1 to %d",
                       source->folder, source->code->name, source->in_bytes, source->out_bytes,
                       GM_FRAME_MOST_RECORD_BYTES);
    return GM_OK;
}

void gm_stream_source_free(gm_stream_source *source) {
    gm_kernel_source_free(source->code);
    gm_names_free(&source->originals);
    if (*source->scratch)
        gm_folder_remove(source->scratch);
}
