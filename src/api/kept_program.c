// SPDX-License-Identifier: Apache-2.0
#include "api/kept_program.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/encode.h"
#include "quantise/quantise.h"

#include <math.h>
#include <string.h>

enum {
    TRIED_ROWS = 32,
    RECALLED_ROWS = 256,
    RECALLED_BYTES = 4 << 20,
    // So many more rows may pay for a longer search, and for narrower codes.
    MOST_GROWTH = 4,
};

struct gm_kept_program {
    gm_encoder *encoder;
    int16_t *codes; // of one row
    gm_type type;
    size_t most_rows;
    double spare_flags;

    gm_rows recalled; // a ring, of the rows that earlier programs did not suit
    size_t room, next;
};

gm_kept_program *gm_kept_create(const gm_graph *graph) {
    size_t columns = graph->inputs, widest_row = columns * sizeof(double);
    gm_kept_program *kept = gm_alloc(1, sizeof *kept);
    if (!kept)
        return NULL;
    kept->room = GM_MIN(RECALLED_BYTES / widest_row, RECALLED_ROWS);
    kept->recalled.data = malloc(kept->room * widest_row + 1);
    kept->codes = gm_alloc(2 * (columns + GM_HALF_ALIGN), sizeof *kept->codes);
    if (kept->recalled.data && kept->codes)
        return kept;
    gm_kept_free(kept);
    return NULL;
}

void gm_kept_free(gm_kept_program *kept) {
    if (!kept)
        return;
    gm_encoder_free(kept->encoder);
    free(kept->codes);
    free((void *)kept->recalled.data);
    free(kept);
}

bool gm_kept_suits(gm_kept_program *kept, const gm_rows *rows) {
    if (!kept->encoder || rows->type != kept->type || rows->count > kept->most_rows)
        return false;
    size_t misfits = 0, step = gm_divide_up(rows->count, TRIED_ROWS);
    // A call of a few rows is its own quickest trial.
    for (size_t row = 0; step > 1 && row < rows->count; row += step) {
        uint8_t flag = 0;
        gm_rows one = gm_rows_slice(rows, row, 1);
        gm_encode(kept->encoder, &one, kept->codes, 0, &flag);
        misfits += flag;
    }
    return misfits <= 1;
}

bool gm_kept_tolerates(gm_kept_program *kept, size_t rows, uint64_t flagged) {
    double spare = kept->spare_flags + GM_ORDINARY_REDO_SHARE * (double)rows - (double)flagged;
    kept->spare_flags = spare < 0 ? kept->spare_flags : fmin(spare, 2);
    return spare >= 0;
}

gm_rows gm_kept_recall(gm_kept_program *kept, const gm_rows *rows) {
    gm_rows *ring = &kept->recalled;
    if (rows->type != ring->type || rows->count >= kept->room)
        gm_kept_forget_rows(kept);
    if (rows->count >= kept->room)
        return *rows;
    size_t bytes = rows->columns * gm_type_size(rows->type);
    *ring = (gm_rows){ring->data, rows->type, GM_MIN(ring->count + rows->count, kept->room),
                      rows->columns, bytes};
    for (size_t row = 0; row < rows->count; row++, kept->next = (kept->next + 1) % kept->room)
        memcpy((void *)gm_row_at(ring, kept->next), gm_row_at(rows, row), bytes);
    return *ring;
}

void gm_kept_forget_rows(gm_kept_program *kept) {
    kept->recalled.count = kept->next = 0;
}

gm_status gm_kept_note(gm_kept_program *kept, const gm_program *program, const gm_rows *rows) {
    gm_encoder_free(kept->encoder);
    kept->encoder = NULL;
    if (!program)
        return GM_OK;
    kept->type = rows->type;
    kept->most_rows = MOST_GROWTH * GM_MAX(rows->count, RECALLED_ROWS);
    return gm_encoder_create(&program->input, gm_isa_best(), &kept->encoder);
}
