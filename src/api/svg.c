// SPDX-License-Identifier: Apache-2.0
#include "api/svg.h"

#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

void gm_svg_open(FILE *stream, int width, int height) {
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            width, height, width, height);
}

void gm_svg_open_text(FILE *stream, int x, int y, const char *anchor, const char *colour) {
    fprintf(stream, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\" fill=\"%s\">", x, y, anchor,
            colour);
}

void gm_svg_write_title(FILE *stream, int x, const char *title) {
    fprintf(stream,
            "<text x=\"%d\" y=\"34\" font-size=\"17\" font-weight=\"bold\" fill=\"" GM_SVG_INK
            "\">",
            x);
    gm_svg_write_text(stream, title, SIZE_MAX);
    fputs("</text>\n", stream);
}

// The bytes of the character here, or 0 if it is none that XML allows.
static size_t character_bytes(const unsigned char *text) {
    bool is_reserved = text[0] == 0xef && text[1] == 0xbf && text[2] >= 0xbe;
    return text[0] < ' ' || is_reserved ? 0 : gm_utf8_bytes(text);
}

void gm_svg_write_text(FILE *stream, const char *text, size_t limit) {
    const unsigned char *start = (const unsigned char *)text;
    size_t left = 0;
    for (const unsigned char *at = start; *at; at += GM_MAX(character_bytes(at), 1))
        left++;
    if (left > limit) {
        fputs("&#8230;", stream);
        limit--;
    }
    for (const unsigned char *at = start; *at; left--) {
        size_t bytes = character_bytes(at);
        if (left <= limit && (!bytes || *at == '<' || *at == '>' || *at == '&'))
            fprintf(stream, "&#%d;", bytes ? *at : 0xfffd);
        else if (left <= limit)
            fwrite(at, 1, bytes, stream);
        at += GM_MAX(bytes, 1);
    }
}

double gm_svg_tick_step(double rough) {
    double power = pow(10, floor(log10(rough)));
    return power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
}

void gm_svg_write_number(FILE *stream, double value, int digits) {
    char text[64];
    snprintf(text, sizeof text, "%.*g", digits, value + 0.0);
    for (const char *at = text; *at; at++)
        fputc(*at == ',' ? '.' : *at, stream);
}
