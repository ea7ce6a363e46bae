// SPDX-License-Identifier: Apache-2.0
// What a card holds, and the XML in which Vitis describes a kernel. Only flat attributes are
// needed, so the runtime does without an XML library.
#include "link/card.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "base/text.h"

#include <ctype.h>

enum {
    TEXT_BYTES = 256,
    // Values of addressQualifier.
    SCALAR = 0,
    CONSTANT_BUFFER = 2,
};

#define SPACES " \t\r\n"

gm_status gm_card_create(gm_card **card) {
    *card = calloc(1, sizeof **card);
    if (!*card)
        return GM_OUT_OF_MEMORY();
    pthread_mutex_init(&(*card)->lock, NULL);
    (*card)->arena.left = UINT64_MAX; // the counts are limited instead
    return GM_OK;
}

void gm_card_free(gm_card *card) {
    if (!card)
        return;
    if (card->device)
        card->xrt.close_device(card->device);
    gm_arena_release(&card->arena);
    pthread_mutex_destroy(&card->lock);
    free(card);
}

static gm_status keep_text(gm_card *card, const char *text, const char **kept) {
    char *copy = NULL;
    GM_TRY(GM_ARENA_NEW(&card->arena, strlen(text) + 1, copy));
    for (*kept = copy; *text; text++)
        *copy++ = isprint((unsigned char)*text) ? *text : '?';
    return GM_OK;
}

gm_status gm_card_add_unit(gm_card *card, const char *kernel, const char *instance,
                           size_t arguments, gm_compute_unit **unit) {
    if (card->unit_count == GM_CARD_UNITS || arguments > GM_CARD_ARGUMENTS)
        return GM_FAIL(GM_ERROR_INPUT, "a design may have %d compute units of %d arguments at most",
                       GM_CARD_UNITS, GM_CARD_ARGUMENTS);
    gm_compute_unit *made = *unit = &card->units[card->unit_count++];
    *made =
        (gm_compute_unit){.info.argument_count = arguments, .protocol = "ap_ctrl_hs", .card = card};
    GM_TRY(GM_ARENA_NEW(&card->arena, arguments, made->arguments));
    GM_TRY(GM_ARENA_NEW(&card->arena, arguments, made->registers));
    GM_TRY(gm_arena_allocate(&card->arena, arguments, sizeof(gm_array *), &made->arrays));
    made->info.arguments = made->arguments;
    GM_TRY(keep_text(card, kernel, &made->info.name));
    return keep_text(card, instance, &made->info.unit);
}

gm_status gm_card_connect(gm_compute_unit *unit, size_t place, const gm_card_bank *bank) {
    gm_card *card = unit->card;
    gm_card_bank *known = card->banks, *end = known + card->bank_count;
    bool has_namesake = false;
    for (; known < end && known->index != bank->index; known++)
        has_namesake |= !strcmp(known->name, bank->name);
    if (known == card->banks + GM_CARD_BANKS)
        return GM_FAIL(GM_ERROR_INPUT, "a design may use %d banks at most", GM_CARD_BANKS);
    if (known == end) {
        *known = *bank;
        card->bank_count++;
        if (has_namesake)
            gm_append(known->name, sizeof known->name, "#%u", bank->index);
    }
    gm_argument_info *argument = &unit->arguments[place];
    if (!argument->banks)
        GM_TRY(GM_ARENA_NEW(&card->arena, GM_CARD_BANKS, argument->banks));
    for (size_t choice = 0; choice < argument->bank_count; choice++)
        if (argument->banks[choice] == known->name)
            return GM_OK;
    ((const char **)argument->banks)[argument->bank_count++] = known->name;
    return GM_OK;
}

// ---- Types --------------------------------------------------------------------------------------

// A char* stands for bytes of any kind. A long is as on the 64-bit hosts that Vitis runs on.
static bool read_type(const char *declared, bool is_buffer, gm_type *type) {
    static const char *const spellings[] = {
        [GM_FLOAT32] = "|float|",
        [GM_FLOAT64] = "|double|",
        [GM_UINT8] = "|uint8_t|uchar|unsigned char|bool|_Bool|",
        [GM_INT8] = "|int8_t|signed char|char|",
        [GM_UINT16] = "|uint16_t|ushort|unsigned short|unsigned short int|short unsigned int|",
        [GM_INT16] = "|int16_t|short|short int|",
        [GM_UINT32] = "|uint32_t|uint|unsigned|unsigned int|",
        [GM_INT32] = "|int32_t|int|signed int|",
        [GM_UINT64] = ("|uint64_t|ulong|size_t|unsigned long|unsigned long long|unsigned long int|"
                       "unsigned long long int|long unsigned int|long long unsigned int|"),
        [GM_INT64] = "|int64_t|long|long long|long int|long long int|",
    };
    char copy[TEXT_BYTES], plain[TEXT_BYTES] = "|", *rest = NULL;
    snprintf(copy, sizeof copy, "%s", declared);
    for (char *word = strtok_r(copy, " *|", &rest); word; word = strtok_r(NULL, " *|", &rest))
        if (strcmp(word, "const") != 0 && strcmp(word, "volatile") != 0)
            gm_append(plain, sizeof plain, "%s%s", plain[1] ? " " : "", word);
    gm_append(plain, sizeof plain, "|");
    for (size_t index = 0; index < GM_COUNT_OF(spellings); index++)
        if (strstr(spellings[index], plain)) {
            *type = (gm_type)index;
            return !is_buffer || strcmp(plain, "|char|") != 0;
        }
    return false;
}

gm_status gm_card_name_argument(gm_compute_unit *unit, size_t place, const char *name,
                                const char *declared, const char *port) {
    gm_argument_info *argument = &unit->arguments[place];
    gm_card_register *word = &unit->registers[place];
    GM_TRY(keep_text(unit->card, name, &argument->name));
    GM_TRY(keep_text(unit->card, declared, &argument->declared));
    GM_TRY(keep_text(unit->card, port, &word->port));
    if (!word->bytes || word->bytes > GM_CARD_REGISTER_BYTES ||
        word->offset > GM_CARD_REGISTER_BYTES - word->bytes ||
        (argument->is_buffer && word->bytes != sizeof(uint64_t)))
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s's argument %s must lie within %d bytes of registers, and take 8 if it "
                       "is a buffer",
                       unit->info.name, argument->name, GM_CARD_REGISTER_BYTES);
    argument->has_type = read_type(declared, argument->is_buffer, &argument->type) &&
                         gm_type_size(argument->type) <= word->bytes;
    if (!argument->is_buffer && argument->has_type)
        argument->bytes = gm_type_size(argument->type);
    return GM_OK;
}

// ---- XML ----------------------------------------------------------------------------------------

// What follows the next <NAME; NULL where the text or the enclosing element ends first.
static const char *find_tag(const char *text, const char *name, const char *closing) {
    size_t length = strlen(name);
    while (text && (text = strchr(text, '<')) && !gm_starts_with(++text, closing)) {
        if (gm_starts_with(text, "!--"))
            text = strstr(text, "-->");
        else if (gm_starts_with(text, name) && strspn(text + length, SPACES))
            return text + length;
    }
    return NULL;
}

static void unescape(const char *from, const char *end, char *to) {
    static const char *const entities[] = {"<&lt;", ">&gt;", "&&amp;"};
    for (size_t room = TEXT_BYTES - 1; from < end && room; room--, to++) {
        *to = *from++;
        for (size_t index = 0; index < GM_COUNT_OF(entities); index++)
            if (gm_starts_with(from - 1, entities[index] + 1)) {
                *to = *entities[index];
                from += strlen(entities[index]) - 2;
            }
    }
    *to = '\0';
}

// `value` holds TEXT_BYTES, and is empty where the tag has no such attribute.
static const char *attribute(const char *tag, const char *name, char *value) {
    *value = '\0';
    for (const char *end = tag;; end++) {
        const char *key = end + strspn(end, SPACES);
        size_t length = strcspn(key, SPACES "=<>");
        const char *quote = key + length + strspn(key + length, SPACES "=");
        end = *quote == '"' || *quote == '\'' ? strchr(quote + 1, *quote) : NULL;
        if (!end)
            return value;
        if (length == strlen(name) && gm_starts_with(key, name))
            unescape(quote + 1, end, value);
    }
}

// UINT16_MAX, which is too much for any use, where it is missing or no number.
static unsigned number(const char *tag, const char *name) {
    char text[TEXT_BYTES], *end = NULL;
    unsigned long value = strtoul(attribute(tag, name, text), &end, 0);
    return end == text || *end || value > UINT16_MAX ? UINT16_MAX : (unsigned)value;
}

// The host gives neither streams nor local memory.
static const char *next_argument(const char *text) {
    char id[TEXT_BYTES];
    while ((text = find_tag(text, "arg", "/kernel"))) {
        unsigned kind = number(text, "addressQualifier");
        if (kind == UINT16_MAX || (kind <= CONSTANT_BUFFER && *attribute(text, "id", id)))
            break;
    }
    return text;
}

static gm_status read_argument(gm_compute_unit *unit, const char *tag, const char *all) {
    char name[TEXT_BYTES], declared[TEXT_BYTES], port[TEXT_BYTES];
    unsigned id = number(tag, "id"), kind = number(tag, "addressQualifier");
    size_t place = 0;
    for (const char *other = all; (other = next_argument(other));)
        place += number(other, "id") < id;
    gm_card_register *word = &unit->registers[place];
    if (id == UINT16_MAX || kind == UINT16_MAX || word->port)
        return GM_FAIL(GM_ERROR_INPUT,
                       "each <arg> of %s needs an addressQualifier, and an id of its own",
                       unit->info.name);
    *word = (gm_card_register){(int)id, number(tag, "offset"), number(tag, "size"), NULL};
    unit->arguments[place].is_buffer = kind != SCALAR;
    if (kind == SCALAR)
        unit->arguments[place].bytes = GM_MIN(number(tag, "hostSize"), word->bytes);
    return gm_card_name_argument(unit, place, attribute(tag, "name", name),
                                 attribute(tag, "type", declared), attribute(tag, "port", port));
}

gm_status gm_card_add_described(gm_card *card, const char *xml, const char *kernel,
                                const char *instance, gm_compute_unit **unit) {
    char text[TEXT_BYTES];
    while ((xml = find_tag(xml, "kernel", "/root")))
        if (!strcmp(attribute(xml, "name", text), kernel))
            break;
    if (!xml)
        return GM_FAIL(GM_ERROR_INPUT, "no <kernel name=\"%.100s\"> describes the arguments",
                       kernel);
    size_t count = 0;
    for (const char *tag = xml; count <= GM_CARD_ARGUMENTS && (tag = next_argument(tag));)
        count++;
    GM_TRY(gm_card_add_unit(card, kernel, instance, count, unit));
    if (*attribute(xml, "hwControlProtocol", text))
        GM_TRY(keep_text(card, text, &(*unit)->protocol));
    for (const char *tag = xml; (tag = next_argument(tag));)
        GM_TRY(read_argument(*unit, tag, xml));
    return GM_OK;
}
