// SPDX-License-Identifier: Apache-2.0
#include "board/project_kernel.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "board/design.h"
#include "link/kernel_stream.h"
#include "link/kernel_tools.h"

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    MOST_FILES = 1024
};

typedef struct plan {
    gm_stream_source source;
    gm_folder *folder;
    gm_variables variables;
    size_t file_count;
    const char *files[MOST_FILES];
    char instance[4096];
} plan;

static bool is_ours(const char *name) {
    return !strncasecmp(name, "gm_", 3) || !strncasecmp(name, "gatemill", 8);
}

// ---- Files --------------------------------------------------------------------------------------

// Names go into Make, Tcl and Yosys's scripts.
static gm_status add_file(plan *job, const char *name) {
    for (size_t index = 0; index < job->file_count; index++)
        if (!strcmp(name, job->files[index]))
            return GM_OK;
    char from[PATH_MAX], to[PATH_MAX];
    GM_TRY(gm_path_join(from, job->source.folder, name));
    if (name[strspn(name, PLAIN_LETTERS "./-")] || strchr(".-", *name) || strstr(name, "..") ||
        is_ours(name))
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: a project needs it inside the kernel's folder, named with only "
                       "letters, digits, _, . and -, and not as gm_* or gatemill*",
                       from);
    if (job->file_count == MOST_FILES)
        return GM_FAIL(GM_ERROR_INPUT, "%s has over %d files", job->source.folder, MOST_FILES);
    job->files[job->file_count++] = name;
    GM_TRY(gm_path_join(to, job->source.native ? "hls" : "rtl", name));
    return gm_folder_add_copy(job->folder, to, from);
}

static gm_status add_named(plan *job, const gm_names *names) {
    for (size_t index = 0; index < names->count; index++)
        GM_TRY(add_file(job, names->all[index]));
    return GM_OK;
}

// Verilator's XML and the preprocessor's output both name each file that was read as "src/NAME".
static gm_status add_mentioned(plan *job, char *text) {
    const char *mark = job->source.native ? "# 1 \"src/" : " filename=\"src/";
    for (char *rest = text; rest && (rest = strstr(rest, mark));) {
        rest += strlen(mark);
        const char *name = strsep(&rest, "\"");
        GM_TRY(add_file(job, gm_starts_with(name, "./") ? name + 2 : name));
    }
    return GM_OK;
}

static gm_status add_sources(plan *job, bool reads_vhdl) {
    const gm_stream_source *source = &job->source;
    if (source->is_vhdl && !reads_vhdl) {
        char path[PATH_MAX];
        GM_TRY(gm_path_join(path, source->scratch, GM_TRANSLATED_FILE));
        return gm_folder_add_copy(job->folder, "rtl/" GM_TRANSLATED_FILE, path);
    }
    if (source->is_model)
        return add_named(job, &source->originals);
    char *text = NULL;
    gm_names data;
    GM_TRY(gm_folder_list(source->folder, "*.@(hex|mem)", &data));
    gm_status status = add_named(job, &data);
    if (status == GM_OK && source->is_vhdl)
        status = add_named(job, &source->originals);
    else if (status == GM_OK)
        status = gm_kernel_read_scratch(source->code, source->native ? "kernel.i" : "Vkernel.xml",
                                        &text);
    status = status == GM_OK ? add_mentioned(job, text) : status;
    free(text);
    gm_names_free(&data);
    return status;
}

// ---- Wiring -------------------------------------------------------------------------------------

static void write_instance(plan *job) {
    static const char *const hls_names[GM_PIN_OUT_USER] = {
        "ap_clk",        "ap_rst_n",      "s_axis_TDATA", "s_axis_TVALID",
        "m_axis_TREADY", "s_axis_TREADY", "m_axis_TDATA", "m_axis_TVALID"};
    const gm_stream_source *source = &job->source;
    bool is_hls = source->native;
    size_t out_bits = 8 * source->out_bytes, in_bits = 8 * source->in_bytes, user_bit = out_bits;
    if (!is_hls) {
        in_bits = gm_stream_port(source, GM_PIN_IN_DATA)->bits;
        out_bits = gm_stream_port(source, GM_PIN_OUT_DATA)->bits;
        user_bit = gm_round_up(out_bits, 8);
    }
    char in[32], out[32], user[32], *text = job->instance;
    snprintf(in, sizeof in, "in_data[%zu:0]", in_bits - 1);
    snprintf(out, sizeof out, "out_data[%zu:0]", out_bits - 1);
    snprintf(user, sizeof user, "out_data[%zu]", user_bit);
    const char *wires[GM_PIN_COUNT] = {
        "clk", is_hls ? "!rst" : "rst", in, "in_valid", "out_ready", "in_ready", out, "out_valid",
        user};
    bool has_user = user_bit < 8 * source->out_bytes;
    if (out_bits < user_bit)
        gm_append(text, sizeof job->instance, "  assign out_data[%zu:%zu] = '0;\n", user_bit - 1,
                  out_bits);
    if (has_user)
        gm_append(text, sizeof job->instance, "  assign out_data[%zu:%zu] = '0;\n", user_bit + 7,
                  user_bit + 1);
    gm_append(text, sizeof job->instance, "  %s u_kernel (",
              is_hls ? "gm_hls_kernel" : source->code->name);
    for (gm_kernel_pin pin = 0; pin < (has_user ? GM_PIN_COUNT : GM_PIN_OUT_USER); pin++) {
        const gm_kernel_port *port = is_hls ? NULL : gm_stream_port(source, pin);
        gm_append(text, sizeof job->instance, "%s\n      .%s(%s)", pin ? "," : "",
                  port ? port->name : hls_names[pin], wires[pin]);
    }
    gm_append(text, sizeof job->instance, "\n  );");
    gm_variable_set(&job->variables, "KERNEL_INSTANCE", text);
}

static gm_status write_hls_top(FILE *stream, const void *context) {
    const plan *job = context;
    const gm_stream_source *source = &job->source;
    const gm_names *files = source->is_model ? &source->originals : &source->code->files;
    for (size_t index = 0; index < files->count; index++)
        fprintf(stream, "#include \"%s\"\n", files->all[index]);
    const gm_kernel_port *ports = source->code->ports;
    size_t in = source->pins[GM_PIN_IN_DATA];
    for (size_t index = 0; index < 2; index++)
        fprintf(stream, "\ntypedef struct {\n    %s value%s;\n} %s;\n", ports[index].type,
                ports[index].dimensions, index == in ? "gm_request" : "gm_reply");
    char call[2 * GM_PORT_TEXT_BYTES];
    snprintf(call, sizeof call, "%s(%s%s.value, %s%s.value)", source->code->name,
             *ports[0].dimensions ? "" : "&", in ? "gm_out" : "gm_in",
             *ports[1].dimensions ? "" : "&", in ? "gm_in" : "gm_out");
    gm_variables variables = job->variables;
    gm_variable_set(&variables, "KERNEL_CALL", call);
    gm_template_write(stream, "parts/hls_top.c.in", &variables);
    return GM_OK;
}

static gm_status add_kernel(plan *job, const char *path, const gm_chip *chip, const gm_flow *flow) {
    const gm_stream_source *source = &job->source;
    GM_TRY(gm_stream_source_read(path, &job->source));
    const char *name = source->code->name;
    if (is_ours(name) || name[strspn(name, PLAIN_LETTERS)])
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: name %s with only letters, digits and _, and not as gm_* or gatemill*",
                       source->folder, name);
    if (source->is_model) {
        gm_design design;
        GM_TRY(gm_design_read(path, chip->board, &design));
        gm_names_free(&design.sources);
    }
    if (source->native && !gm_starts_with(chip->family->name, "xc"))
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s is C, which Vitis HLS builds only for AMD's boards; for %s, write it in "
                       "Verilog or VHDL",
                       name, chip->board);
    gm_variable_set(&job->variables, "KERNEL_NAME", name);
    gm_variable_set_number(&job->variables, "IN_BITS", 8 * source->in_bytes);
    gm_variable_set_number(&job->variables, "OUT_BITS", 8 * source->out_bytes);
    gm_variable_set_number(&job->variables, "ANNOUNCES", !strcmp(flow->link, "xillybus"));
    write_instance(job);
    GM_TRY(gm_templates_add(job->folder, "kernel", &job->variables));
    // Only Yosys builds for the ECP5, and it reads no VHDL.
    GM_TRY(add_sources(job, strcmp(chip->family->name, "ecp5") != 0));
    if (!source->native)
        return GM_OK;
    GM_TRY(gm_templates_add(job->folder, "hls", &job->variables));
    return gm_folder_add(job->folder,
                         source->code->is_cpp ? "hls/gm_hls_kernel.cpp" : "hls/gm_hls_kernel.c",
                         write_hls_top, job);
}

gm_status gm_project_add_kernel(gm_folder *folder, const char *path, const gm_chip *chip,
                                const gm_flow *flow, const gm_variables *variables,
                                gm_project_info *info) {
    plan *job = calloc(1, sizeof *job);
    if (!job)
        return GM_OUT_OF_MEMORY();
    job->folder = folder;
    job->variables = *variables;
    gm_status status = add_kernel(job, path, chip, flow);
    info->in_bytes = job->source.in_bytes;
    info->out_bytes = job->source.out_bytes;
    gm_stream_source_free(&job->source);
    free(job);
    return status;
}
