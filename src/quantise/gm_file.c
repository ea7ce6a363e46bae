// SPDX-License-Identifier: Apache-2.0
// The frame of a .gm file: its header, the list of sections, and the checksum.
#include "quantise/gm_file_codec.h"

#include "base/status.h"

#include <string.h>
#include <zlib.h>

// The line ends and the high bit show a transfer in text mode.
#define MAGIC "\x89GMF\r\n\x1a\n"
#define COPY_AGAIN "copy it again, or compile the model again"
#define UPGRADE "upgrade Gatemill, or compile the model again with this version"

enum {
    VERSION = 1,
    RECOGNISED_BYTES = 4,
    HEADER_BYTES = 20,
    SECTION_HEADER_BYTES = 12,
    CHECKSUM_BYTES = 4,
};

typedef struct header {
    char magic[8];
    uint32_t version;
    uint64_t size;
} header;

static void code_header(gm_codec *codec, header *fields) {
    GM_CODEC_FIELD(codec, fields->magic);
    GM_CODEC_FIELD(codec, fields->version);
    GM_CODEC_FIELD(codec, fields->size);
}

gm_status gm_file_encode(FILE *stream, const void *context) {
    header fields = {MAGIC, VERSION, HEADER_BYTES + CHECKSUM_BYTES};
    uint64_t sizes[GM_SECTION_COUNT];
    for (size_t index = 0; index < GM_SECTION_COUNT; index++) {
        gm_codec counter = {0};
        GM_SECTIONS[index].code(&counter, context);
        GM_TRY(counter.status);
        sizes[index] = counter.written;
        fields.size += SECTION_HEADER_BYTES + counter.written;
    }
    if (fields.size > GM_MAX_MODEL_BYTES)
        return GM_FAIL(GM_ERROR_INPUT, "the model is past the limit of 2 GiB for a .gm file; run "
                                       "the original with --calibrate instead");
    gm_codec codec = {.stream = stream};
    code_header(&codec, &fields);
    for (size_t index = 0; index < GM_SECTION_COUNT; index++) {
        gm_section section = GM_SECTIONS[index];
        GM_CODEC_FIELD(&codec, section.tag);
        GM_CODEC_FIELD(&codec, sizes[index]);
        section.code(&codec, context);
    }
    uint32_t checksum = codec.checksum;
    GM_CODEC_FIELD(&codec, checksum);
    return codec.status;
}

bool gm_file_is_compiled(const char *path, const gm_bytes *bytes) {
    const char *suffix = path ? strrchr(path, '.') : NULL;
    if (bytes->size >= RECOGNISED_BYTES && memcmp(bytes->data, MAGIC, RECOGNISED_BYTES) == 0)
        return true;
    return bytes->size && bytes->data[0] == (uint8_t)MAGIC[0] && suffix && !strcmp(suffix, ".gm");
}

// Leaves the codec on the sections.
static gm_status check_frame(const gm_bytes *bytes, gm_codec *codec) {
    if (bytes->size < HEADER_BYTES + CHECKSUM_BYTES)
        return GM_FAIL(GM_ERROR_INPUT, "the file is cut short; " COPY_AGAIN);
    *codec = (gm_codec){.reading = true, .next = bytes->data, .left = bytes->size - CHECKSUM_BYTES};
    header fields = {0};
    code_header(codec, &fields);
    bool has_magic = memcmp(fields.magic, MAGIC, sizeof fields.magic) == 0;
    uint32_t checksum = 0;
    memcpy(&checksum, bytes->data + bytes->size - CHECKSUM_BYTES, sizeof checksum);
    if (has_magic && fields.size > bytes->size)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the file is cut short: it has %zu of %llu bytes; " COPY_AGAIN, bytes->size,
                       (unsigned long long)fields.size);
    if (!has_magic || fields.size != bytes->size ||
        checksum != crc32_z(0, bytes->data, bytes->size - CHECKSUM_BYTES))
        return GM_FAIL(GM_ERROR_INPUT, "the file is damaged: its checksum is wrong; " COPY_AGAIN);
    if (fields.version != VERSION)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the file is of version %u, and the newest known here is %d; " UPGRADE,
                       fields.version, VERSION);
    return GM_OK;
}

static gm_status read_sections(gm_codec *file, const gm_file_content *content) {
    size_t known = 0;
    while (file->left) {
        char tag[4] = {0};
        uint64_t size = 0;
        GM_CODEC_FIELD(file, tag);
        GM_CODEC_FIELD(file, size);
        if (!gm_codec_ok(file) || size > file->left)
            return GM_FAIL(GM_ERROR_INPUT, "the file is damaged: a section is cut; " COPY_AGAIN);
        gm_codec section = {.reading = true, .next = file->next, .left = (size_t)size};
        file->next += size;
        file->left -= (size_t)size;
        if (tag[0] >= 'a' && tag[0] <= 'z') // a later version's note, which changes no answer
            continue;
        if (known == GM_SECTION_COUNT || memcmp(tag, GM_SECTIONS[known].tag, sizeof tag) != 0)
            return GM_FAIL(GM_ERROR_INPUT,
                           "the file has a section '%.4s' that is new here; " UPGRADE, tag);
        GM_SECTIONS[known++].code(&section, content);
        gm_codec_require(&section, !section.left,
                         "the file is damaged: a section is too long; " COPY_AGAIN);
        GM_TRY(section.status);
    }
    if (known < GM_SECTION_COUNT)
        return GM_FAIL(GM_ERROR_INPUT, "the file is damaged: a section is missing; " COPY_AGAIN);
    return GM_OK;
}

gm_status gm_file_decode(const gm_bytes *bytes, const gm_file_content *content) {
    gm_codec file;
    GM_TRY(check_frame(bytes, &file));
    GM_TRY(read_sections(&file, content));
    if (gm_graph_check(content->graph) != GM_OK ||
        gm_program_check(*content->program, content->graph) != GM_OK) {
        gm_prefix_error("the file is damaged, so compile the model again");
        return GM_ERROR_INPUT;
    }
    return GM_OK;
}
