// SPDX-License-Identifier: Apache-2.0
// The pieces that the SVG plots share. Places are whole pixels, since the caller's locale may have
// a decimal comma.
#pragma once

#include <stdio.h>

#define GM_SVG_INK "#1f2933"
#define GM_SVG_FAINT_INK "#616e7c"
#define GM_SVG_GRID "#e4e7eb"
#define GM_SVG_BLUE "#2166ac"

// These two leave the closing tag to the caller.
void gm_svg_open(FILE *stream, int width, int height);
void gm_svg_open_text(FILE *stream, int x, int y, const char *anchor, const char *colour);

void gm_svg_write_title(FILE *stream, int x, const char *title);
// Writes the last `limit` characters: exporters put what tells layers apart at the end of a name.
void gm_svg_write_text(FILE *stream, const char *text, size_t limit);
// The least of 1, 2 or 5 times a power of ten that is not below this.
double gm_svg_tick_step(double rough);
// As %g does with so many digits, but always with a decimal point.
void gm_svg_write_number(FILE *stream, double value, int digits);
