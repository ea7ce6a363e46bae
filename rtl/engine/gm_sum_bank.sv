// SPDX-License-Identifier: Apache-2.0
// A memory of words of 8 sums and a count, to any of which a word of codes is added each cycle.
// Times are in cycles after address_i. A write reaches the memory too late for the next three reads,
// so those take the newest of the last three results that has their address.
`default_nettype none

module gm_sum_bank #(
    parameter int CODE_BITS = 16,
    parameter int ADDRESS_BITS = 9
) (
    input wire clk,
    input wire add_i,
    input wire clear_i,
    input wire [ADDRESS_BITS-1:0] address_i,

    input wire [gm_protocol_pkg::TILE*CODE_BITS-1:0] codes_i,  // 2
    input wire [3:0] field_i,  // 2: a sum's column, or 8 for the count
    output logic [31:0] field_o  // 3
);
  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int COUNT_BITS = gm_protocol_pkg::SUM_GROUPS_LOG2;
  localparam int SUM_BITS = CODE_BITS + COUNT_BITS;
  localparam int WIDTH = TILE * SUM_BITS + COUNT_BITS;

  logic [4*ADDRESS_BITS-1:0] addresses_q;
  logic [4:1] writes_q;
  logic [2:1] clears_q;
  logic [1:0] source_q;  // 0 is the memory, otherwise the age of a result
  wire [ADDRESS_BITS-1:0] address = addresses_q[0+:ADDRESS_BITS];
  always_ff @(posedge clk) begin
    addresses_q <= {addresses_q[0+:3*ADDRESS_BITS], address_i};
    writes_q <= {writes_q[3:1], add_i || clear_i};
    clears_q <= {clears_q[1], clear_i};
    source_q <= writes_q[2] && addresses_q[ADDRESS_BITS+:ADDRESS_BITS] == address ? 2'd1 :
                writes_q[3] && addresses_q[2*ADDRESS_BITS+:ADDRESS_BITS] == address ? 2'd2 :
                writes_q[4] && addresses_q[3*ADDRESS_BITS+:ADDRESS_BITS] == address ? 2'd3 : 2'd0;
  end

  logic [WIDTH-1:0] stored, newest_q, older_q, oldest_q;
  gm_ram #(
      .WIDTH(WIDTH),
      .ADDRESS_BITS(ADDRESS_BITS)
  ) u_ram (
      .clk(clk),
      .write_i(writes_q[3]),
      .write_address_i(addresses_q[2*ADDRESS_BITS+:ADDRESS_BITS]),
      .write_data_i(newest_q),
      .read_address_i(address_i),
      .read_data_o(stored)
  );

  wire [WIDTH-1:0] so_far = source_q[1] ? (source_q[0] ? oldest_q : older_q) : (source_q[0] ? newest_q : stored);
  integer column;
  always_ff @(posedge clk) begin
    if (clears_q[2]) newest_q <= '0;
    else if (writes_q[2]) begin
      for (column = 0; column < TILE; column = column + 1)
        newest_q[column*SUM_BITS+:SUM_BITS] <= so_far[column*SUM_BITS+:SUM_BITS] +
            {{COUNT_BITS{codes_i[(column+1)*CODE_BITS-1]}}, codes_i[column*CODE_BITS+:CODE_BITS]};
      newest_q[TILE*SUM_BITS+:COUNT_BITS] <= so_far[TILE*SUM_BITS+:COUNT_BITS] + 1'b1;
    end
    if (writes_q[3]) older_q <= newest_q;
    if (writes_q[4]) oldest_q <= older_q;
  end

  wire signed [SUM_BITS-1:0] sums[0:TILE-1];
  genvar index;
  generate
    for (index = 0; index < TILE; index = index + 1) begin : g_sum
      assign sums[index] = stored[index*SUM_BITS+:SUM_BITS];
    end
  endgenerate
  always_ff @(posedge clk)
    field_o <= field_i[3] ? 32'(stored[TILE*SUM_BITS+:COUNT_BITS]) : 32'(sums[field_i[2:0]]);
endmodule

`default_nettype wire
