// SPDX-License-Identifier: Apache-2.0
// One write port and one read port. Data follows its address by two cycles, so that a block RAM can
// use its output register. Reading an address while it is written gives either value.
`default_nettype none

module gm_ram #(
    parameter int WIDTH = 16,
    parameter int ADDRESS_BITS = 9,
    parameter int ULTRA_RAM = 0
) (
    input  wire                     clk,
    input  wire                     write_i,
    input  wire  [ADDRESS_BITS-1:0] write_address_i,
    input  wire  [       WIDTH-1:0] write_data_i,
    input  wire  [ADDRESS_BITS-1:0] read_address_i,
    output logic [       WIDTH-1:0] read_data_o
);
  logic [WIDTH-1:0] word_q;
  always_ff @(posedge clk) read_data_o <= word_q;

  // Not every tool takes a parameter as an attribute's value.
  generate
    if (ULTRA_RAM != 0) begin : g_ultra
      (* no_rw_check, ram_style = "ultra" *) logic [WIDTH-1:0] words[0:(1<<ADDRESS_BITS)-1];
      always_ff @(posedge clk) begin
        if (write_i) words[write_address_i] <= write_data_i;
        word_q <= words[read_address_i];
      end
    end else begin : g_any
      (* no_rw_check *) logic [WIDTH-1:0] words[0:(1<<ADDRESS_BITS)-1];
      always_ff @(posedge clk) begin
        if (write_i) words[write_address_i] <= write_data_i;
        word_q <= words[read_address_i];
      end
    end
  endgenerate
endmodule

`default_nettype wire
