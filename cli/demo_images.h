// SPDX-License-Identifier: Apache-2.0
// The images of `gatemill demo`.
#pragma once

#include "command.h"

typedef struct cli_images {
    gm_rows pixels;
    int32_t *classes;
    gm_table *table;  // holds real pixels
    uint8_t *made_up; // or this does
} cli_images;

// Reads Fashion-MNIST's test images from the folder, or with NULL from Debian's. Where that is not
// installed, or the folder is "none", it makes images from the classes' means: the float32 matrix
// that ends at `means_end`. `most` is 0 for all. Release the images after a failure too.
cli_status cli_images_get(const char *folder, size_t most, const char *means_end,
                          cli_images *images);
void cli_images_release(cli_images *images);
