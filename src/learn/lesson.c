// SPDX-License-Identifier: Apache-2.0
#include "learn/lesson.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"

// Fisher and Yates's shuffle, a place at a time.
static void draw(size_t *order, size_t place, size_t count, uint64_t *random) {
    uint64_t bits = gm_random_next(random), left = count - place;
    size_t other = place + (size_t)(left > UINT32_MAX ? bits % left : (bits >> 32) * left >> 32);
    size_t row = order[other];
    order[other] = order[place];
    order[place] = row;
}

gm_status gm_lesson_walk(const gm_lesson *lesson, size_t most_rows, unsigned part, unsigned parts,
                         gm_turn_taker *take, void *context) {
    const gm_train_options *options = &lesson->options;
    size_t count = lesson->rows.count, shuffled = options->no_shuffle ? 0 : count;
    uint64_t total = (uint64_t)count * options->epochs, random = options->seed;
    most_rows = (size_t)GM_MIN(most_rows, total);
    size_t *rows = gm_alloc(most_rows + shuffled, sizeof *rows);
    if (!rows)
        return GM_OUT_OF_MEMORY();
    size_t *order = rows + most_rows;
    for (size_t row = 0; row < shuffled; row++)
        order[row] = row;

    gm_status status = GM_OK;
    size_t place = 0;
    for (uint64_t done = 0; status == GM_OK && done < total;) {
        gm_turn turn = {rows, (size_t)GM_MIN(most_rows, total - done), place};
        for (size_t index = 0; index < turn.count; index++) {
            if (shuffled)
                draw(order, place, count, &random);
            rows[index] = shuffled ? order[place] : place;
            place = place + 1 < count ? place + 1 : 0;
        }
        status = take(context, &turn);
        done += turn.count;
        double share = (part + (double)done / (double)total) / parts;
        gm_status verdict = status == GM_OK && options->progress
                                ? options->progress(options->context, share)
                                : GM_OK;
        if (verdict != GM_OK)
            status = GM_FAIL(verdict, "the training was stopped");
    }
    free(rows);
    return status;
}
