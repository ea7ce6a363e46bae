// SPDX-License-Identifier: Apache-2.0
// The packets that run a program on one unit. A chunk of rows is cut into blocks that fit the row
// memory, and each block goes through every layer before the next one is sent.
#pragma once

#include "runtime/chunk.h"

// The layout's image: in a buffer that the unit can read, or else in ordinary memory.
typedef struct gm_image {
    gm_buffer *buffer;
    const uint8_t *host;
} gm_image;

typedef struct gm_schedule {
    const gm_layout *layout;
    const gm_shape *shape;
    gm_unit *unit;
    gm_image image;
} gm_schedule;

// The most groups that a chunk may have.
size_t gm_schedule_chunk_groups(const gm_schedule *schedule, bool ranks);

// Queues a resident program's weights, unless the unit holds them already.
gm_status gm_schedule_load(const gm_schedule *schedule);

// Begins the header of a run that ranks so many groups with a resident program of one layer. The
// caller describes the payload and the reply.
gm_status gm_schedule_describe_ranking(const gm_schedule *schedule, uint32_t groups,
                                       gm_packet_header *header);

// Queues and submits the whole of a chunk that has been begun.
gm_status gm_schedule_chunk(const gm_schedule *schedule, gm_chunk *chunk);
