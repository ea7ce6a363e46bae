// SPDX-License-Identifier: Apache-2.0
// Finds a kernel's files, and has Verilator say what its ports are.
#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "link/kernel_tools.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#define RTL_FILES "*.@(v|sv)"
#define C_FILES "*.@(c|cc|cpp)"
#define NOT_OF_THE_KERNEL "@(host|host_*|tb|tb_*|*_tb|test|test_*|*_test|testbench|*_bench).*"

const gm_tool gm_verilator = {"VERILATOR", {"verilator"}, "install Verilator"};

const gm_tool *gm_kernel_compiler(const gm_kernel_source *source) {
    // Not $CC and $CXX, which often hold several words.
    static const gm_tool c = {"GATEMILL_CC", {"cc", "gcc"}, "install a C compiler"};
    static const gm_tool cpp = {"GATEMILL_CXX", {"c++", "g++"}, "install a C++ compiler"};
    return source->is_rtl || source->is_cpp ? &cpp : &c;
}

static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

gm_status gm_kernel_read_scratch(const gm_kernel_source *source, const char *name, char **text) {
    char path[PATH_MAX];
    GM_TRY(gm_path_join(path, source->scratch, name));
    return gm_file_read_text(path, GM_MOST_SOURCE_BYTES, text);
}

// Not gm_file_write, which a caller may have told to hold its files back.
gm_status gm_kernel_write_scratch(const gm_kernel_source *source, const char *name,
                                  gm_file_writer *writer, const void *context) {
    char path[PATH_MAX];
    GM_TRY(gm_path_join(path, source->scratch, name));
    FILE *stream = fopen(path, "we");
    if (!stream)
        return gm_file_refused(path, "write");
    gm_status status = writer(stream, context);
    bool is_short = ferror(stream);
    return fclose(stream) != 0 || is_short ? gm_file_refused(path, "write") : status;
}

gm_status gm_kernel_run(const gm_kernel_source *source, const gm_tool *tool, const char *output,
                        const char *const *arguments) {
    gm_status status = gm_tool_run(tool, source->scratch, output, arguments);
    if (status != GM_ERROR_INPUT)
        return status;
    char *log = NULL;
    GM_TRY(gm_kernel_read_scratch(source, "errors.log", &log));
    const char *line = strstr(log, tool == &gm_verilator ? "%Error" : "undefined reference");
    line = line ? line : strstr(log, "error:");
    if (line) {
        while (line > log && line[-1] != '\n')
            line--;
        const char *end = strchrnul(line, '\n'), *link = memmem(line, end - line, "src/", 4);
        if (gm_starts_with(line, "%Error-MULTITOP"))
            gm_set_error("%s has several top modules; name the file of the kernel's, which must "
                         "be named after it",
                         source->folder);
        else if (link)
            gm_set_error("%s%.*s", source->folder, (int)(end - link - 3), link + 3);
        else
            gm_set_error("%s: %.*s", source->folder, (int)(end - line), line);
    }
    free(log);
    return status;
}

// ---- Files --------------------------------------------------------------------------------------

// Packages come first.
static gm_status list_sources(gm_kernel_source *source, const char *pattern) {
    gm_names *files = &source->files;
    gm_names_free(files);
    GM_TRY(gm_folder_list(source->folder, pattern, files));
    size_t kept = 0, packages = 0;
    for (size_t index = 0; index < files->count; index++) {
        char *name = files->all[index];
        if (matches(NOT_OF_THE_KERNEL, name)) {
            free(name);
            continue;
        }
        size_t place = strstr(name, "pkg") ? packages++ : kept;
        memmove(files->all + place + 1, files->all + place, (kept++ - place) * sizeof name);
        files->all[place] = name;
    }
    files->count = kept;
    return GM_OK;
}

static gm_status find_in_folder(const char *path, gm_kernel_source *source) {
    static const char *const places[][2] = {
        {"rtl", RTL_FILES}, {"hls", C_FILES}, {NULL, RTL_FILES}, {NULL, C_FILES}};
    for (size_t index = 0; index < GM_COUNT_OF(places); index++) {
        const char *inner = places[index][0];
        GM_TRY(gm_path_join(source->folder, inner ? path : "", inner ? inner : path));
        GM_TRY(list_sources(source, places[index][1]));
        if (source->files.count)
            return GM_OK;
    }
    return GM_FAIL(GM_ERROR_INPUT,
                   "%s has no .v, .sv, .c or .cpp file of a kernel, nor has its rtl/ or hls/; "
                   "`gatemill new` writes one",
                   path);
}

static gm_status take_file(const char *path, gm_kernel_source *source) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!matches(RTL_FILES, name) && !matches(C_FILES, name))
        return GM_FAIL(GM_ERROR_INPUT, "%s: a kernel is a .v, .sv, .c or .cpp file, or a folder",
                       path);
    snprintf(source->folder, PATH_MAX, "%.*s", slash ? (int)GM_MAX(slash - path, 1) : 1,
             slash ? path : ".");
    gm_names *files = &source->files;
    files->all = malloc(sizeof *files->all);
    if (!files->all || !(*files->all = strdup(name)))
        return GM_OUT_OF_MEMORY();
    files->count = 1;
    return GM_OK;
}

static gm_status link_sources(gm_kernel_source *source) {
    char scratch[PATH_MAX], target[PATH_MAX], link[PATH_MAX];
    for (size_t index = 0; index < source->files.count; index++)
        if (strpbrk(source->files.all[index], "\"\\$\n"))
            return GM_FAIL(GM_ERROR_INPUT,
                           "%s: a compiler cannot take a file's name that has \", \\, $ or a line "
                           "break; rename it",
                           source->folder);
    if (!realpath(source->folder, target))
        return gm_file_refused(source->folder, "read");
    GM_TRY(gm_scratch_create(scratch));
    if (!realpath(scratch, source->scratch))
        return gm_file_refused(scratch, "write");
    GM_TRY(gm_path_join(link, source->scratch, "src"));
    return symlink(target, link) == 0 ? GM_OK : gm_file_refused(link, "write");
}

// ---- RTL ----------------------------------------------------------------------------------------

static gm_status write_options(FILE *stream, const void *context) {
    const gm_kernel_source *source = context;
    fputs("-Wno-fatal -Wno-lint -Wno-style -Werror-MULTITOP --no-timing --assert -O3\n"
          "--x-assign fast --x-initial unique --prefix Vkernel --Mdir . -y src +libext+.v+.sv\n",
          stream);
    for (size_t index = 0; index < source->files.count; index++)
        fprintf(stream, "\"src/%s\"\n", source->files.all[index]);
    return GM_OK;
}

// Verilator's class declares each port as VL_IN8(&name,7,0) or the like.
static gm_status read_ports(gm_kernel_source *source, const char *header) {
    for (const char *line = header; (line = strstr(line + 1, "\n    VL_"));) {
        char kind[16], name[GM_PORT_TEXT_BYTES];
        int length = 0;
        if (sscanf(line, " VL_%15[A-Z0-9](&%127[^,],%n", kind, name, &length) != 2 || !length)
            continue;
        if (source->port_count == GM_MAX_KERNEL_PORTS)
            return GM_FAIL(GM_ERROR_INPUT, "%s has more than %d ports", source->name,
                           GM_MAX_KERNEL_PORTS);
        char *comma = NULL;
        long high = strtol(line + length, &comma, 10), low = strtol(comma + 1, NULL, 10);
        gm_kernel_port *port = &source->ports[source->port_count++];
        memcpy(port->name, name, sizeof name);
        port->is_input = gm_starts_with(kind, "IN");
        port->bits = (unsigned)labs(high - low) + 1;
    }
    return GM_OK;
}

static gm_status read_module(gm_kernel_source *source) {
    char *text = NULL;
    GM_TRY(gm_kernel_write_scratch(source, "options", write_options, source));
    GM_TRY(gm_kernel_run(source, &gm_verilator, "output",
                         (const char *const[]){"--xml-only", "-f", "options", NULL}));
    GM_TRY(gm_kernel_read_scratch(source, "Vkernel.xml", &text));
    const char *cell = strstr(text, "<cell "), *name = cell ? strstr(cell, " name=\"") : NULL;
    if (name)
        sscanf(name, " name=\"%127[^\"]", source->name);
    free(text);
    GM_TRY(gm_kernel_run(source, &gm_verilator, "output",
                         (const char *const[]){"--cc", "-f", "options", NULL}));
    GM_TRY(gm_kernel_read_scratch(source, "Vkernel.h", &text));
    gm_status status = read_ports(source, text);
    free(text);
    for (size_t index = 0; index < source->port_count; index++)
        source->is_buffer_kernel |= !strncasecmp(source->ports[index].name, "s_axi_control_", 14);
    return status;
}

gm_status gm_kernel_source_read(const char *path, gm_kernel_source **source) {
    gm_kernel_source *made = *source = calloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    struct stat file;
    if (!*path)
        return GM_FAIL(GM_ERROR_USAGE, "name the kernel's file or folder, as in kernel=rtl/top.v");
    if (stat(path, &file) != 0)
        return gm_file_refused(path, "read");
    GM_TRY(S_ISDIR(file.st_mode) ? find_in_folder(path, made) : take_file(path, made));
    made->is_rtl = matches(RTL_FILES, *made->files.all);
    for (size_t index = 0; !made->is_rtl && index < made->files.count; index++)
        made->is_cpp |= !matches("*.c", made->files.all[index]);
    GM_TRY(link_sources(made));
    return made->is_rtl ? read_module(made) : gm_kernel_read_function(made);
}

void gm_kernel_source_free(gm_kernel_source *source) {
    if (!source)
        return;
    if (*source->scratch)
        gm_folder_remove(source->scratch);
    gm_names_free(&source->files);
    free(source);
}

size_t gm_kernel_port_find(const gm_kernel_source *source, const char *name) {
    size_t index = 0;
    while (index < source->port_count && strcasecmp(source->ports[index].name, name) != 0)
        index++;
    return index;
}
