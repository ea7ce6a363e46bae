// SPDX-License-Identifier: Apache-2.0
// A link around another, so that no user of a link has to time it.
#include "runtime/span.h"

#include "base/memory.h"
#include "base/status.h"

typedef struct span_link {
    gm_link base;
    gm_link *inner;
} span_link;

static gm_link *inner_of(gm_link *link) {
    return ((span_link *)link)->inner;
}

static gm_status ended(const gm_span *span, gm_status status) {
    gm_span_end(span);
    return status;
}

static gm_status allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer) {
    gm_link *inner = inner_of(link);
    gm_span span = gm_span_begin(GM_STAGE_ALLOCATE);
    return ended(&span, inner->ops->allocate(inner, unit, size, buffer));
}

static void release(gm_link *link, gm_buffer *buffer) {
    inner_of(link)->ops->release(inner_of(link), buffer);
}

static gm_status publish(gm_link *link, const gm_piece *piece) {
    gm_link *inner = inner_of(link);
    gm_span span = gm_span_begin_on(GM_STAGE_SEND, inner);
    return ended(&span, inner->ops->publish(inner, piece));
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    gm_link *inner = inner_of(link);
    gm_span span = gm_span_begin_on(GM_STAGE_SEND, inner);
    return ended(&span, inner->ops->start(inner, transfer, timeout));
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    gm_link *inner = inner_of(link);
    gm_span span = gm_span_begin_on(GM_STAGE_WAIT, inner);
    return ended(&span, inner->ops->finish(inner, transfer, timeout));
}

static gm_status reset(gm_link *link, double timeout) {
    gm_link *inner = inner_of(link);
    gm_span span = gm_span_begin_on(GM_STAGE_WAIT, inner);
    return ended(&span, inner->ops->reset(inner, timeout));
}

static double now(gm_link *link) {
    return inner_of(link)->ops->now(inner_of(link));
}

static void close_link(gm_link *link) {
    inner_of(link)->ops->close(inner_of(link));
    free(link);
}

gm_status gm_link_with_spans(gm_link *inner, gm_link **link) {
    static const gm_link_ops ops = {allocate, release, publish, start,
                                    finish,   reset,   now,     close_link};
    span_link *made = malloc(sizeof *made);
    if (!made) {
        inner->ops->close(inner);
        return GM_OUT_OF_MEMORY();
    }
    *made = (span_link){*inner, inner};
    made->base.ops = &ops;
    *link = &made->base;
    return GM_OK;
}
