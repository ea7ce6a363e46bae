// SPDX-License-Identifier: Apache-2.0
#include "runtime/layout.h"

#include "base/memory.h"
#include "base/status.h"

#include <string.h>

_Static_assert(GM_WIRE_HALF_SHIFT == GM_HALF_SHIFT && GM_WIRE_TILE == GM_HALF_ALIGN &&
                   GM_WIRE_TABLE_ENTRIES == GM_TABLE_SEGMENTS &&
                   GM_WIRE_SHIFT_LIFT + GM_MIN_SHIFT_8_BIT == 8,
               "the program and the engine must agree");

static uint32_t tensor_words(const gm_layout *layout, uint32_t tensor) {
    return gm_words_for(gm_code_width(layout->program, tensor));
}

// Gives each tensor the lowest address that no tensor still to be read is using.
static gm_status place_tensors(gm_layout *layout, uint32_t row_words) {
    const gm_program *program = layout->program;
    uint32_t *last_reader = gm_alloc(2 * (size_t)program->layer_count, sizeof *last_reader);
    if (!last_reader)
        return GM_OUT_OF_MEMORY();
    for (uint32_t index = 0; index < program->layer_count; index++)
        for (uint32_t term = 0; term < program->layers[index].term_count; term++)
            last_reader[program->layers[index].terms[term].source] = index;

    uint32_t *live = last_reader + program->layer_count; // in order of address
    uint32_t live_count = 0;
    for (uint32_t tensor = 0; tensor < program->layer_count && !layout->spills; tensor++) {
        uint32_t kept = 0;
        for (uint32_t index = 0; index < live_count; index++)
            if (last_reader[live[index]] + 1 >= tensor)
                live[kept++] = live[index];
        uint32_t address = 0, place = 0, words = tensor_words(layout, tensor);
        for (; place < kept && layout->layers[live[place]].source_address < address + words;
             place++)
            address =
                layout->layers[live[place]].source_address + tensor_words(layout, live[place]);
        memmove(live + place + 1, live + place, (kept - place) * sizeof *live);
        live[place] = tensor;
        live_count = kept + 1;
        layout->layers[tensor].source_address = address;
        layout->group_words = GM_MAX(layout->group_words, address + words);
        layout->spills = layout->group_words > row_words;
    }
    free(last_reader);
    return GM_OK;
}

static bool has_params(const gm_layout *layout, uint32_t index, bool for_ranking) {
    bool last = index + 1 == layout->program->layer_count;
    return for_ranking ? last && layout->program->margins : !last || layout->gives_scores;
}

static void place_tables(gm_layout *layout, uint32_t table_slots) {
    uint32_t distinct = 0;
    for (uint32_t index = 0; index < layout->program->layer_count; index++) {
        const int16_t *table = layout->program->layers[index].table;
        if (!table)
            continue;
        gm_layer_layout *layer = &layout->layers[index], *twin = layout->layers;
        while (twin < layer && !(twin->table && !memcmp(twin->table, table,
                                                        (GM_TABLE_SEGMENTS + 1) * sizeof *table)))
            twin++;
        layer->table = twin < layer ? twin->table : table;
        layer->table_offset = twin < layer ? twin->table_offset : layout->image_bytes;
        layer->table_slot = twin < layer ? twin->table_slot : distinct++ % table_slots;
        layout->image_bytes += twin < layer ? 0 : GM_TABLE_BYTES;
    }
}

static gm_status place_weights(gm_layout *layout, const gm_shape *shape) {
    const gm_program *program = layout->program;
    uint64_t words = 0, tiles = 0;
    for (uint32_t index = 0; index < program->layer_count; index++) {
        gm_layer_layout *layer = &layout->layers[index];
        layer->tiles = gm_words_for(program->layers[index].width);
        for (uint32_t term = 0; term < program->layers[index].term_count; term++)
            layer->words += gm_term_words(&program->layers[index].terms[term]);
        layer->weights_address = (uint32_t)words;
        layer->weights_offset = (size_t)(words * layout->word_bytes);
        words += (uint64_t)layer->tiles * layer->words;
    }
    for (uint32_t index = 0; index < program->layer_count; index++)
        for (int set = 0; set < 2; set++) {
            gm_layer_layout *layer = &layout->layers[index];
            layer->params_address[set] = (uint32_t)tiles;
            layer->params_offset[set] =
                (size_t)(words * layout->word_bytes + tiles * GM_TILE_PARAM_BYTES);
            tiles += has_params(layout, index, set) ? layer->tiles : 0;
        }
    if (words * layout->word_bytes + tiles * GM_TILE_PARAM_BYTES > SIZE_MAX / 2)
        return GM_OUT_OF_MEMORY();
    layout->group_steps = words;
    layout->weight_bytes = (size_t)words * layout->word_bytes;
    layout->param_bytes = (size_t)tiles * GM_TILE_PARAM_BYTES;
    layout->image_bytes = layout->weight_bytes + layout->param_bytes;
    layout->is_resident =
        !layout->spills && words <= shape->weight_words && tiles <= shape->param_tiles;
    return GM_OK;
}

gm_status gm_layout_create(const gm_program *program, bool gives_scores, const gm_engine *engine,
                           gm_layout *layout) {
    const gm_shape *shape = &engine->shape;
    *layout = gm_layout_of_rows(program, shape);
    layout->gives_scores = gives_scores;
    layout->is_dry = engine->is_dry;
    layout->word_bytes = (size_t)GM_TILE * GM_TILE * program->bits / 8;
    layout->layers = gm_alloc(program->layer_count, sizeof *layout->layers);
    if (!layout->layers)
        return GM_OUT_OF_MEMORY();
    // A group's input must also fit in one packet.
    layout->spills = gm_code_width(program, 0) * gm_column_bytes(layout, 0) >
                     engine->units[0].queue.payload_room;
    GM_TRY(place_tensors(layout, shape->row_words));
    GM_TRY(place_weights(layout, shape));
    place_tables(layout, shape->table_slots);
    return GM_OK;
}

void gm_layout_release(gm_layout *layout) {
    free(layout->layers);
}

// One word is [column][output]. Whatever lies past the layer's edges has weight 0.
static void gather_word(const gm_int_layer *layer, const gm_int_term *term, uint32_t tile,
                        uint32_t word, int16_t weights[GM_TILE][GM_TILE]) {
    uint32_t outputs = GM_MIN(GM_TILE, layer->width - tile * GM_TILE);
    uint32_t columns = GM_MIN(GM_TILE, term->columns - word * GM_TILE);
    memset(weights, 0, sizeof(int16_t[GM_TILE][GM_TILE]));
    for (uint32_t output = 0; output < outputs; output++) {
        size_t row = (size_t)tile * GM_TILE + output;
        if (term->kind == GM_TERM_DIAGONAL)
            weights[output][output] = term->weights[row];
        else
            for (uint32_t column = 0; column < columns; column++)
                weights[column][output] =
                    term->weights[row * term->columns + (size_t)word * GM_TILE + column];
    }
}

static void write_weights(const gm_layout *layout, uint32_t index, uint8_t *image) {
    const gm_int_layer *layer = &layout->program->layers[index];
    uint8_t *place = image + layout->layers[index].weights_offset;
    for (uint32_t tile = 0; tile < layout->layers[index].tiles; tile++)
        for (const gm_int_term *term = layer->terms; term < layer->terms + layer->term_count;
             term++)
            for (uint32_t word = 0; word < gm_term_words(term); word++) {
                int16_t weights[GM_TILE][GM_TILE];
                gather_word(layer, term, tile, word, weights);
                if (layout->program->bits == 16)
                    memcpy(place, weights, sizeof weights);
                else
                    for (uint32_t weight = 0; weight < GM_TILE * GM_TILE; weight++)
                        place[weight] = (uint8_t)weights[weight / GM_TILE][weight % GM_TILE];
                place += layout->word_bytes;
            }
}

// An output past the layer's end must lose to every real one, once its sum has been raised too.
static int64_t losing_bias(const gm_program *program, const gm_int_layer *layer) {
    int bits = (gm_is_narrow(program) ? GM_WIRE_PAIRED_SUM_BITS : GM_WIRE_SUM_BITS) - 1;
    for (uint32_t term = 0; term < layer->term_count; term++)
        bits -= layer->terms[term].shift_at ? GM_HALF_SHIFT : 0;
    return -((int64_t)1 << bits);
}

static void write_params(const gm_layout *layout, uint32_t index, bool for_ranking,
                         uint8_t *image) {
    const gm_program *program = layout->program;
    const gm_int_layer *layer = &program->layers[index];
    int spare_bits = layer == gm_last_int_layer(program) ? 0 : 16 - (int)program->bits;
    uint8_t *place = image + layout->layers[index].params_offset[for_ranking];
    for (uint32_t output = 0; output < layout->layers[index].tiles * GM_TILE; output++) {
        int64_t slot[2] = {for_ranking ? losing_bias(program, layer) : 0, 0};
        if (output < layer->width) {
            slot[0] = layer->bias[output];
            slot[1] = for_ranking ? (int64_t)program->margins[output]
                                  : layer->shift[output] + GM_WIRE_SHIFT_LIFT - spare_bits;
        }
        memcpy(place + output * sizeof slot, slot, sizeof slot);
    }
}

static void write_table(const int16_t *knots, uint8_t *place) {
    for (size_t knot = 0; knot < GM_TABLE_SEGMENTS; knot++) {
        int16_t entry[2] = {knots[knot], (int16_t)(knots[knot + 1] - knots[knot])};
        memcpy(place + knot * sizeof entry, entry, sizeof entry);
    }
}

void gm_layout_write_image(const gm_layout *layout, uint8_t *image) {
    for (uint32_t index = 0; !layout->is_dry && index < layout->program->layer_count; index++) {
        write_weights(layout, index, image);
        for (int set = 0; set < 2; set++)
            if (has_params(layout, index, set))
                write_params(layout, index, set, image);
        if (layout->layers[index].table)
            write_table(layout->layers[index].table, image + layout->layers[index].table_offset);
    }
}
