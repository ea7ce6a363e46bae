// SPDX-License-Identifier: Apache-2.0
// When each part of a step (gm_step.svh) happens, in cycles after the sequencer puts it out.
// Nothing past the sequencer ever stalls, so these hold for every step.
`default_nettype none

package gm_timing_pkg;
  localparam int STEP_BITS = 92;

  // Yosys cannot read one package's names in another.
  localparam int TILE = 8;

  // Column c of a word runs c cycles later than these, as a DSP cascade needs.
  localparam int CODES_READ = 2;
  localparam int OPERANDS = CODES_READ + 1;

  localparam int PRODUCTS = OPERANDS + 2 + TILE;
  localparam int TERMS = PRODUCTS + 1;
  localparam int SUMS = TERMS + 1;

  localparam int TILE_RANKED = SUMS + 3;
  localparam int LABELS = TILE_RANKED + 3;

  // Output o of a tile runs o cycles later than these.
  localparam int SELECTED = SUMS + 2;
  localparam int CODES = SELECTED + 11;

  // When a step's last result has reached the packer or row memory.
  localparam int RANKING_DONE = LABELS + 3;
  localparam int DRAINING_DONE = CODES + TILE + 2;

  // The perceptron's, in cycles after gm_perceptron_walk puts out a row's or a word's last step.
  /* verilator lint_off UNUSEDPARAM */
  localparam int NEURON_SUM = 8;
  localparam int STEP_STORED = NEURON_SUM + 8;
  localparam int WEIGHTS_STORED = 7;
  /* verilator lint_on UNUSEDPARAM */
endpackage

`default_nettype wire
