// SPDX-License-Identifier: Apache-2.0
#include "cpu/pack.h"

#include "cpu/simd/vector.h"

typedef VECTOR_OF(uint16_t, 16) eight_codes;

// Eight columns at a time, each row shifted into place in an integer of a column's size. A whole
// store may run past a row's last column, since the next group writes over that.
#define PACK_INTO(name, column_type)                                                               \
    INLINE void name(const gm_code_groups *from, uint8_t *packed, unsigned bits) {                 \
        typedef VECTOR_OF(column_type, 8 * sizeof(column_type)) eight_columns;                     \
        const unsigned rows = 8 * sizeof(column_type) / bits;                                      \
        const unsigned together = rows < 16 / bits ? rows : 16 / bits;                             \
        const size_t stride = from->stride, columns = from->columns;                               \
        const int16_t *group = from->codes;                                                        \
        uint8_t *end = packed + from->groups * columns * sizeof(column_type);                      \
        for (; packed < end; packed += columns * sizeof(column_type), group += rows * stride)      \
            for (size_t column = 0; column < columns; column += 8) {                               \
                eight_columns joined = {0};                                                        \
                UNROLL for (unsigned row = 0; row < rows; row += together) {                       \
                    eight_codes part = {0}, codes;                                                 \
                    UNROLL for (unsigned next = 0; next < together; next++) {                      \
                        memcpy(&codes, group + (row + next) * stride + column, sizeof codes);      \
                        part |= (codes & (uint16_t)((1U << bits) - 1)) << (next * bits);           \
                    }                                                                              \
                    joined |= __builtin_convertvector(part, eight_columns) << (row * bits);        \
                }                                                                                  \
                uint8_t *place = packed + column * sizeof(column_type);                            \
                if ((size_t)(end - place) >= sizeof joined) {                                      \
                    memcpy(place, &joined, sizeof joined);                                         \
                } else {                                                                           \
                    eight_columns last = joined;                                                   \
                    memcpy(place, &last, (size_t)(end - place));                                   \
                }                                                                                  \
            }                                                                                      \
    }
PACK_INTO(pack_into_1, uint8_t)
PACK_INTO(pack_into_2, uint16_t)
PACK_INTO(pack_into_4, uint32_t)
PACK_INTO(pack_into_8, uint64_t)

INLINE void pack_bits(const gm_code_groups *groups, uint8_t *packed, unsigned bits) {
    unsigned column_bytes = groups->group_rows * bits / 8;
    if (column_bytes == 1 && bits < 16)
        pack_into_1(groups, packed, bits);
    else if (column_bytes == 2)
        pack_into_2(groups, packed, bits);
    else if (column_bytes == 4)
        pack_into_4(groups, packed, bits);
    else if (bits > 4)
        pack_into_8(groups, packed, bits);
}

static void pack(const gm_code_groups *groups, uint8_t *packed) {
    if (groups->bits == 4)
        pack_bits(groups, packed, 4);
    else if (groups->bits == 8)
        pack_bits(groups, packed, 8);
    else
        pack_bits(groups, packed, 16);
}

#define UNPACK_FROM(name, label_type)                                                              \
    static uint32_t name(const uint8_t *restrict packed, size_t rows, int32_t *restrict labels,    \
                         uint8_t *restrict flags) {                                                \
        label_type largest = 0;                                                                    \
        for (size_t row = 0; row < rows; row++) {                                                  \
            label_type label;                                                                      \
            memcpy(&label, packed + row * sizeof label, sizeof label);                             \
            labels[row] = (int32_t)(label >> 1);                                                   \
            flags[row] |= label & 1;                                                               \
            largest = label > largest ? label : largest;                                           \
        }                                                                                          \
        return largest >> 1;                                                                       \
    }
UNPACK_FROM(unpack_1, uint8_t)
UNPACK_FROM(unpack_2, uint16_t)
UNPACK_FROM(unpack_4, uint32_t)

static uint32_t unpack_labels(const uint8_t *packed, unsigned bytes_log2, size_t rows,
                              int32_t *labels, uint8_t *flags) {
    if (bytes_log2 == 0)
        return unpack_1(packed, rows, labels, flags);
    return (bytes_log2 == 1 ? unpack_2 : unpack_4)(packed, rows, labels, flags);
}

const gm_packer GM_ISA_SYMBOL(gm_packer) = {pack, unpack_labels};
