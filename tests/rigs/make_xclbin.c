// SPDX-License-Identifier: Apache-2.0
// Usage: make_xclbin KERNEL UNITS BANK_KIB PLATFORM METADATA [OTHER ARGUMENT:BANK...] >FILE
// Writes an xclbin with no bitstream, through XRT's own structs. Unit N is on bank 2N + 1. OTHER
// is one more unit, as vadd:vadd_1, with the banks of its arguments.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xclbin.h>

enum {
    SECTIONS = 4,
    OTHERS_FIRST_BANK = 8,
    BANKS_WITH_OTHER = 12,
    FIRST_REGISTER = 0x1400000,
    REGISTER_BYTES = 0x10000
};

static struct axlf *file;

// Appends a zeroed section, and returns its content.
static void *add_section(enum axlf_section_kind kind, size_t bytes) {
    struct axlf_section_header *headers = file->m_sections;
    uint64_t offset = file->m_header.m_length;
    headers[file->m_header.m_numSections++] = (struct axlf_section_header){
        .m_sectionKind = kind, .m_sectionOffset = offset, .m_sectionSize = bytes};
    file->m_header.m_length += (bytes + 7) / 8 * 8;
    return (char *)file + offset;
}

static void add_banks(int count, uint64_t kib) {
    struct mem_topology *topology = add_section(
        MEM_TOPOLOGY, offsetof(struct mem_topology, m_mem_data) + count * sizeof(struct mem_data));
    struct mem_data *bank = topology->m_mem_data;
    for (; topology->m_count < count; bank++, topology->m_count++) {
        *bank = (struct mem_data){.m_type = MEM_HBM,
                                  .m_used = topology->m_count % 2 ||
                                            topology->m_count >= OTHERS_FIRST_BANK};
        bank->m_size = bank->m_used ? kib : 0;
        bank->m_base_address = topology->m_count * kib << 10;
        snprintf((char *)bank->m_tag, sizeof bank->m_tag, "HBM[%d]", (uint8_t)topology->m_count);
    }
}

static void add_units(const char *kernel, int own, char **other, int other_words) {
    int count = own + (other_words > 0), wires = other_words ? own + other_words - 1 : own;
    struct ip_layout *layout = add_section(IP_LAYOUT, offsetof(struct ip_layout, m_ip_data) +
                                                          count * sizeof(struct ip_data));
    struct connectivity *wiring =
        add_section(CONNECTIVITY, offsetof(struct connectivity, m_connection) +
                                      wires * sizeof(struct connection));
    layout->m_count = count;
    wiring->m_count = wires;
    struct ip_data *block = layout->m_ip_data;
    struct connection *connection = wiring->m_connection;
    for (int unit = 0; unit < count; unit++, block++) {
        block->m_type = IP_KERNEL;
        block->properties = IP_INT_ENABLE_MASK | unit << IP_INTERRUPT_ID_SHIFT |
                            (unit < own ? AP_CTRL_CHAIN : AP_CTRL_HS) << IP_CONTROL_SHIFT;
        block->m_base_address = FIRST_REGISTER + unit * REGISTER_BYTES;
        if (unit == own) {
            snprintf((char *)block->m_name, sizeof block->m_name, "%s", *other);
            break;
        }
        snprintf((char *)block->m_name, sizeof block->m_name, "%s:%s_%d", kernel, kernel, unit + 1);
        *connection++ = (struct connection){0, unit, 2 * unit + 1};
    }
    for (int word = 1; word < other_words; word++) {
        char *colon = NULL;
        int argument = (int)strtol(other[word], &colon, 10);
        *connection++ = (struct connection){argument, own, (int)strtol(colon + 1, NULL, 10)};
    }
}

int main(int count, char **words) {
    if (count < 6)
        return 2;
    int units = (int)strtol(words[2], NULL, 10);
    size_t metadata_bytes = strlen(words[5]);
    file = calloc(1, 4096 + (size_t)units * 256 + metadata_bytes);
    if (!file)
        return 1;
    memcpy(file->m_magic, "xclbin2", sizeof file->m_magic);
    file->m_signature_length = -1;
    struct axlf_header *header = &file->m_header;
    header->m_length = offsetof(struct axlf, m_sections) + SECTIONS * sizeof file->m_sections;
    header->m_versionMajor = 2;
    header->m_versionMinor = 1;
    memcpy(header->uuid, "0123456789abcdef", sizeof header->uuid);
    snprintf((char *)header->m_platformVBNV, sizeof header->m_platformVBNV, "%s", words[4]);
    add_banks(count > 6 ? BANKS_WITH_OTHER : 2 * units, strtoull(words[3], NULL, 10));
    add_units(words[1], units, words + 6, count - 6);
    memcpy(add_section(EMBEDDED_METADATA, metadata_bytes), words[5], metadata_bytes);
    return fwrite(file, header->m_length, 1, stdout) != 1;
}
