// SPDX-License-Identifier: Apache-2.0
// The three calls of gm_link_ops for a link whose buffers are ordinary memory.
#pragma once

#include "link/link.h"

gm_status gm_host_allocate(gm_link *link, unsigned unit, size_t size, gm_buffer **buffer);
void gm_host_release(gm_link *link, gm_buffer *buffer);
gm_status gm_host_publish(gm_link *link, const gm_piece *piece);
