// SPDX-License-Identifier: Apache-2.0
#include "board/vendor_report.h"

#include "base/folder.h"
#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "table/decimal.h"

#include <cjson/cJSON.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>

enum {
    MAX_REPORT_BYTES = 256 << 20,
    COPY_SECONDS = 2, // a copied folder's files get their dates in any order
    MAX_COLUMNS = 8,
    LINE_BYTES = 1024,
};

typedef enum topic {
    UTILISATION,
    TIMING,
    POWER,
    TOPIC_COUNT,
} topic;

typedef struct report {
    const char *text;
    char source[sizeof((gm_figure *)0)->source];
    gm_resources *resources;
} report;

// ---- Lines, cells and numbers -------------------------------------------------------------------

typedef struct row {
    size_t count;
    char *cells[MAX_COLUMNS];
    char text[LINE_BYTES];
} row;

static const char *next_line(const char *text) {
    text += strcspn(text, "\r\n");
    return text + (*text == '\r' && text[1] == '\n') + (*text != '\0');
}

// Splits a line into trimmed cells, and drops the empty ones.
static void split(const char *line, const char *separators, row *cells) {
    size_t length = GM_MIN(strcspn(line, "\r\n"), sizeof cells->text - 1);
    memcpy(cells->text, line, length);
    cells->text[length] = '\0';
    cells->count = 0;
    for (char *rest = cells->text; rest && cells->count < MAX_COLUMNS;) {
        char *cell = strsep(&rest, separators);
        cell += strspn(cell, " \t");
        for (size_t end = strlen(cell); end && strchr(" \t*", cell[end - 1]);)
            cell[--end] = '\0';
        if (*cell)
            cells->cells[cells->count++] = cell;
    }
}

// Reads "21.5", or Quartus's "41,910" and "2,158.87 mW". NAN where the cell starts otherwise.
static double number(const char *cell) {
    char digits[32];
    size_t length = 0;
    for (; *cell && strchr("0123456789-.,", *cell) && length < sizeof digits; cell++) {
        if (*cell != ',')
            digits[length++] = *cell;
        else if (strspn(cell + 1, "0123456789") != 3)
            return NAN;
    }
    double value = 0;
    bool is_whole = gm_decimal_parse(digits, digits + length, '.', &value) == digits + length;
    return is_whole && (!*cell || *cell == ' ') ? value : NAN;
}

// Finds the first row with the name, or its other spelling, and at least one more cell.
static gm_status find_row(const report *file, const char *separators, const char *name,
                          const char *other_name, row *cells) {
    for (const char *line = file->text; *line; line = next_line(line)) {
        split(line, separators, cells);
        if (cells->count > 1 && (!strcmp(cells->cells[0], name) ||
                                 (other_name && !strcmp(cells->cells[0], other_name))))
            return line[strcspn(line, "\r\n")]
                       ? GM_OK
                       : GM_FAIL(GM_ERROR_INPUT, "the file is cut short in its row \"%s\"", name);
    }
    return GM_FAIL(GM_ERROR_INPUT, "the row \"%s\" is missing", name);
}

static gm_status read_cell(const row *cells, size_t column, double *value) {
    *value = column < cells->count ? number(cells->cells[column]) : NAN;
    return *value >= 0 ? GM_OK
                       : GM_FAIL(GM_ERROR_INPUT, "the row \"%s\" lacks a number", cells->cells[0]);
}

static void set_figure(gm_figure *figure, double value, const report *file) {
    *figure = (gm_figure){.value = value};
    gm_append(figure->source, sizeof figure->source, "%s", file->source);
}

// ---- Utilisation and power ----------------------------------------------------------------------

static gm_status read_usage(const report *file, const row *cells, size_t capacity_column,
                            gm_resource resource) {
    gm_usage *usage = &file->resources->usage[resource];
    set_figure(&usage->used, 0, file);
    GM_TRY(read_cell(cells, 1, &usage->used.value));
    return capacity_column ? read_cell(cells, capacity_column, &usage->capacity) : GM_OK;
}

// | Slice LUTs | used | fixed | prohibited, since 2021 | available | per cent |
static gm_status read_vivado_utilisation(const report *file) {
    static const char *const NAMES[GM_RESOURCE_COUNT][2] = {{"Slice LUTs", "CLB LUTs"},
                                                            {"Slice Registers", "CLB Registers"},
                                                            {"DSPs"},
                                                            {"Block RAM Tile"},
                                                            {"URAM"}};
    for (gm_resource resource = 0; resource < GM_RESOURCE_COUNT; resource++) {
        row cells;
        if (resource == GM_URAM && !strstr(file->text, "| URAM"))
            continue;
        GM_TRY(find_row(file, "|", NAMES[resource][0], NAMES[resource][1], &cells));
        GM_TRY(read_usage(file, &cells, GM_MAX(cells.count, 5) - 2, resource));
    }
    return GM_OK;
}

// Total DSP Blocks : used / available ( per cent )
static gm_status read_quartus_utilisation(const report *file) {
    static const char *const NAMES[GM_RESOURCE_COUNT] = {
        "Logic utilization (in ALMs)", "Total registers", "Total DSP Blocks", "Total RAM Blocks"};
    for (gm_resource resource = 0; resource <= GM_BRAM; resource++) {
        row cells;
        GM_TRY(find_row(file, ":;/", NAMES[resource], NULL, &cells));
        GM_TRY(read_usage(file, &cells, resource == GM_FF ? 0 : 2, resource));
    }
    gm_usage *usage = file->resources->usage;
    usage[GM_LUT].unit = "ALM";
    usage[GM_FF].capacity = 4 * usage[GM_LUT].capacity;
    return GM_OK;
}

static gm_status read_power(const report *file) {
    row cells;
    double power = 0;
    GM_TRY(find_row(file, "|:;", "Total On-Chip Power (W)", "Total Thermal Power Dissipation",
                    &cells));
    GM_TRY(read_cell(&cells, 1, &power));
    set_figure(&file->resources->watts, strstr(cells.cells[1], "mW") ? power / 1000 : power, file);
    return GM_OK;
}

// ---- Timing -------------------------------------------------------------------------------------

// A design has the vendor's clocks too. The one that ranks highest is taken for the engine's.
typedef struct clock_choice {
    char name[LINE_BYTES];
    double rank, value;
} clock_choice;

static void consider(clock_choice *best, const char *name, double rank, double value) {
    if (!isnan(value) && rank > best->rank) {
        *best = (clock_choice){.rank = rank, .value = value};
        gm_append(best->name, sizeof best->name, "%s", name);
    }
}

static gm_status set_fmax(const report *file, const clock_choice *clock, double mhz, bool is_met) {
    gm_resources *resources = file->resources;
    if (!*clock->name) {
        gm_append(resources->warnings, sizeof resources->warnings,
                  "no clock has timed paths (%s); constrain one\n", file->source);
        return GM_OK;
    }
    if (!(mhz > 0 && isfinite(mhz)))
        return GM_FAIL(GM_ERROR_INPUT, "the clock %s has no valid period", clock->name);
    set_figure(&resources->fmax_mhz, round(mhz * 100) / 100, file);
    gm_append(resources->fmax_mhz.source, sizeof resources->fmax_mhz.source, ", clock %s",
              clock->name);
    if (!is_met)
        gm_append(resources->warnings, sizeof resources->warnings,
                  "the design misses its timing constraints (%s)\n", file->source);
    return GM_OK;
}

// The first line of a Vivado section, after its heading. The next heading starts with |.
static const char *section(const char *text, const char *heading) {
    const char *found = strstr(text, heading);
    return found ? next_line(next_line(found)) : "";
}

// The clock is Vitis's for kernels, or else the one with most endpoints.
static gm_status read_vivado_timing(const report *file) {
    clock_choice clock = {.rank = -INFINITY};
    row cells;
    // clock, worst slack, total slack, failing endpoints, all endpoints, then the same for hold
    for (const char *line = section(file->text, "| Intra Clock Table"); *line && *line != '|';
         line = next_line(line)) {
        split(line, " \t", &cells);
        if (cells.count == MAX_COLUMNS)
            consider(&clock, cells.cells[0],
                     strstr(cells.cells[0], "clk_kernel_00") ? INFINITY : number(cells.cells[4]),
                     number(cells.cells[1]));
    }
    // clock, rise, fall, period, frequency
    double period = NAN;
    for (const char *line = section(file->text, "| Clock Summary"); *line && *line != '|';
         line = next_line(line)) {
        split(line, " \t", &cells);
        if (cells.count == 5 && !strcmp(cells.cells[0], clock.name))
            period = number(cells.cells[3]);
    }
    return set_fmax(file, &clock, 1000 / (period - clock.value),
                    !strstr(file->text, "Timing constraints are not met"));
}

// The clock is a PLL's output where there is one. Of those, and of all corners, the slowest counts.
static gm_status read_quartus_timing(const report *file) {
    clock_choice clock = {.rank = -INFINITY};
    bool is_in_table = false;
    for (const char *line = file->text; *line; line = next_line(line)) {
        row cells; // Fmax, restricted Fmax, clock, note
        split(line, ";", &cells);
        if (*line == ';' && cells.count == 1)
            is_in_table = strstr(cells.cells[0], "Fmax Summary");
        if (is_in_table && cells.count >= 3 && strstr(cells.cells[0], " MHz")) {
            double mhz = number(cells.cells[1]);
            consider(&clock, cells.cells[2], strstr(cells.cells[2], "|divclk") ? 1 / mhz : -mhz,
                     mhz);
        }
    }
    return set_fmax(file, &clock, clock.value, !strstr(file->text, "Timing requirements not met"));
}

// ---- nextpnr, whose one report has both
// -----------------------------------------------------------

static double json_number(const cJSON *object, const char *name) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, name));
}

static gm_status read_nextpnr_figures(const report *file, const cJSON *json) {
    static const char *const NAMES[] = {"TRELLIS_COMB", "TRELLIS_FF", "MULT18X18D", "DP16KD"};
    for (size_t resource = 0; resource < GM_COUNT_OF(NAMES); resource++) {
        const cJSON *counts =
            cJSON_GetObjectItem(cJSON_GetObjectItem(json, "utilization"), NAMES[resource]);
        gm_usage *usage = &file->resources->usage[resource];
        set_figure(&usage->used, json_number(counts, "used"), file);
        usage->capacity = json_number(counts, "available");
        if (!(usage->used.value >= 0 && usage->capacity > 0 &&
              isfinite(usage->used.value + usage->capacity)))
            return GM_FAIL(GM_ERROR_INPUT, "it has no count of %s", NAMES[resource]);
    }
    // The clock with the least to spare.
    clock_choice clock = {.rank = -INFINITY};
    const cJSON *clocks = cJSON_GetObjectItem(json, "fmax");
    for (const cJSON *each = cJSON_IsObject(clocks) ? clocks->child : NULL; each;
         each = each->next) {
        const char *name = each->string;
        name += gm_starts_with(name, "$glbnet$") ? strlen("$glbnet$") : 0;
        double mhz = json_number(each, "achieved");
        consider(&clock, name, json_number(each, "constraint") / mhz, mhz);
    }
    return set_fmax(file, &clock, clock.value, clock.rank <= 1);
}

static gm_status read_nextpnr(const report *file) {
    cJSON *json = cJSON_Parse(file->text);
    gm_status status =
        json ? read_nextpnr_figures(file, json) : GM_FAIL(GM_ERROR_INPUT, "it is not whole JSON");
    cJSON_Delete(json);
    return status;
}

// ---- Files --------------------------------------------------------------------------------------

static const struct format {
    const char *mark, *tool;
    const char *ending; // follows the last figure, where a table could be cut short unnoticed
    topic about;
    gm_status (*read)(const report *file);
} FORMATS[] = {
    {"Utilization Design Information", "Vivado", "", UTILISATION, read_vivado_utilisation},
    {"| Design Timing Summary", "Vivado", "| Inter Clock Table", TIMING, read_vivado_timing},
    {"Total On-Chip Power", "Vivado", "", POWER, read_power},
    {"Power Analyzer Status", "Quartus", "", POWER, read_power},
    {"Fitter Status", "Quartus", "", UTILISATION, read_quartus_utilisation},
    {"Fmax Summary", "Quartus", "Analyzer was successful", TIMING, read_quartus_timing},
    {"\"critical_paths\"", "nextpnr", "", UTILISATION, read_nextpnr},
};

typedef struct candidate {
    const struct format *format;
    char *text;
    time_t changed;
    char name[PATH_MAX];
} candidate;

typedef struct survey {
    const char *folder;
    time_t design_changed;
    gm_resources *resources;
    candidate newest[TOPIC_COUNT];
} survey;

static void leave_unread(const survey *all, const char *name, const char *reason) {
    gm_append(all->resources->warnings, sizeof all->resources->warnings, "%s was left unread: %s\n",
              name, reason);
}

static gm_status examine(survey *all, const char *subfolder, const char *file_name) {
    candidate found = {.format = FORMATS};
    char path[PATH_MAX];
    struct stat file;
    GM_TRY(gm_path_join(found.name, subfolder, file_name));
    GM_TRY(gm_path_join(path, all->folder, found.name));
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return GM_OK;
    found.changed = file.st_mtime;
    if (found.changed + COPY_SECONDS < all->design_changed) {
        leave_unread(all, found.name, "the design has changed since");
        return GM_OK;
    }
    GM_TRY(gm_file_read_text(path, MAX_REPORT_BYTES, &found.text));
    while (found.format < FORMATS + GM_COUNT_OF(FORMATS) && !strstr(found.text, found.format->mark))
        found.format++;
    if (found.format == FORMATS + GM_COUNT_OF(FORMATS)) {
        leave_unread(
            all, found.name,
            "it is no utilisation, timing or power report as Vivado, Quartus or nextpnr writes it");
    } else {
        candidate *newest = &all->newest[found.format->about], older = *newest;
        if (!older.text || older.changed <= found.changed) {
            *newest = found;
            found.text = older.text;
        }
    }
    free(found.text);
    return GM_OK;
}

static gm_status examine_all(survey *all, const char *subfolder) {
    char path[PATH_MAX];
    gm_names names;
    GM_TRY(gm_path_join(path, all->folder, subfolder));
    GM_TRY(gm_folder_list(path, "@(*.rpt|*.summary|nextpnr.json)", &names));
    gm_status status = GM_OK;
    for (size_t index = 0; index < names.count && status == GM_OK; index++)
        status = examine(all, subfolder, names.all[index]);
    gm_names_free(&names);
    return status;
}

static gm_status read_candidate(const survey *all, const candidate *found) {
    report file = {.text = found->text, .resources = all->resources};
    gm_append(file.source, sizeof file.source, "reported by %s in %s", found->format->tool,
              found->name);
    if (!strstr(found->text, found->format->ending))
        gm_set_error("it ends before \"%s\"", found->format->ending);
    else if (found->format->read(&file) == GM_OK)
        return GM_OK;
    char path[PATH_MAX], reason[GM_MESSAGE_BYTES] = "";
    gm_append(reason, sizeof reason, "%s", gm_last_error());
    GM_TRY(gm_path_join(path, all->folder, found->name));
    return GM_FAIL(GM_ERROR_INPUT, "%s: %s; build again, or remove the file", path, reason);
}

gm_status gm_vendor_reports_read(const char *folder, time_t design_changed,
                                 gm_resources *resources) {
    survey all = {.folder = folder, .design_changed = design_changed, .resources = resources};
    gm_status status = examine_all(&all, "");
    if (status == GM_OK)
        status = examine_all(&all, "reports");
    for (const candidate *found = all.newest; found < all.newest + TOPIC_COUNT; found++) {
        if (found->text && status == GM_OK)
            status = read_candidate(&all, found);
        free(found->text);
    }
    return status;
}
