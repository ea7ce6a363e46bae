// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"

#include "report.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_OPTIONS = 48,
    FIRST_LONG_CODE = 256,
};

static cli_option help_option = {"help", NULL, "print this text", .letter = 'h'};

typedef struct option_list {
    cli_option *options[MAX_OPTIONS + CLI_MAX_OPERANDS];
    size_t count;
} option_list;

static option_list given; // the options and operands of the command that runs

// ---- Files --------------------------------------------------------------------------------------

static bool is_standard_stream(const char *path) {
    return !strcmp(path, "-");
}

// A file, or the name that a new one will have in its folder.
typedef struct identity {
    struct stat file;
    const char *new_name;
} identity;

static bool identify(const cli_option *option, identity *found) {
    const char *path = option->value;
    found->new_name = "";
    if (is_standard_stream(path))
        return option->role == CLI_INPUT && fstat(STDIN_FILENO, &found->file) == 0 &&
               S_ISREG(found->file.st_mode);
    if (stat(path, &found->file) == 0)
        return S_ISREG(found->file.st_mode);
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    char *variable = strrchr(copy, ':'); // of FILE.mat:NAME
    if (variable && option->role == CLI_INPUT) {
        *variable = '\0';
        return stat(copy, &found->file) == 0;
    }
    const char *slash = strrchr(path, '/');
    found->new_name = slash ? slash + 1 : path;
    return stat(dirname(copy), &found->file) == 0;
}

static bool is_same_file(const cli_option *one, const cli_option *other) {
    identity a, b;
    if (one->role == other->role && is_standard_stream(one->value))
        return is_standard_stream(other->value);
    return identify(one, &a) && identify(other, &b) && a.file.st_dev == b.file.st_dev &&
           a.file.st_ino == b.file.st_ino && !strcmp(a.new_name, b.new_name);
}

static cli_status check_outputs(const option_list *all) {
    for (size_t index = 0; index < all->count; index++) {
        const cli_option *output = all->options[index];
        if (output->role != CLI_OUTPUT || !output->value)
            continue;
        for (size_t other = 0; other < all->count; other++) {
            const cli_option *file = all->options[other];
            if (other != index && file->role != CLI_SETTING && file->value &&
                file->successor != output && is_same_file(output, file))
                return CLI_FAIL(CLI_WRONG_USAGE, "%s: --%s would overwrite %s; name another file",
                                output->value, output->name,
                                file->role == CLI_INPUT ? "an input" : "another output");
        }
        CLI_TRY(cli_check(gm_file_check_writable(output->value)));
    }
    return CLI_DONE;
}

size_t cli_count_inputs(const char *text) {
    size_t count = 0;
    for (size_t index = 0; index < given.count; index++) {
        const cli_option *option = given.options[index];
        count += option->role == CLI_INPUT && option->value && strcasestr(option->value, text);
    }
    return count;
}

// ---- Parsing ------------------------------------------------------------------------------------

static void print_help(const cli_command *command, const option_list *all) {
    printf("Usage: gatemill %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
           command->purpose);
    for (size_t index = 0; index < all->count; index++) {
        const cli_option *option = all->options[index];
        cli_words letter = option->letter ? cli_format("-%c,", option->letter) : (cli_words){""};
        cli_words form =
            cli_format("--%s %s", option->name, option->argument ? option->argument : "");
        printf("  %3s %-22s %s\n", letter.text, form.text, option->help);
    }
}

static cli_status read_options(const cli_command *command, int count, char **words,
                               const option_list *all) {
    struct option longs[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 2] = ":", *letter = letters + 1;
    for (size_t index = 0; index < all->count; index++) {
        const cli_option *option = all->options[index];
        longs[index] =
            (struct option){option->name, option->argument != NULL, NULL,
                            option->letter ? option->letter : FIRST_LONG_CODE + (int)index};
        if (option->letter)
            letter += sprintf(letter, "%c%s", option->letter, option->argument ? ":" : "");
    }
    for (int code; (code = getopt_long(count, words, letters, longs, NULL)) != -1;) {
        if (code == ':')
            return CLI_FAIL(CLI_WRONG_USAGE, "%s needs a value; see gatemill %s --help",
                            words[optind - 1], command->name);
        if (code == '?') {
            bool is_letter = optopt > 0 && optopt < FIRST_LONG_CODE && !strchr(letters, optopt);
            return CLI_FAIL(
                CLI_WRONG_USAGE, "%s has no option %s; see gatemill %s --help", command->name,
                is_letter ? cli_format("-%c", optopt).text : words[optind - 1], command->name);
        }
        for (size_t index = 0; index < all->count; index++)
            if (longs[index].val == code)
                all->options[index]->value = optarg ? optarg : "";
    }
    return CLI_DONE;
}

cli_status cli_parse(const cli_command *command, int count, char **words, char ***operands) {
    bool uses_device = false;
    for (cli_option *const *option = command->options; option && *option; option++) {
        given.options[given.count++] = *option;
        uses_device |= !strcmp((*option)->name, "device");
    }
    if (uses_device) {
        given.options[given.count++] = &cli_trace_option;
        given.options[given.count++] = &cli_waves_option;
    }
    given.options[given.count++] = &cli_report_option;
    given.options[given.count++] = &cli_quiet_option;
    given.options[given.count++] = &help_option;
    CLI_TRY(read_options(command, count, words, &given));
    if (help_option.value) {
        print_help(command, &given);
        return CLI_DONE;
    }

    static cli_option inputs[CLI_MAX_OPERANDS];
    int next = optind;
    for (size_t index = 0; command->operands[index]; index++) {
        if (next == count)
            return CLI_FAIL(CLI_WRONG_USAGE, "%s is missing; usage: gatemill %s %s",
                            command->operands[index], command->name, command->usage);
        inputs[index] = (cli_option){.role = CLI_INPUT, .value = words[next++]};
        given.options[given.count++] = &inputs[index];
    }
    if (next < count)
        return CLI_FAIL(CLI_WRONG_USAGE, "\"%s\" is one argument too many; usage: gatemill %s %s",
                        words[next], command->name, command->usage);
    CLI_TRY(check_outputs(&given));
    *operands = words + optind;
    return CLI_DONE;
}

// ---- Values -------------------------------------------------------------------------------------

static cli_status refuse_value(const cli_option *option, const char *value, const char *expected) {
    return CLI_FAIL(CLI_WRONG_USAGE, "--%s takes %s, not \"%s\"", option->name, expected,
                    cli_printable(value).text);
}

static bool read_fraction(const char *text, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    if (end != text && *end == '/') {
        text = end + 1;
        *value /= strtod(text, &end);
    }
    return end != text && !*end && isfinite(*value);
}

cli_status cli_read_count(const cli_option *option, size_t *count) {
    if (!option->value)
        return CLI_DONE;
    char *end = NULL;
    errno = 0;
    long value = strtol(option->value, &end, 10);
    if (errno || *end || value < 1)
        return refuse_value(option, option->value, "a whole number from 1");
    *count = (size_t)value;
    return CLI_DONE;
}

cli_status cli_read_seed(const cli_option *option, uint32_t *seed) {
    char *end = NULL;
    if (!option->value)
        return CLI_DONE;
    long long value = strtoll(option->value, &end, 10);
    if (*end || end == option->value || value < 0 || value > UINT32_MAX)
        return refuse_value(option, option->value, "a whole number from 0 to 4294967295");
    *seed = (uint32_t)value;
    return CLI_DONE;
}

cli_status cli_read_positive(const cli_option *option, double *value) {
    if (option->value && !(read_fraction(option->value, value) && *value > 0))
        return refuse_value(option, option->value, "a number above 0");
    return CLI_DONE;
}

cli_status cli_read_choice(const cli_option *option, unsigned *choice) {
    if (!option->value)
        return CLI_DONE;
    const char *word = option->argument;
    for (unsigned place = 0; *word; place++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(option->value) && !memcmp(word, option->value, length)) {
            *choice = place;
            return CLI_DONE;
        }
        word += length + (word[length] == '|');
    }
    return refuse_value(option, option->value, option->argument);
}

cli_status cli_read_list(const cli_option *option, cli_list *list) {
    *list = (cli_list){0};
    if (!option->value)
        return CLI_DONE;
    size_t count = 1, bytes = strlen(option->value) + 1;
    for (const char *byte = option->value; *byte; byte++)
        count += *byte == ',';
    list->parts = malloc(count * sizeof *list->parts + bytes);
    if (!list->parts)
        return CLI_OUT_OF_MEMORY();
    for (char *rest = memcpy(list->parts + count, option->value, bytes); rest;) {
        char *part = strsep(&rest, ",");
        list->parts[list->count++] = part + strspn(part, " ");
    }
    return CLI_DONE;
}

cli_status cli_read_numbers(const cli_option *option, double **values, size_t *count) {
    cli_list list;
    CLI_TRY(cli_read_list(option, &list));
    *count = list.count;
    *values = calloc(list.count + 1, sizeof **values);
    cli_status status = *values ? CLI_DONE : CLI_OUT_OF_MEMORY();
    for (size_t index = 0; index < list.count && status == CLI_DONE; index++)
        if (!read_fraction(list.parts[index], &(*values)[index]))
            status = refuse_value(option, list.parts[index], "numbers, such as 0.5 or 1/255");
    free(list.parts);
    return status;
}

cli_status cli_require_file(const cli_option *option) {
    if (option->value && is_standard_stream(option->value))
        return refuse_value(option, option->value, "a file, as standard output is in use");
    return CLI_DONE;
}
