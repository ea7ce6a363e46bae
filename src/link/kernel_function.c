// SPDX-License-Identifier: Apache-2.0
// Finds the kernel among the functions that preprocessed C or C++ defines. Only declarations are
// read here: the compiler says later what their types are.
#include "base/status.h"
#include "base/text.h"
#include "link/kernel_tools.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct span {
    const char *start, *end;
} span;

typedef struct function {
    span name, parameters, body;
    int rank; // how likely it is to be the kernel
} function;

static bool is_word_letter(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

static span trim(span text) {
    while (text.start < text.end && isspace((unsigned char)*text.start))
        text.start++;
    while (text.end > text.start && isspace((unsigned char)text.end[-1]))
        text.end--;
    return text;
}

static span last_word(span text) {
    text = trim(text);
    span word = {text.end, text.end};
    while (word.start > text.start && is_word_letter(word.start[-1]))
        word.start--;
    return word;
}

static bool is(span word, const char *text) {
    size_t length = strlen(text);
    return (size_t)(word.end - word.start) == length && !strncasecmp(word.start, text, length);
}

// Moves on to the next word; false where there is none.
static bool next_word(span *word, const char *end) {
    for (word->start = word->end; word->start < end && !is_word_letter(*word->start);)
        word->start++;
    for (word->end = word->start; word->end < end && is_word_letter(*word->end);)
        word->end++;
    return word->start < end;
}

static bool has_word(span text, const char *wanted) {
    for (span word = {text.start, text.start}; next_word(&word, text.end);)
        if (is(word, wanted))
            return true;
    return false;
}

static bool copy(span text, char *to) {
    text = trim(text);
    int length = snprintf(to, GM_PORT_TEXT_BYTES, "%.*s", (int)(text.end - text.start), text.start);
    for (; *to; to++)
        *to = isspace((unsigned char)*to) ? ' ' : *to;
    return length < GM_PORT_TEXT_BYTES;
}

// Blanks the system's headers, line markers and the insides of literals. Pragmas stay.
static void keep_own_code(char *text) {
    bool is_system = false;
    for (char *end = NULL; *text; text = end + !!*end) {
        end = strchrnul(text, '\n');
        bool is_marker = text[0] == '#' && text[1] == ' ';
        const char *flags = is_marker ? memrchr(text, '"', (size_t)(end - text)) : NULL;
        if (flags) // a macro of the system's, used in the user's file, has the flag too
            is_system = memchr(flags, '3', (size_t)(end - flags)) &&
                        !memmem(text, (size_t)(end - text), "\"src/", 5);
        if (is_marker || is_system)
            memset(text, ' ', (size_t)(end - text));
        for (char quote = 0; text < end; text++) {
            bool is_inside = quote && *text != quote;
            if (is_inside && *text == '\\' && text + 1 < end)
                *text++ = ' ';
            if (is_inside)
                *text = ' ';
            else if (*text == '"' || *text == '\'')
                quote = quote ? '\0' : *text;
        }
    }
}

// The next line from `after` on that is `#pragma HLS INTERFACE`; empty where there is none.
static span next_interface(const char *after, const char *end) {
    for (span line = {after, after}; line.end < end;) {
        line.start = memchr(line.end, '#', (size_t)(end - line.end));
        if (!line.start)
            break;
        line.end = strchrnul(line.start, '\n');
        if (has_word(line, "HLS") && has_word(line, "INTERFACE"))
            return line;
    }
    return (span){end, end};
}

static span setting(span line, const char *key) {
    for (span word = {line.start, line.start}; next_word(&word, line.end);)
        if (is(word, key) && word.end[strspn(word.end, " \t")] == '=' && next_word(&word, line.end))
            return word;
    return (span){line.end, line.end};
}

// `head` is all that stands between the last declaration and a body.
static bool read_head(span head, function *found) {
    head = trim(head);
    if (head.start == head.end || head.end[-1] != ')')
        return false;
    const char *open = head.end - 1;
    for (int depth = 1; depth && open > head.start;) {
        open--;
        depth += (*open == ')') - (*open == '(');
    }
    found->name = last_word((span){head.start, open});
    found->parameters = (span){open + 1, head.end - 1};
    span before = {head.start, found->name.start};
    return found->name.start < found->name.end && !is(found->name, "main") &&
           !has_word(before, "static") && !has_word(before, "inline") &&
           !has_word(before, "template") && !memchr(before.start, '=', before.end - before.start);
}

static int rank(const gm_kernel_source *source, const function *found) {
    span line = next_interface(found->body.start, found->body.end);
    int points = line.start < line.end ? 3 : 1;
    size_t length = (size_t)(found->name.end - found->name.start);
    for (size_t index = 0; index < source->files.count; index++) {
        const char *file = source->files.all[index];
        if (!strncmp(file, found->name.start, length) && file[length] == '.')
            return points + 1;
    }
    return points;
}

static gm_status find_function(const gm_kernel_source *source, const char *text, function *best) {
    const char *head = text, *body = text;
    bool is_tied = false;
    for (size_t depth = 0; *text; text++) {
        span before = {head, text};
        if (*text == '{' && !depth && trim(before).end > head && trim(before).end[-1] == '"') {
            head = text + 1; // extern "C"
        } else if (*text == '{') {
            body = depth++ ? body : text;
        } else if (*text == '}' && depth == 1) {
            function found = {.body = {body, text}};
            found.rank = read_head((span){head, body}, &found) ? rank(source, &found) : 0;
            is_tied = found.rank == best->rank || (is_tied && found.rank < best->rank);
            *best = found.rank > best->rank ? found : *best;
        }
        depth -= *text == '}' && depth;
        if (!depth && (*text == '}' || *text == ';'))
            head = text + 1;
    }
    if (!best->rank || is_tied)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s has %s could be the kernel; name the file after it, or make it the only "
                       "one that is not static",
                       source->folder, best->rank ? "several functions that" : "no function that");
    return GM_OK;
}

static bool read_parameter(span text, gm_kernel_port *port) {
    size_t length = (size_t)(text.end - text.start);
    const char *bracket = memchr(text.start, '[', length), *star = memchr(text.start, '*', length);
    span name = last_word((span){text.start, bracket ? bracket : text.end});
    star = star && star < name.start ? star : NULL;
    span type = {text.start, star ? star : name.start};
    port->is_pointer = bracket || star;
    return copy(name, port->name) && copy(type, port->type) &&
           copy((span){name.end, text.end}, port->dimensions) && *port->name && *port->type &&
           !strpbrk(port->type, "&(\"") &&
           !(star && (bracket || memchr(star + 1, '*', (size_t)(name.start - star - 1))));
}

static gm_status read_parameters(gm_kernel_source *source, span all) {
    if (trim(all).start == all.end || is(trim(all), "void"))
        return GM_OK;
    int depth = 0;
    for (span one = {all.start, all.start}; one.end <= all.end; one.end++) {
        if (one.end < all.end && (*one.end != ',' || depth)) {
            depth += !!strchr("([<", *one.end) - !!strchr(")]>", *one.end);
            continue;
        }
        if (source->port_count == GM_MAX_KERNEL_PORTS ||
            !read_parameter(one, &source->ports[source->port_count++]))
            return GM_FAIL(GM_ERROR_INPUT,
                           "%s: parameter %zu of %s must be a named value, pointer or array",
                           source->folder, source->port_count, source->name);
        one.start = one.end + 1;
    }
    return GM_OK;
}

static gm_status describe(gm_kernel_source *source, const char *text) {
    function kernel = {0};
    GM_TRY(find_function(source, text, &kernel));
    copy(kernel.name, source->name);
    GM_TRY(read_parameters(source, kernel.parameters));
    source->is_buffer_kernel =
        source->port_count != 2 || !source->ports[0].is_pointer || !source->ports[1].is_pointer;
    for (span line = {NULL, kernel.body.start}; line.end < kernel.body.end;) {
        line = next_interface(line.end, kernel.body.end);
        if (!has_word(line, "m_axi"))
            continue;
        source->is_buffer_kernel = true;
        for (size_t index = 0; index < source->port_count; index++)
            if (is(setting(line, "port"), source->ports[index].name))
                copy(setting(line, "bundle"), source->ports[index].bundle);
    }
    return GM_OK;
}

static gm_status write_includes(FILE *stream, const void *context) {
    const gm_names *files = context;
    for (size_t index = 0; index < files->count; index++)
        fprintf(stream, "#include \"src/%s\"\n", files->all[index]);
    return GM_OK;
}

gm_status gm_kernel_read_function(gm_kernel_source *source) {
    char *text = NULL;
    GM_TRY(gm_kernel_write_scratch(source, "sources.h", write_includes, &source->files));
    GM_TRY(gm_kernel_run(
        source, gm_kernel_compiler(source), "kernel.i",
        (const char *const[]){"-E", "-x", source->is_cpp ? "c++" : "c", "sources.h", NULL}));
    GM_TRY(gm_kernel_read_scratch(source, "kernel.i", &text));
    keep_own_code(text);
    gm_status status = describe(source, text);
    free(text);
    // A slip of the pen is better told by the compiler.
    if (status != GM_OK)
        GM_TRY(
            gm_kernel_run(source, gm_kernel_compiler(source), "output",
                          (const char *const[]){"-fsyntax-only", "-x", source->is_cpp ? "c++" : "c",
                                                "sources.h", NULL}));
    return status;
}
