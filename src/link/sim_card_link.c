// SPDX-License-Identifier: Apache-2.0
// Does to a kernel's description what v++ would. RTL has its arguments in kernel.xml, and C in its
// function. The nk and sp lines of link.cfg give the units and their banks.
#include "base/memory.h"
#include "base/text.h"
#include "link/sim_card.h"

#include <unistd.h>

enum {
    MOST_FILE_BYTES = 1 << 20,
    HBM_BANKS = 32,
};

typedef struct plan {
    const gm_kernel_source *source;
    const gm_native_kernel *native;
    const gm_board *board;
    gm_card *card;
    char *xml, *config; // NULL where there is none
    char xml_path[PATH_MAX], config_path[PATH_MAX];
} plan;

// Beside the sources, or beside their rtl/ or hls/.
static gm_status read_beside(const gm_kernel_source *source, const char *name, char *path,
                             char **text) {
    char real[PATH_MAX], above[PATH_MAX];
    const char *last = realpath(source->folder, real) ? strrchr(real, '/') : "";
    GM_TRY(gm_path_join(path, source->folder, name));
    if (access(path, F_OK) != 0 && (!strcmp(last, "/rtl") || !strcmp(last, "/hls"))) {
        snprintf(above, sizeof above, "%.*s/", (int)(last - real), real);
        GM_TRY(gm_path_join(path, above, name));
    }
    return access(path, F_OK) == 0 ? gm_file_read_text(path, MOST_FILE_BYTES, text) : GM_OK;
}

static gm_status add_function(const plan *job, const char *instance) {
    const gm_kernel_source *source = job->source;
    gm_compute_unit *unit = NULL;
    GM_TRY(gm_card_add_unit(job->card, source->name, instance, source->port_count, &unit));
    unsigned offset = GM_SIM_FIRST_ARGUMENT_AT;
    for (size_t place = 0; place < source->port_count; place++) {
        const gm_kernel_port *port = &source->ports[place];
        const gm_native_parameter *parameter = &job->native->parameters[place];
        size_t bytes = port->is_pointer ? sizeof(uint64_t) : parameter->bytes;
        char declared[2 * GM_PORT_TEXT_BYTES], bus[2 * GM_PORT_TEXT_BYTES];
        snprintf(declared, sizeof declared, "%s%s", parameter->type, port->is_pointer ? "*" : "");
        snprintf(bus, sizeof bus, "m_axi_%s", *port->bundle ? port->bundle : "gmem");
        unit->arguments[place].is_buffer = port->is_pointer;
        unit->arguments[place].bytes = port->is_pointer ? 0 : bytes;
        unit->registers[place] = (gm_card_register){(int)place, offset, (unsigned)bytes, NULL};
        GM_TRY(gm_card_name_argument(unit, place, port->name, declared, bus));
        offset += (unsigned)gm_round_up(bytes, _Alignof(max_align_t));
    }
    return GM_OK;
}

static gm_status add_unit(const plan *job, const char *instance) {
    if (job->native)
        return add_function(job, instance);
    gm_compute_unit *unit = NULL;
    gm_status status =
        gm_card_add_described(job->card, job->xml, job->source->name, instance, &unit);
    if (status != GM_OK)
        gm_prefix_error("%s", job->xml_path);
    return status;
}

// `names` are between dots or commas, or empty.
static gm_status add_units(const plan *job, unsigned long count, const char *names) {
    for (unsigned long number = 1; number <= count; number++) {
        char instance[2 * GM_PORT_TEXT_BYTES];
        names += strspn(names, ":.,");
        size_t length = strcspn(names, ".,");
        if (length)
            snprintf(instance, sizeof instance, "%.*s", (int)length, names);
        else
            snprintf(instance, sizeof instance, "%s_%lu", job->source->name, number);
        names += length;
        GM_TRY(add_unit(job, instance));
    }
    return GM_OK;
}

// nk=KERNEL:COUNT[:NAME.NAME]
static gm_status read_units(const plan *job, char *value) {
    const char *kernel = strsep(&value, ":");
    if (strcmp(kernel, job->source->name) != 0)
        return GM_OK;
    unsigned long count = value ? strtoul(value, &value, 10) : 0;
    if (!count || count > job->board->most_units || (*value && *value != ':') ||
        job->card->unit_count)
        return GM_FAIL(GM_ERROR_INPUT, "give nk=%s:COUNT once, with 1 to %u units", kernel,
                       job->board->most_units);
    return add_units(job, count, value);
}

static gm_status read_bank(const plan *job, const char *text, gm_card_bank *bank) {
    char *end = NULL;
    unsigned long first = HBM_BANKS, last = HBM_BANKS;
    if (!strncasecmp(text, "HBM[", 4) && strspn(text + 4, "0123456789"))
        first = last = strtoul(text + 4, &end, 10);
    if (end && *end == ':')
        last = strtoul(end + 1, &end, 10);
    if (!end || *end != ']' || first > last || last >= HBM_BANKS)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s has no bank '%.40s'; use HBM[0] to HBM[%d], or a range as HBM[0:3]",
                       job->board->name, text, HBM_BANKS - 1);
    *bank = (gm_card_bank){.index = (uint32_t)(first + (last - first) * HBM_BANKS),
                           .bytes = (uint64_t)(last - first + 1) * job->board->memory_bytes};
    snprintf(bank->name, sizeof bank->name, first == last ? "HBM[%lu]" : "HBM[%lu:%lu]", first,
             last);
    return GM_OK;
}

// The arguments that share a port share its banks.
static gm_status connect_port(gm_compute_unit *unit, const char *port, const gm_card_bank *bank) {
    for (size_t place = 0; place < unit->info.argument_count; place++)
        if (unit->arguments[place].is_buffer && !strcasecmp(unit->registers[place].port, port))
            GM_TRY(gm_card_connect(unit, place, bank));
    return GM_OK;
}

// sp=UNIT.ARGUMENT:BANK, or with a port for the argument
static gm_status read_connection(const plan *job, char *value) {
    const char *instance = strsep(&value, "."), *name = strsep(&value, ":");
    if (!value)
        return GM_FAIL(GM_ERROR_INPUT, "write it as sp=UNIT.ARGUMENT:HBM[0]");
    gm_compute_unit *unit = job->card->units, *end = unit + job->card->unit_count;
    while (unit < end && strcmp(unit->info.unit, instance) != 0)
        unit++;
    size_t length = strlen(job->source->name);
    if (unit == end && gm_starts_with(instance, job->source->name) && instance[length] == '_' &&
        strspn(instance + length + 1, "0123456789"))
        return GM_FAIL(GM_ERROR_INPUT, "there is no unit %.100s; raise the count of nk", instance);
    if (unit == end)
        return GM_OK; // another kernel's
    gm_card_bank bank;
    GM_TRY(read_bank(job, value, &bank));
    for (size_t place = 0; place < unit->info.argument_count; place++) {
        const char *port = unit->registers[place].port;
        if (unit->arguments[place].is_buffer &&
            (!strcmp(name, unit->arguments[place].name) || !strcasecmp(name, port)))
            return connect_port(unit, port, &bank);
    }
    return GM_FAIL(GM_ERROR_INPUT, "%s has no buffer argument or port '%.100s'", unit->info.name,
                   name);
}

static gm_status read_lines(const plan *job, const char *key,
                            gm_status (*read_value)(const plan *, char *)) {
    size_t number = 1;
    for (const char *next = job->config; next && *next; next += !!*next, number++) {
        char line[2048];
        size_t length = 0;
        for (bool is_comment = false; *next && *next != '\n'; next++) {
            is_comment |= *next == '#';
            // Spaces go, and so does a byte-order mark.
            if (!is_comment && *next > ' ' && *next <= '~' && length + 1 < sizeof line)
                line[length++] = *next;
        }
        line[length] = '\0';
        gm_status status = gm_starts_with(line, key) ? read_value(job, line + strlen(key)) : GM_OK;
        if (status != GM_OK) {
            gm_prefix_error("%s:%zu", job->config_path, number);
            return status;
        }
    }
    return GM_OK;
}

static gm_status link_units(plan *job) {
    gm_card *card = job->card;
    if (!job->native)
        GM_TRY(read_beside(job->source, "kernel.xml", job->xml_path, &job->xml));
    if (!job->native && !job->xml)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s is missing, and must list %s's arguments; `gatemill new NAME --style "
                       "buffers` writes an example",
                       job->xml_path, job->source->name);
    GM_TRY(read_beside(job->source, "link.cfg", job->config_path, &job->config));
    GM_TRY(read_lines(job, "nk=", read_units));
    if (!card->unit_count)
        GM_TRY(add_units(job, 1, ""));
    GM_TRY(read_lines(job, "sp=", read_connection));
    gm_card_bank first;
    GM_TRY(read_bank(job, "HBM[0]", &first));
    for (gm_compute_unit *unit = card->units; unit < card->units + card->unit_count; unit++)
        for (size_t place = 0; place < unit->info.argument_count; place++)
            if (unit->arguments[place].is_buffer && !unit->arguments[place].bank_count)
                GM_TRY(gm_card_connect(unit, place, &first));
    return GM_OK;
}

gm_status gm_sim_card_describe(const gm_kernel_source *source, const void *table,
                               const gm_board *board, gm_card *card) {
    plan job = {source, source->is_rtl ? NULL : table, board, .card = card};
    gm_status status = link_units(&job);
    free(job.xml);
    free(job.config);
    return status;
}
