// SPDX-License-Identifier: Apache-2.0
// The layout is that of XRT's xclbin.h, whose headers the build does not need.
#include "link/xclbin.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "link/card.h"

#include <ctype.h>
#include <string.h>

enum {
    LENGTH_AT = 304,
    PLATFORM_AT = 352,
    UUID_AT = 416,
    SECTION_COUNT_AT = 448,
    SECTIONS_AT = 456,
    SECTION_BYTES = 40,
    SECTION_OFFSET_AT = 24,
    SECTION_SIZE_AT = 32,

    EMBEDDED_METADATA = 2,
    MEM_TOPOLOGY = 6,
    CONNECTIVITY = 7,
    IP_LAYOUT = 8,
    // The same tables, with entries added for ranges of banks. XRT prefers these.
    GROUP_TOPOLOGY = 26,
    GROUP_CONNECTIVITY = 27,

    BANK_BYTES = 40,
    BANK_KIB_AT = 8,
    BANK_NAME_AT = 24,
    BANK_NAME_BYTES = 16,
    CONNECTION_BYTES = 12,
    CONNECTION_BLOCK_AT = 4,
    CONNECTION_BANK_AT = 8,
    BLOCK_BYTES = 80,
    BLOCK_NAME_AT = 16,
    IP_KERNEL = 1,
};

#define DAMAGED(what) GM_FAIL(GM_ERROR_INPUT, "its " what " is missing or damaged; link it again")

typedef struct table {
    const uint8_t *entries;
    size_t count;
} table;

static uint64_t number_at(const uint8_t *place, size_t bytes) {
    uint64_t number = 0;
    memcpy(&number, place, bytes);
    return number;
}

static const char OWN_PREFIX[] = GM_XCLBIN_KERNEL ":";

// `text` has room for `bytes` and the end.
static void read_name(const uint8_t *place, size_t bytes, char *text) {
    for (; bytes && *place; bytes--, place++)
        *text++ = isprint(*place) ? (char)*place : '?';
    *text = '\0';
}

static gm_status check_extent(const gm_bytes *file) {
    static const char magic[] = "xclbin2";
    if (file->size < sizeof magic || memcmp(file->data, magic, sizeof magic) != 0)
        return GM_FAIL(GM_ERROR_INPUT, "it is %s; give the file that v++ linked",
                       file->size ? "not an xclbin" : "empty");
    uint64_t length = file->size < SECTIONS_AT ? UINT64_MAX : number_at(file->data + LENGTH_AT, 8);
    if (length > file->size)
        return GM_FAIL(GM_ERROR_INPUT, "it is cut short after %zu bytes; copy it again",
                       file->size);
    uint64_t end = SECTIONS_AT + number_at(file->data + SECTION_COUNT_AT, 4) * SECTION_BYTES;
    if (end > length)
        return DAMAGED("list of sections");
    for (size_t at = SECTIONS_AT; at < end; at += SECTION_BYTES) {
        uint64_t offset = number_at(file->data + at + SECTION_OFFSET_AT, 8);
        if (offset > length || number_at(file->data + at + SECTION_SIZE_AT, 8) > length - offset)
            return DAMAGED("list of sections");
    }
    return GM_OK;
}

// Its bytes, or none.
static table find_section(const gm_bytes *file, unsigned kind) {
    const uint8_t *header = file->data + SECTIONS_AT;
    for (uint64_t left = number_at(file->data + SECTION_COUNT_AT, 4); left;
         left--, header += SECTION_BYTES)
        if (number_at(header, 4) == kind)
            return (table){file->data + number_at(header + SECTION_OFFSET_AT, 8),
                           (size_t)number_at(header + SECTION_SIZE_AT, 8)};
    return (table){0};
}

// The entries of a section that starts with their count; none where they do not fit.
static table find_table(const gm_bytes *file, unsigned kind, size_t start, size_t entry_bytes) {
    table section = find_section(file, kind);
    uint64_t count = section.count < start ? 0 : number_at(section.entries, 4);
    if (!count || count > (section.count - start) / entry_bytes)
        return (table){0};
    return (table){section.entries + start, (size_t)count};
}

// The bank of a compute unit's first argument.
static gm_status find_bank(const gm_bytes *file, size_t block, const uint8_t **bank) {
    table connections = find_table(file, CONNECTIVITY, 4, CONNECTION_BYTES);
    table banks = find_table(file, MEM_TOPOLOGY, 8, BANK_BYTES);
    for (size_t index = 0; index < connections.count; index++) {
        const uint8_t *connection = connections.entries + index * CONNECTION_BYTES;
        uint64_t place = number_at(connection + CONNECTION_BANK_AT, 4);
        if (number_at(connection, 4) == 0 &&
            number_at(connection + CONNECTION_BLOCK_AT, 4) == block && place < banks.count) {
            *bank = banks.entries + place * BANK_BYTES;
            return GM_OK;
        }
    }
    return DAMAGED("map of memory banks");
}

static size_t least_share(const uint8_t *const *banks, unsigned units) {
    uint64_t least_kib = SIZE_MAX >> 10;
    for (unsigned unit = 0; unit < units; unit++) {
        unsigned sharers = 1;
        for (unsigned other = 0; other < units; other++)
            sharers += other != unit && banks[other] == banks[unit];
        least_kib = GM_MIN(least_kib, number_at(banks[unit] + BANK_KIB_AT, 8) / sharers);
    }
    return (size_t)least_kib << 10;
}

gm_status gm_xclbin_parse(const gm_bytes *file, gm_xclbin *xclbin) {
    GM_TRY(check_extent(file));
    *xclbin = (gm_xclbin){0};
    memcpy(xclbin->uuid, file->data + UUID_AT, sizeof xclbin->uuid);
    read_name(file->data + PLATFORM_AT, GM_XCLBIN_NAME_BYTES, xclbin->platform);
    table blocks = find_table(file, IP_LAYOUT, 8, BLOCK_BYTES);
    if (!blocks.count || !find_section(file, EMBEDDED_METADATA).count)
        return DAMAGED("list of kernels");

    const uint8_t *banks[GM_MAX_UNITS];
    unsigned units = 0;
    char name[GM_XCLBIN_NAME_BYTES + 1] = "";
    for (size_t index = 0; index < blocks.count && units < GM_MAX_UNITS; index++) {
        const uint8_t *block = blocks.entries + index * BLOCK_BYTES;
        if (number_at(block, 4) != IP_KERNEL)
            continue;
        read_name(block + BLOCK_NAME_AT, GM_XCLBIN_NAME_BYTES, name);
        if (!gm_starts_with(name, OWN_PREFIX))
            continue;
        GM_TRY(find_bank(file, index, &banks[units]));
        snprintf(xclbin->instances[units++], GM_XCLBIN_NAME_BYTES, "%s", name + strlen(OWN_PREFIX));
    }
    if (!*name)
        return GM_FAIL(GM_ERROR_INPUT, "it holds no kernel; link it again");
    xclbin->units = units;
    xclbin->bank_bytes = least_share(banks, units);
    return xclbin->bank_bytes ? GM_OK : DAMAGED("map of memory banks");
}

// ---- Other kernels ------------------------------------------------------------------------------

static gm_status connect_unit(const gm_bytes *file, size_t block, gm_compute_unit *unit) {
    bool has_groups = find_section(file, GROUP_TOPOLOGY).count;
    table banks = find_table(file, has_groups ? GROUP_TOPOLOGY : MEM_TOPOLOGY, 8, BANK_BYTES);
    table connections =
        find_table(file, has_groups ? GROUP_CONNECTIVITY : CONNECTIVITY, 4, CONNECTION_BYTES);
    size_t count = unit->info.argument_count;
    for (size_t index = 0; index < connections.count; index++) {
        const uint8_t *connection = connections.entries + index * CONNECTION_BYTES;
        if (number_at(connection + CONNECTION_BLOCK_AT, 4) != block)
            continue;
        size_t place = 0;
        while (place < count && (uint64_t)unit->registers[place].index != number_at(connection, 4))
            place++;
        gm_card_bank bank = {.index = (uint32_t)number_at(connection + CONNECTION_BANK_AT, 4)};
        if (place == count || !unit->arguments[place].is_buffer || bank.index >= banks.count)
            continue;
        const uint8_t *entry = banks.entries + (size_t)bank.index * BANK_BYTES;
        read_name(entry + BANK_NAME_AT, BANK_NAME_BYTES, bank.name);
        bank.bytes = number_at(entry + BANK_KIB_AT, 8) << 10;
        GM_TRY(gm_card_connect(unit, place, &bank));
    }
    for (size_t place = 0; place < count; place++)
        if (unit->arguments[place].is_buffer && !unit->arguments[place].bank_count)
            return DAMAGED("map of memory banks");
    return GM_OK;
}

static gm_status add_units(const gm_bytes *file, const char *metadata, gm_card *card) {
    table blocks = find_table(file, IP_LAYOUT, 8, BLOCK_BYTES);
    for (size_t index = 0; index < blocks.count; index++) {
        const uint8_t *block = blocks.entries + index * BLOCK_BYTES;
        char name[GM_XCLBIN_NAME_BYTES + 1], *instance = name;
        read_name(block + BLOCK_NAME_AT, GM_XCLBIN_NAME_BYTES, name);
        if (number_at(block, 4) != IP_KERNEL || gm_starts_with(name, OWN_PREFIX))
            continue;
        strsep(&instance, ":");
        if (!instance)
            return DAMAGED("list of kernels");
        gm_compute_unit *unit = NULL;
        GM_TRY(gm_card_add_described(card, metadata, name, instance, &unit));
        GM_TRY(connect_unit(file, index, unit));
    }
    return GM_OK;
}

gm_status gm_xclbin_read_kernels(const gm_bytes *file, gm_card *card) {
    table section = find_section(file, EMBEDDED_METADATA);
    char *metadata = section.count ? strndup((const char *)section.entries, section.count) : NULL;
    if (!metadata)
        return GM_OUT_OF_MEMORY();
    memcpy(card->uuid, file->data + UUID_AT, sizeof card->uuid);
    gm_status status = add_units(file, metadata, card);
    free(metadata);
    return status;
}
