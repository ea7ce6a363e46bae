// SPDX-License-Identifier: Apache-2.0
#include "gates_ecp5.h"

#include "base/folder.h"
#include "base/memory.h"
#include "base/random.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <err.h>
#include <string.h>

enum {
    MAX_NETLIST_BYTES = 1 << 30,
    MOST_INPUTS = 10,
    MOST_OUTPUTS = 2,
    BLOCK_RAM_WORDS = 1 << 14,
};

typedef struct cell cell;

// Pins are gathered in buses: A0 to A17, or the bits of a wide port, are the bus A.
typedef struct kind {
    const char *type;
    const char *inputs[MOST_INPUTS + 1], *outputs[MOST_OUTPUTS + 1];
    void (*configure)(cell *made, const cJSON *parameters);
    void (*settle)(cell *part); // where inputs reach `next` within the cycle
    bool (*clock)(cell *part);  // says whether the next edge matters, should no input change
} kind;

struct cell {
    const kind *kind;
    uint32_t in[MOST_INPUTS], settings[4];
    uint64_t out[MOST_OUTPUTS], next[MOST_OUTPUTS], *state;
    uint32_t *nets[MOST_OUTPUTS]; // of each output bit; 0 where it is open
    bool is_unsettled, is_due;
};

typedef struct load {
    cell *cell;
    uint32_t bus, mask;
    struct load *next;
} load;

struct netlist {
    const cJSON *top;
    cell *cells;
    size_t cell_count;
    bool *values;
    load **loads;
    cell **unsettled, **due, **clocked; // the first is a ring
    size_t settled_count, unsettled_count, due_count;
};

static void *zeros(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

// ---- Cells --------------------------------------------------------------------------------------

// The place of the parameter's value among the choices. Where it is absent, that is the first.
#define CHOICE(name, ...) choice(parameters, name, (const char *const[]){__VA_ARGS__, NULL})
static uint32_t choice(const cJSON *parameters, const char *name, const char *const *choices) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(parameters, name));
    for (uint32_t index = 0; choices[index]; index++)
        if (!text || strcmp(text, choices[index]) == 0)
            return index;
    errx(1, "there is no model for %s = %s", name, text);
}

static uint32_t binary(const cJSON *parameters, const char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(parameters, name));
    return text ? (uint32_t)strtoul(text, NULL, 2) : 0;
}

// Memories start with random bits, so that nothing can rely on their contents.
static void fill_memory(cell *made, size_t words, unsigned bits) {
    static uint64_t seed;
    made->state = zeros(words, sizeof *made->state);
    for (size_t word = 0; word < words; word++)
        made->state[word] = gm_random_next(&seed) >> (64 - bits);
}

static uint32_t lut_index(const cell *part, unsigned half) {
    const uint32_t *in = part->in;
    return (in[0] >> half & 1) | (in[1] >> half & 1) << 1 | (in[2] >> half & 1) << 2 |
           (in[3] >> half & 1) << 3;
}

static void configure_lut(cell *made, const cJSON *parameters) {
    made->settings[0] = binary(parameters, "INIT");
}

static void settle_lut(cell *part) {
    part->next[0] = part->settings[0] >> lut_index(part, 0) & 1;
}

static void configure_carry(cell *made, const cJSON *parameters) {
    made->settings[0] = binary(parameters, "INIT0");
    made->settings[1] = binary(parameters, "INIT1");
    made->settings[2] = CHOICE("INJECT1_0", "YES", "NO");
    made->settings[3] = CHOICE("INJECT1_1", "YES", "NO");
}

static void settle_carry(cell *part) {
    uint32_t carry = part->in[4], sum = 0;
    for (unsigned half = 0; half < 2; half++) {
        uint32_t table = part->settings[half], index = lut_index(part, half);
        uint32_t propagates = table >> index & 1, adds = part->settings[2 + half];
        sum |= (propagates ^ (carry & adds)) << half;
        carry = propagates ? carry : table >> (index & 3) & adds;
    }
    part->next[0] = sum;
    part->next[1] = carry;
}

static void configure_flip_flop(cell *made, const cJSON *parameters) {
    CHOICE("CLKMUX", "CLK");
    CHOICE("SRMODE", "LSR_OVER_CE");
    CHOICE("LSRMODE", "LSR");
    made->settings[0] = CHOICE("CEMUX", "1 ", "INV", "CE");
    made->settings[1] = CHOICE("LSRMUX", "LSR", "INV");
    made->next[0] = made->settings[2] = CHOICE("REGSET", "RESET", "SET");
}

static bool clock_flip_flop(cell *part) {
    if (part->in[2] != part->settings[1])
        part->next[0] = part->settings[2];
    else if (!part->settings[0] || part->in[1] + 1 == part->settings[0])
        part->next[0] = part->in[0];
    return false;
}

static void configure_lut_ram(cell *made, const cJSON *parameters) {
    CHOICE("WCKMUX", "WCK");
    CHOICE("WREMUX", "WRE");
    fill_memory(made, 16, 4);
}

static void settle_lut_ram(cell *part) {
    part->next[0] = part->state[part->in[3]];
}

static bool clock_lut_ram(cell *part) {
    if (part->in[2])
        part->state[part->in[1]] = part->in[0];
    settle_lut_ram(part);
    return false;
}

static void configure_block_ram(cell *made, const cJSON *parameters) {
    CHOICE("REGMODE_A", "NOREG");
    CHOICE("REGMODE_B", "NOREG");
    uint32_t width = binary(parameters, "DATA_WIDTH_A");
    if (!width || width != binary(parameters, "DATA_WIDTH_B"))
        errx(1, "there is no model for a block RAM whose ports differ in width");
    made->settings[0] = width;
    made->settings[1] = 31U - (unsigned)__builtin_clz(width); // unused low bits of the address
    fill_memory(made, BLOCK_RAM_WORDS >> made->settings[1], width);
}

// At 36 bits, port A writes and port B reads, each with the data pins of both. From 18 bits on,
// the lowest address pins enable 9 bits each. A read that meets a write gives rubbish.
static bool clock_block_ram(cell *part) {
    const uint32_t *data = part->in, *address = data + 2, *write = data + 4, *enable = data + 6;
    uint32_t width = part->settings[0], shift = part->settings[1];
    uint64_t *words[] = {&part->state[address[0] >> shift], &part->state[address[1] >> shift]};
    uint64_t masks[2] = {0}, read[2], all = ((uint64_t)1 << width) - 1;
    for (unsigned port = 0; port < 2; port++)
        for (unsigned byte = 0; enable[port] && write[port] && byte * 9 < width; byte++)
            masks[port] |=
                width < 18 || address[port] >> byte & 1 ? (uint64_t)511 << byte * 9 & all : 0;
    for (unsigned port = 0; port < 2; port++)
        read[port] =
            part->in[8 + port] ? 0 : *words[port] ^ (words[0] == words[1] ? masks[!port] : 0);
    for (unsigned port = 0; port < 2; port++) {
        uint64_t word = width == 36 ? data[0] | (uint64_t)data[1] << 18 : data[port];
        *words[port] = (*words[port] & ~masks[port]) | (word & masks[port]);
        if (enable[width == 36 || port])
            part->next[port] = width == 36 ? read[1] >> 18 * port & 0x3ffff : read[port];
    }
    return masks[0] || masks[1];
}

static void configure_multiplier(cell *made, const cJSON *parameters) {
    CHOICE("REG_PIPELINE_CLK", "NONE");
    made->settings[0] = CHOICE("REG_INPUTA_CLK", "NONE", "CLK0");
    made->settings[1] = CHOICE("REG_OUTPUT_CLK", "NONE", "CLK0");
    if (made->settings[0] > made->settings[1] ||
        made->settings[0] != CHOICE("REG_INPUTB_CLK", "NONE", "CLK0"))
        errx(1, "there is no model for a multiplier with these registers");
    fill_memory(made, 1, 36);
}

static uint64_t product(const cell *part) {
    int64_t factors[2];
    for (unsigned side = 0; side < 2; side++)
        factors[side] =
            part->in[side] - (int64_t)(part->in[2 + side] & part->in[side] >> 17) * (1 << 18);
    return (uint64_t)(factors[0] * factors[1]) & (((uint64_t)1 << 36) - 1);
}

static void settle_multiplier(cell *part) {
    if (!part->settings[1])
        part->next[0] = product(part);
}

static bool clock_multiplier(cell *part) {
    if (!part->settings[1] || !part->in[4])
        return false;
    uint64_t before = *part->state;
    *part->state = part->in[5] ? 0 : product(part);
    part->next[0] = part->settings[0] && !part->in[5] ? before : *part->state;
    return part->next[0] != *part->state;
}

static void configure_pll(cell *made, const cJSON *parameters) {
    (void)parameters;
    made->next[0] = 1;
}

static const kind KINDS[] = {
    {"LUT4", {"A", "B", "C", "D"}, {"Z"}, configure_lut, settle_lut, NULL},
    {"CCU2C", {"A", "B", "C", "D", "CIN"}, {"S", "COUT"}, configure_carry, settle_carry, NULL},
    {"TRELLIS_FF", {"DI", "CE", "LSR"}, {"Q"}, configure_flip_flop, NULL, clock_flip_flop},
    {"TRELLIS_DPR16X4",
     {"DI", "WAD", "WRE", "RAD"},
     {"DO"},
     configure_lut_ram,
     settle_lut_ram,
     clock_lut_ram},
    {"DP16KD",
     {"DIA", "DIB", "ADA", "ADB", "WEA", "WEB", "CEA", "CEB", "RSTA", "RSTB"},
     {"DOA", "DOB"},
     configure_block_ram,
     NULL,
     clock_block_ram},
    {"MULT18X18D",
     {"A", "B", "SIGNEDA", "SIGNEDB", "CE", "RST"},
     {"P"},
     configure_multiplier,
     settle_multiplier,
     clock_multiplier},
    {"EHXPLLL", {NULL}, {"LOCK"}, configure_pll, NULL, NULL},
};

// ---- Running ------------------------------------------------------------------------------------

static void wake(netlist *design, cell *part) {
    if (part->kind->settle && !part->is_unsettled) {
        part->is_unsettled = true;
        design->unsettled[design->unsettled_count++ % design->cell_count] = part;
    }
    if (part->kind->clock && !part->is_due) {
        part->is_due = true;
        design->due[design->due_count++] = part;
    }
}

static void toggle(netlist *design, size_t net) {
    design->values[net] = !design->values[net];
    for (const load *pin = design->loads[net]; pin; pin = pin->next) {
        pin->cell->in[pin->bus] ^= pin->mask;
        wake(design, pin->cell);
    }
}

static void drive(netlist *design, cell *part) {
    for (unsigned bus = 0; bus < MOST_OUTPUTS; bus++) {
        for (uint64_t changed = part->out[bus] ^ part->next[bus]; changed; changed &= changed - 1)
            if (part->nets[bus][__builtin_ctzll(changed)])
                toggle(design, part->nets[bus][__builtin_ctzll(changed)]);
        part->out[bus] = part->next[bus];
    }
}

static void settle(netlist *design) {
    while (design->settled_count != design->unsettled_count) {
        cell *part = design->unsettled[design->settled_count++ % design->cell_count];
        part->is_unsettled = false;
        part->kind->settle(part);
        drive(design, part);
    }
}

void netlist_set(netlist *design, size_t net, bool value) {
    if (design->values[net] != value)
        toggle(design, net);
    settle(design);
}

bool netlist_get(const netlist *design, size_t net) {
    return design->values[net];
}

void netlist_tick(netlist *design) {
    cell **clocked = design->due;
    size_t count = design->due_count;
    design->due = design->clocked;
    design->clocked = clocked;
    design->due_count = 0;
    for (size_t index = 0; index < count; index++) {
        clocked[index]->is_due = false;
        if (clocked[index]->kind->clock(clocked[index]))
            wake(design, clocked[index]);
    }
    for (size_t index = 0; index < count; index++)
        drive(design, clocked[index]);
    settle(design);
}

// ---- Reading ------------------------------------------------------------------------------------

// The bus that a port belongs to, or -1.
static int find_bus(const char *const *buses, const char *port, unsigned *first_bit) {
    for (int bus = 0; buses[bus]; bus++) {
        size_t length = strlen(buses[bus]);
        if (!strncmp(port, buses[bus], length) && (!port[length] || isdigit(port[length]))) {
            *first_bit = (unsigned)strtoul(port + length, NULL, 10);
            return bus;
        }
    }
    return -1;
}

static void connect_port(netlist *design, cell *made, const cJSON *port) {
    unsigned bit = 0;
    int input = find_bus(made->kind->inputs, port->string, &bit);
    int output = find_bus(made->kind->outputs, port->string, &bit);
    for (const cJSON *net = port->child; net; net = net->next, bit++) {
        if (output >= 0) {
            made->nets[output][bit] = (uint32_t)net->valueint;
        } else if (input >= 0 && cJSON_IsString(net)) {
            made->in[input] |= (uint32_t)(*net->valuestring == '1') << bit;
        } else if (input >= 0) {
            load *pin = zeros(1, sizeof *pin);
            *pin = (load){made, (uint32_t)input, 1U << bit, design->loads[net->valueint]};
            design->loads[net->valueint] = pin;
        }
    }
}

static void add_cell(netlist *design, const cJSON *json) {
    const char *type = cJSON_GetStringValue(cJSON_GetObjectItem(json, "type"));
    if (strcmp(type, "$scopeinfo") == 0)
        return;
    cell *made = &design->cells[design->cell_count++];
    for (made->kind = KINDS; strcmp(made->kind->type, type) != 0;)
        if (++made->kind == KINDS + GM_COUNT_OF(KINDS))
            errx(1, "there is no model for the cell %s", type);
    made->kind->configure(made, cJSON_GetObjectItem(json, "parameters"));
    for (unsigned bus = 0; made->kind->outputs[bus]; bus++)
        made->nets[bus] = zeros(made->state ? 36 : 2, sizeof *made->nets[bus]);
    for (const cJSON *port = cJSON_GetObjectItem(json, "connections")->child; port;
         port = port->next)
        connect_port(design, made, port);
}

static size_t count_nets(const cJSON *top) {
    int highest = 0;
    for (const cJSON *name = cJSON_GetObjectItem(top, "netnames")->child; name; name = name->next)
        for (const cJSON *net = cJSON_GetObjectItem(name, "bits")->child; net; net = net->next)
            highest = GM_MAX(highest, net->valueint);
    return (size_t)highest + 1;
}

netlist *netlist_read(const char *path, const char *top) {
    char *text = NULL;
    if (gm_file_read_text(path, MAX_NETLIST_BYTES, &text) != GM_OK)
        errx(1, "%s", gm_last_error());
    netlist *design = zeros(1, sizeof *design);
    design->top = cJSON_GetObjectItem(cJSON_GetObjectItem(cJSON_Parse(text), "modules"), top);
    free(text);
    if (!design->top)
        errx(1, "%s is no netlist with a module %s", path, top);
    const cJSON *cells = cJSON_GetObjectItem(design->top, "cells");
    size_t count = (size_t)cJSON_GetArraySize(cells), nets = count_nets(design->top);
    design->cells = zeros(count, sizeof *design->cells);
    design->unsettled = zeros(count, sizeof(cell *));
    design->due = zeros(count, sizeof(cell *));
    design->clocked = zeros(count, sizeof(cell *));
    design->values = zeros(nets, sizeof *design->values);
    design->loads = zeros(nets, sizeof(load *));
    for (const cJSON *json = cells->child; json; json = json->next)
        add_cell(design, json);
    for (cell *part = design->cells; part < design->cells + design->cell_count; part++) {
        wake(design, part);
        drive(design, part);
    }
    settle(design);
    return design;
}

size_t netlist_cell_count(const netlist *design) {
    return design->cell_count;
}

size_t netlist_port(const netlist *design, const char *name) {
    const cJSON *port = cJSON_GetObjectItem(cJSON_GetObjectItem(design->top, "ports"), name);
    if (!port)
        errx(1, "the netlist has no port %s", name);
    return (size_t)cJSON_GetObjectItem(port, "bits")->child->valueint;
}
