// SPDX-License-Identifier: Apache-2.0
// Turns a load's blocks into writes of gm_model_memory, a block a cycle, one cycle later.
// A word of weights is [column][output]: two blocks of 16-bit weights, or one of bytes. A tile's
// parameters are two blocks. Load addresses count half words.
`default_nettype none

module gm_block_loader (
    input wire clk,

    input wire load_weights_i,
    input wire load_params_i,
    input wire bytes_i,
    input wire [16:0] address_i,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,

    // [column][output] of weights, and [output] of the rest
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::TILE-1:0] write_weights_o,
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::TILE*16-1:0] weights_o,
    output logic [gm_protocol_pkg::TILE*3-1:0] write_params_o,  // aux, high bias, low bias
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::SUM_BITS-1:0] biases_o,
    output logic [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] aux_o,
    output logic [15:0] address_o
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int HALF = TILE / 2;
  localparam int SUM_BITS = gm_protocol_pkg::SUM_BITS;
  localparam int AUX_BITS = gm_protocol_pkg::AUX_BITS;
  localparam int SLOT_BITS = gm_protocol_pkg::PARAM_SLOT_BITS;

  logic [1:0] weights_q, params_q;
  wire [1:0] half = {address_i[0], !address_i[0]};
  always_ff @(posedge clk) begin
    weights_q <= load_weights_i ? half | {2{bytes_i}} : 2'b00;
    params_q  <= load_params_i ? half : 2'b00;
    address_o <= address_i[16:1];
  end
  assign write_weights_o = {{(HALF * TILE) {weights_q[1]}}, {(HALF * TILE) {weights_q[0]}}};
  assign write_params_o  = {{(HALF * 3) {params_q[1]}}, {(HALF * 3) {params_q[0]}}};

  genvar place;
  generate
    for (place = 0; place < TILE * TILE; place = place + 1) begin : g_weight
      wire [7:0] small_weight = block_i[place*8+:8];
      always_ff @(posedge clk)
        if (load_weights_i)
          weights_o[place*16+:16] <= bytes_i ? {{8{small_weight[7]}}, small_weight} :
                                               block_i[place%(HALF*TILE)*16+:16];
    end
    for (place = 0; place < TILE; place = place + 1) begin : g_params
      always_ff @(posedge clk) begin
        biases_o[place*SUM_BITS+:SUM_BITS] <= block_i[place%HALF*SLOT_BITS+:SUM_BITS];
        aux_o[place*AUX_BITS+:AUX_BITS] <= block_i[place%HALF*SLOT_BITS+SLOT_BITS/2+:AUX_BITS];
      end
    end
  endgenerate
endmodule

`default_nettype wire
