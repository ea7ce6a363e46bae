// SPDX-License-Identifier: Apache-2.0
// model.json and model_io.h: what a host needs to use the circuit.
#include "hdl/circuit.h"

#include "base/status.h"

#include <cjson/cJSON.h>
#include <string.h>

typedef struct number_text {
    char text[32];
} number_text;

// Reads back exactly, which cJSON's own numbers do not, and has a point in any locale.
static number_text exactly(double value) {
    number_text number;
    snprintf(number.text, sizeof number.text, "%.17g", value);
    for (char *comma = number.text; (comma = strchr(comma, ','));)
        *comma = '.';
    return number;
}

static bool scales_on_host(const gm_circuit *circuit) {
    return circuit->head != GM_HEAD_NONE &&
           !gm_feature_map_is_identity(&circuit->host_map, (uint32_t)circuit->info.outputs);
}

static cJSON *add_entry(cJSON *list) {
    cJSON *entry = list ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(list, entry);
    return entry;
}

static bool add_scaling(cJSON *entry, double scale, double offset) {
    return cJSON_AddRawToObject(entry, "scale", exactly(scale).text) &&
           cJSON_AddRawToObject(entry, "offset", exactly(offset).text);
}

static bool add_fields(cJSON *json, const char *name, const gm_field *fields, size_t count) {
    cJSON *list = cJSON_AddArrayToObject(json, name);
    for (const gm_field *field = fields; field < fields + count; field++) {
        cJSON *entry = add_entry(list);
        if (!cJSON_AddNumberToObject(entry, "bits", field->bits) ||
            !cJSON_AddBoolToObject(entry, "signed", field->is_signed) ||
            !add_scaling(entry, field->scale, field->offset) ||
            (field->is_whole && !cJSON_AddTrueToObject(entry, "whole")))
            return false;
    }
    return true;
}

static bool add_texts(cJSON *json, const char *name, const char *const *texts, size_t count) {
    cJSON *list = cJSON_AddArrayToObject(json, name);
    for (size_t index = 0; list && index < count; index++)
        if (!cJSON_AddItemToArray(list, cJSON_CreateString(texts[index])))
            return false;
    return list;
}

static bool add_host_steps(cJSON *json, const gm_circuit *circuit) {
    const char *steps[] = {circuit->info.host_step, "scale"};
    bool scales = scales_on_host(circuit);
    cJSON *list = scales ? cJSON_AddArrayToObject(json, "host_scaling") : NULL;
    for (size_t output = 0; scales && output < circuit->info.outputs; output++)
        if (!add_scaling(add_entry(list), circuit->host_map.scale[output],
                         circuit->host_map.offset[output]))
            return false;
    return add_texts(json, "host_steps", steps, (circuit->head != GM_HEAD_NONE) + scales);
}

static bool describe(cJSON *json, const gm_circuit *circuit) {
    const gm_circuit_info *info = &circuit->info;
    return cJSON_AddStringToObject(json, "name", info->name) &&
           cJSON_AddStringToObject(json, "language", info->language) &&
           cJSON_AddStringToObject(json, "family", info->family) &&
           cJSON_AddStringToObject(json, "source", info->source) &&
           cJSON_AddStringToObject(json, "bench", circuit->language->bench) &&
           cJSON_AddStringToObject(json, "emits", info->emits_labels ? "labels" : "values") &&
           cJSON_AddNumberToObject(json, "input_bits", (double)info->input_bits) &&
           cJSON_AddNumberToObject(json, "output_bits", (double)info->output_bits) &&
           cJSON_AddNumberToObject(json, "clock_mhz", info->clock_mhz) &&
           cJSON_AddNumberToObject(json, "latency_cycles", info->latency_cycles) &&
           cJSON_AddNumberToObject(json, "adders", (double)info->size.adders) &&
           cJSON_AddNumberToObject(json, "tolerance", info->tolerance) &&
           cJSON_AddNumberToObject(json, "max_error", info->max_error) &&
           add_host_steps(json, circuit) &&
           (!circuit->class_names ||
            add_texts(json, "classes", circuit->class_names, circuit->classes)) &&
           add_fields(json, "inputs", circuit->inputs, info->inputs) &&
           add_fields(json, "outputs", circuit->outputs, info->outputs);
}

gm_status gm_write_manifest(FILE *stream, const void *context) {
    cJSON *json = cJSON_CreateObject();
    char *text = describe(json, context) ? cJSON_Print(json) : NULL;
    cJSON_Delete(json);
    if (!text)
        return GM_OUT_OF_MEMORY();
    fprintf(stream, "%s\n", text);
    cJSON_free(text);
    return GM_OK;
}

static void write_fields(FILE *stream, const char *unit, const char *kind, const gm_field *fields,
                         size_t count) {
    fprintf(stream, "\nstatic const %s_field %s_%s_fields[] = {\n", unit, unit, kind);
    for (const gm_field *field = fields; field < fields + count; field++)
        fprintf(stream, "    {%u, %d, %d, %s, %s},\n", field->bits, field->is_signed,
                field->is_whole, exactly(field->scale).text, exactly(field->offset).text);
    fputs("};\n", stream);
}

gm_status gm_write_io_header(FILE *stream, const void *context) {
    const gm_circuit *circuit = context;
    const gm_circuit_info *info = &circuit->info;
    gm_write_circuit_template(stream, circuit, "hdl/io_head.h.in");
    write_fields(stream, info->name, "input", circuit->inputs, info->inputs);
    write_fields(stream, info->name, "output", circuit->outputs, info->outputs);
    gm_write_circuit_template(stream, circuit, "hdl/io_tail.h.in");
    if (circuit->head != GM_HEAD_NONE)
        gm_write_circuit_template(stream, circuit, "hdl/io_softmax.h.in");
    for (size_t output = 0, count = scales_on_host(circuit) ? info->outputs : 0; output < count;
         output++)
        fprintf(stream, "    results[%zu] = results[%zu] * %s + %s;\n", output, output,
                exactly(circuit->host_map.scale[output]).text,
                exactly(circuit->host_map.offset[output]).text);
    fputs("}\n\n#endif\n", stream);
    return GM_OK;
}
