// SPDX-License-Identifier: Apache-2.0
// Lays weights out for product.c.
#include "base/status.h"
#include "cpu/network.h"
#include "cpu/simd/float_dots.h"

#include <unistd.h>

#define LEAST_CACHE_BYTES (32 * 1024)
#define MOST_COLUMN_WEIGHTS 32768

// Most of the first-level cache. Where its size is not known, sysconf gives 0 or -1.
static size_t piece_bytes(void) {
    long cache_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    return (size_t)GM_MAX(cache_bytes, LEAST_CACHE_BYTES) - 8 * 1024;
}

// The fewest parts of at most `most`, made about equal in multiples of `unit`.
static size_t even_part(size_t total, size_t most, size_t unit) {
    return gm_round_up(gm_divide_up(total, gm_divide_up(total, most)), unit);
}

// One output's weights for the inputs from `first` on, as words.
static void read_words(gm_word word, const void *weights, size_t first, size_t count,
                       int32_t *words) {
    if (word == GM_WORD_FLOAT) {
        float values[MOST_CHUNK_WORDS];
        for (size_t index = 0; index < count; index++)
            values[index] = (float)((const double *)weights)[first + index];
        memcpy(words, values, count * sizeof *values);
    } else if (word == GM_WORD_PAIR) {
        memcpy(words, (const int16_t *)weights + first, count * sizeof(int16_t));
    } else {
        for (size_t index = 0; index < count; index++)
            ((int8_t *)words)[index] = (int8_t)((const int16_t *)weights)[first + index];
    }
}

static void pack_chunk(const gm_matrix *matrix, const void *weights, size_t outputs, size_t inputs,
                       size_t first_word) {
    size_t words = gm_chunk_words(matrix, first_word), per_word = gm_word_inputs(matrix->word);
    size_t first = first_word * per_word, count = GM_MIN(words * per_word, inputs - first);
    for (size_t vector = 0; vector < matrix->vectors; vector++) {
        int32_t rows[LANES][MOST_CHUNK_WORDS] = {{0}};
        for (size_t lane = 0; lane < LANES && vector * LANES + lane < outputs; lane++)
            read_words(matrix->word, weights, (vector * LANES + lane) * inputs + first, count,
                       rows[lane]);

        size_t panel = vector - vector % matrix->panel_vectors;
        size_t width = GM_MIN(matrix->panel_vectors, matrix->vectors - panel);
        vint *piece = (vint *)matrix->pieces + first_word * matrix->vectors + panel * words;
        for (size_t word = 0; word < words; word += 4) {
            vint columns[4];
            vi_load_columns(&rows[0][word], sizeof rows[0], columns);
            for (size_t index = 0; index < 4 && word + index < words; index++)
                piece[(word + index) * width + vector - panel] = columns[index];
        }
    }
}

gm_status gm_matrix_create(gm_word word, const void *weights, size_t outputs, size_t inputs,
                           gm_matrix *matrix) {
    size_t words = gm_divide_up(inputs, gm_word_inputs(word));
    size_t vectors = gm_divide_up(outputs, LANES);
    size_t panel_vectors = even_part(vectors, PANEL_VECTORS, 1);
    size_t most_words = piece_bytes() / (panel_vectors * VECTOR_BYTES) / LANES * LANES;
    *matrix = (gm_matrix){
        .word = word,
        .words = words,
        .chunk_words = even_part(words, GM_MIN(most_words, (size_t)MOST_CHUNK_WORDS), LANES),
        .vectors = vectors,
        .panel_vectors = panel_vectors,
        .pieces = gm_alloc_weights(words, vectors * VECTOR_BYTES),
    };
    if (!matrix->pieces)
        return GM_OUT_OF_MEMORY();
    for (size_t first_word = 0; first_word < words; first_word += matrix->chunk_words)
        pack_chunk(matrix, weights, outputs, inputs, first_word);
    return GM_OK;
}

gm_status gm_column_matrix_create(gm_word word, const void *weights, size_t outputs, size_t inputs,
                                  gm_column_matrix *matrix) {
    size_t per_word = gm_word_inputs(word), words = gm_divide_up(inputs, per_word);
    *matrix = (gm_column_matrix){word, words, outputs, gm_alloc(words, outputs * sizeof(int32_t))};
    if (!matrix->weights)
        return GM_OUT_OF_MEMORY();
    int32_t *to = matrix->weights;
    for (size_t first = 0, height = 0; first < outputs; first += height) {
        height = gm_output_group(outputs - first);
        for (size_t input = 0; input < inputs; input += per_word)
            for (size_t output = first; output < first + height; output++)
                read_words(word, weights, output * inputs + input, GM_MIN(per_word, inputs - input),
                           to++);
    }
    return GM_OK;
}

// Costs are in vector multiplications for LANES rows. Transposing a word costs about three.
bool gm_columns_pay(const gm_graph *graph, gm_word word, size_t planes) {
    if (graph->inputs > MOST_COLUMN_WIDTH || gm_graph_outputs(graph) > GM_MOST_COLUMNS ||
        gm_graph_weights(graph) > MOST_COLUMN_WEIGHTS)
        return false;
    size_t per_word = gm_word_inputs(word), overhead = word == GM_WORD_FLOAT ? 6 : 10;
    size_t by_columns = 3 * graph->inputs / GM_MIN(per_word, 2);
    size_t by_rows = 3 * gm_graph_outputs(graph);
    for (const gm_layer *layer = graph->layers; layer <= gm_last_layer(graph); layer++) {
        if (layer->width > MOST_COLUMN_WIDTH)
            return false;
        uint32_t source = layer->terms[0].source;
        size_t inputs = layer->terms[0].kind == GM_TERM_DENSE ? gm_tensor_width(graph, source) : 0;
        size_t lanes = gm_round_up(layer->width, LANES), words = gm_divide_up(inputs, per_word);
        bool sparse = lanes >= 8 * LANES && words >= 64 &&
                      (!source || graph->layers[source - 1].function.kind == GM_RELU);
        by_columns += planes * (words + 2) * layer->width;
        if (word == GM_WORD_FLOAT && gm_dots_pay(layer->width, inputs))
            by_rows += (words + 12 * LANES) * layer->width;
        else
            by_rows += planes * ((sparse ? words * 3 / 4 : words) + overhead) * lanes;
    }
    return by_columns <= by_rows;
}
