// SPDX-License-Identifier: Apache-2.0
// Compiles a kernel with the glue of boards/glue/. A result is cached under a digest of all that
// the compiler is given, so an edit to any included file is seen.
#include "base/status.h"
#include "base/text.h"
#include "board/template.h"
#include "link/kernel_tools.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define UNUSED_SECONDS (30 * 24 * 3600) // after which the cache drops a file

#define SHARED_FLAGS "-fPIC", "-fvisibility=hidden", "-w"

typedef struct digest {
    uint64_t fnv;
    uLong crc;
} digest;

typedef struct build {
    const gm_kernel_source *source;
    char cache[PATH_MAX];
    digest inputs; // so far
    gm_names generated;
    char *texts[3];
    gm_variables variables;
    const char *template_name;
} build;

static void absorb(digest *into, const char *text) {
    size_t size = strlen(text) + 1;
    into->crc = crc32_z(into->crc, (const Bytef *)text, size);
    for (size_t index = 0; index < size; index++)
        into->fnv = (into->fnv ^ (uint8_t)text[index]) * 0x100000001b3;
}

static gm_status absorb_file(build *job, const char *name) {
    char *text = NULL;
    GM_TRY(gm_kernel_read_scratch(job->source, name, &text));
    absorb(&job->inputs, text);
    free(text);
    return GM_OK;
}

// ---- The cache ----------------------------------------------------------------------------------

// Code is loaded from it, so it must be this user's alone. Otherwise nothing is kept.
static void find_cache(build *job) {
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char parent[PATH_MAX] = "";
    if (base && *base == '/')
        gm_path_join(parent, base, "");
    else if (home && *home == '/')
        gm_path_join(parent, home, ".cache");
    struct stat folder;
    if (*parent && gm_path_join(job->cache, parent, "gatemill") == GM_OK) {
        mkdir(parent, 0700);
        mkdir(job->cache, 0700);
        if (stat(job->cache, &folder) == 0 && folder.st_uid == geteuid() &&
            !(folder.st_mode & (S_IWGRP | S_IWOTH)) && access(job->cache, W_OK | X_OK) == 0)
            return;
    }
    memcpy(job->cache, job->source->scratch, PATH_MAX);
}

static void drop_unused(const build *job) {
    gm_names names;
    if (gm_folder_list(job->cache, "kernel-*", &names) != GM_OK)
        return;
    for (size_t index = 0; index < names.count; index++) {
        char path[PATH_MAX];
        struct stat file;
        if (gm_path_join(path, job->cache, names.all[index]) == GM_OK && stat(path, &file) == 0 &&
            time(NULL) - file.st_mtime > UNUSED_SECONDS)
            unlink(path);
    }
    gm_names_free(&names);
}

// The last of the arguments is `path`, which gets the result's.
static gm_status compile(build *job, const char *const *arguments, char *path) {
    for (const char *const *word = arguments; *word != path; word++)
        absorb(&job->inputs, *word);
    char name[128], result[PATH_MAX];
    snprintf(name, sizeof name, "kernel-%016llx%08lx.o", (unsigned long long)job->inputs.fnv,
             job->inputs.crc);
    GM_TRY(gm_path_join(result, job->cache, name));
    if (utimensat(AT_FDCWD, result, NULL, 0) != 0) {
        drop_unused(job);
        gm_append(name, sizeof name, ".%s", strrchr(job->source->scratch, '/') + 1);
        GM_TRY(gm_path_join(path, job->cache, name));
        GM_TRY(gm_kernel_run(job->source, gm_kernel_compiler(job->source), "output", arguments));
        if (rename(path, result) != 0)
            return gm_file_refused(result, "write");
    }
    memcpy(path, result, PATH_MAX);
    return GM_OK;
}

// ---- Glue ---------------------------------------------------------------------------------------

static gm_status write_template(FILE *stream, const void *context) {
    const build *job = context;
    gm_template_write(stream, job->template_name, &job->variables);
    return GM_OK;
}

static gm_status add_glue(build *job, const char *template_name, const char *name) {
    job->template_name = template_name;
    GM_TRY(gm_kernel_write_scratch(job->source, name, write_template, job));
    return absorb_file(job, name);
}

static gm_status set_list(build *job, const char *variable, gm_file_writer *writer) {
    gm_bytes list;
    GM_TRY(gm_memory_write(writer, job, &list));
    char **text = job->texts;
    while (*text)
        text++;
    *text = (char *)list.data;
    gm_variable_set(&job->variables, variable, *text);
    return GM_OK;
}

static gm_status list_generated(FILE *stream, const void *context) {
    const build *job = context;
    for (size_t index = 0; index < job->generated.count; index++)
        if (strstr(job->generated.all[index], ".cpp"))
            fprintf(stream, "#include \"%s\"\n", job->generated.all[index]);
    return GM_OK;
}

static gm_status list_ports(FILE *stream, const void *context) {
    const build *job = context;
    for (size_t index = 0; index < job->source->port_count; index++)
        fprintf(stream, "&kernel.%s, ", job->source->ports[index].name);
    return GM_OK;
}

static gm_status list_parameters(FILE *stream, const void *context) {
    const build *job = context;
    for (size_t index = 0; index < job->source->port_count; index++) {
        const gm_kernel_port *port = &job->source->ports[index];
        const char *dimensions = port->dimensions;
        bool is_open = *dimensions && dimensions[1 + strspn(dimensions + 1, " ")] == ']';
        fprintf(stream, "{GM_TYPE_NAME(\"%s\", %s), sizeof(%s%s)}, ", port->type, port->type,
                port->type, is_open ? "" : dimensions);
    }
    return GM_OK;
}

static gm_status list_values(FILE *stream, const void *context) {
    const build *job = context;
    for (size_t index = 0; index < job->source->port_count; index++) {
        const gm_kernel_port *port = &job->source->ports[index];
        fputs(index ? ", " : "", stream);
        if (port->is_pointer)
            fprintf(stream, "GM_POINTER(gm_values[%zu])", index);
        else
            fprintf(stream, "*(%s *)gm_values[%zu]", port->type, index);
    }
    return GM_OK;
}

// ---- The two languages --------------------------------------------------------------------------

static gm_status link_verilator(build *job) {
    char *root = NULL, link[PATH_MAX];
    GM_TRY(gm_path_join(link, job->source->scratch, "verilator"));
    GM_TRY(gm_kernel_run(job->source, &gm_verilator, "root",
                         (const char *const[]){"--getenv", "VERILATOR_ROOT", NULL}));
    GM_TRY(gm_kernel_read_scratch(job->source, "root", &root));
    root[strcspn(root, "\n")] = '\0';
    unlink(link);
    gm_status status = symlink(root, link) == 0 ? GM_OK : gm_file_refused(link, "write");
    free(root);
    return status;
}

// Verilator's library takes longest, and serves every kernel.
static gm_status build_rtl(build *job, char *module) {
#define RTL_FLAGS                                                                                  \
    SHARED_FLAGS, "-std=gnu++17", "-O1", "-pthread", "-Iverilator/include",                        \
        "-Iverilator/include/vltstd"
    char runtime[PATH_MAX];
    GM_TRY(link_verilator(job));
    GM_TRY(absorb_file(job, "verilator/include/verilated_config.h"));
    GM_TRY(add_glue(job, "glue/runtime.cpp.in", "runtime.cpp"));
    GM_TRY(compile(
        job, (const char *const[]){RTL_FLAGS, "-O0", "-c", "runtime.cpp", "-o", runtime, NULL},
        runtime));

    GM_TRY(gm_folder_list(job->source->scratch, "Vkernel*.@(cpp|h)", &job->generated));
    for (size_t index = 0; index < job->generated.count; index++)
        GM_TRY(absorb_file(job, job->generated.all[index]));
    GM_TRY(set_list(job, "SOURCES", list_generated));
    GM_TRY(set_list(job, "PORTS", list_ports));
    GM_TRY(add_glue(job, "glue/instance.hpp", "instance.hpp"));
    GM_TRY(add_glue(job, "glue/rtl.cpp.in", "glue.cpp"));
    return compile(
        job, (const char *const[]){RTL_FLAGS, "-shared", "glue.cpp", runtime, "-o", module, NULL},
        module);
}

// Floating point is rounded at each step, as HLS does by default.
static gm_status build_native(build *job, char *module) {
    const char *glue = job->source->is_cpp ? "glue.cpp" : "glue.c";
    gm_variable_set(&job->variables, "NAME", job->source->name);
    GM_TRY(set_list(job, "PORTS", list_parameters));
    GM_TRY(set_list(job, "VALUES", list_values));
    GM_TRY(absorb_file(job, "kernel.i"));
    GM_TRY(add_glue(job, "glue/native.c.in", glue));
    return compile(job,
                   (const char *const[]){SHARED_FLAGS, "-O2", "-ffp-contract=off",
                                         "-fno-strict-aliasing", "-shared", "-Wl,--no-undefined",
                                         glue, "-lm", "-o", module, NULL},
                   module);
}

static gm_status build_and_load(build *job, const void **table) {
    char path[PATH_MAX];
    struct utsname system = {0};
    uname(&system); // a home folder may serve several machines
    absorb(&job->inputs, system.machine);
    absorb(&job->inputs, system.release);
    find_cache(job);
    GM_TRY(add_glue(job, "glue/own_kernel.h", "own_kernel.h"));
    GM_TRY(job->source->is_rtl ? build_rtl(job, path) : build_native(job, path));
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    *table = module ? dlsym(module, GM_OWN_KERNEL_SYMBOL) : NULL;
    if (!*table) {
        unlink(path);
        return GM_FAIL(GM_ERROR_IO, "cannot load the built kernel (%s); try again", dlerror());
    }
    dlclose(module);
    return GM_OK;
}

gm_status gm_kernel_build(const gm_kernel_source *source, const void **table) {
    build job = {source, .inputs.fnv = 0xcbf29ce484222325};
    gm_status status = build_and_load(&job, table);
    for (char **text = job.texts; *text; text++)
        free(*text);
    gm_names_free(&job.generated);
    return status;
}
