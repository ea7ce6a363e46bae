// SPDX-License-Identifier: Apache-2.0
// One write port and one read port. Data follows its address by two cycles, so that a block RAM can
// use its output register. Reading an address while it is written gives either value.
`default_nettype none

module gm_ram #(
    parameter int WIDTH = 16,
    parameter int ADDRESS_BITS = 9
) (
    input  wire                     clk,
    input  wire                     write_i,
    input  wire  [ADDRESS_BITS-1:0] write_address_i,
    input  wire  [       WIDTH-1:0] write_data_i,
    input  wire  [ADDRESS_BITS-1:0] read_address_i,
    output logic [       WIDTH-1:0] read_data_o
);
  (* no_rw_check *) logic [WIDTH-1:0] words[0:(1<<ADDRESS_BITS)-1];
  logic [WIDTH-1:0] word_q;

  always_ff @(posedge clk) begin
    if (write_i) words[write_address_i] <= write_data_i;
    word_q      <= words[read_address_i];
    read_data_o <= word_q;
  end
endmodule

`default_nettype wire
