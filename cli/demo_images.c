// SPDX-License-Identifier: Apache-2.0
#include "demo_images.h"

#include "report.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEBIAN_FOLDER "/usr/share/datasets/fashion-mnist"
#define PIXELS_FILE "/t10k-images-idx3-ubyte.gz"
#define CLASSES_FILE "/t10k-labels-idx1-ubyte.gz"

enum {
    CLASSES = 10,
    PIXELS = 784,
    MADE_UP_IMAGES = 2000,
};

static cli_status read_images(const char *folder, size_t most, cli_images *images) {
    char path[PATH_MAX];
    gm_table_options options = {.rows = most};
    snprintf(path, sizeof path, "%s" PIXELS_FILE, folder);
    CLI_TRY(cli_check(gm_table_read(path, &options, &images->table)));
    images->pixels = gm_table_rows(images->table);
    images->classes = calloc(images->pixels.count, sizeof *images->classes);
    if (!images->classes)
        return CLI_OUT_OF_MEMORY();
    options.rows = images->pixels.count;
    snprintf(path, sizeof path, "%s" CLASSES_FILE, folder);
    return cli_check(gm_labels_read(path, &options, &(gm_classes){.count = CLASSES},
                                    images->pixels.count, images->classes));
}

static double mean_pixel(const char *means_end, size_t kind, size_t pixel) {
    float value = 0;
    memcpy(&value, means_end - ((CLASSES - kind) * PIXELS - pixel) * sizeof value, sizeof value);
    return value;
}

static cli_status make_images(size_t count, const char *means_end, cli_images *images) {
    images->made_up = calloc(count, PIXELS);
    images->classes = calloc(count, sizeof *images->classes);
    if (!images->made_up || !images->classes)
        return CLI_OUT_OF_MEMORY();
    images->pixels = (gm_rows){images->made_up, GM_UINT8, count, PIXELS, 0};
    unsigned short random[3] = {1, 2, 3};
    for (size_t row = 0; row < count; row++) {
        size_t own = row % CLASSES, other = (size_t)nrand48(random) % CLASSES;
        double share = 0.45 * erand48(random);
        images->classes[row] = (int32_t)own;
        for (size_t pixel = 0; pixel < PIXELS; pixel++) {
            double blend = (1 - share) * mean_pixel(means_end, own, pixel) +
                           share * mean_pixel(means_end, other, pixel);
            double noisy = blend * (0.5 + erand48(random));
            images->made_up[row * PIXELS + pixel] = (uint8_t)fmin(noisy, UINT8_MAX);
        }
    }
    return CLI_DONE;
}

cli_status cli_images_get(const char *folder, size_t most, const char *means_end,
                          cli_images *images) {
    if (folder ? strcmp(folder, "none") != 0 : access(DEBIAN_FOLDER PIXELS_FILE, R_OK) == 0)
        return read_images(folder ? folder : DEBIAN_FOLDER, most, images);
    return make_images(most && most < MADE_UP_IMAGES ? most : MADE_UP_IMAGES, means_end, images);
}

void cli_images_release(cli_images *images) {
    gm_table_free(images->table);
    free(images->made_up);
    free(images->classes);
}
