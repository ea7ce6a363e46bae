// SPDX-License-Identifier: Apache-2.0
// A queue with a registered output: a word a cycle, two cycles from push to out_valid_o.
// After a cycle in which room_o is high, SLACK more words fit, that cycle's own included. So a
// writer with a pipeline need not stall it.
`default_nettype none

module gm_fifo #(
    parameter int WIDTH = 8,
    parameter int ADDRESS_BITS = 5,
    parameter int SLACK = 1
) (
    input  wire              clk,
    input  wire              rst,
    input  wire              push_i,
    input  wire  [WIDTH-1:0] data_i,
    output logic             room_o,
    output logic             out_valid_o,
    input  wire              out_ready_i,
    output logic [WIDTH-1:0] out_data_o
);
  localparam int DEPTH = 1 << ADDRESS_BITS;

  (* no_rw_check *) logic [WIDTH-1:0] words[0:DEPTH-1];
  logic [ADDRESS_BITS-1:0] write_address_q, read_address_q;
  logic [ADDRESS_BITS:0] count;
  logic any;
  wire pop = any && (out_ready_i || !out_valid_o);

  gm_credits #(
      .WIDTH(ADDRESS_BITS + 1)
  ) u_count (
      .clk(clk),
      .load_i(rst),
      .load_count_i({(ADDRESS_BITS + 1) {1'b0}}),
      .give_i(push_i),
      .take_i(pop),
      .count_o(count),
      .any_o(any)
  );

  always_ff @(posedge clk) begin
    if (push_i) words[write_address_q] <= data_i;
    if (pop) out_data_o <= words[read_address_q];
  end

  always_ff @(posedge clk) begin
    if (push_i) write_address_q <= write_address_q + 1'b1;
    if (pop) read_address_q <= read_address_q + 1'b1;
    out_valid_o <= any || (out_valid_o && !out_ready_i);
    room_o <= count < (ADDRESS_BITS + 1)'(DEPTH - SLACK);
    if (rst) begin
      write_address_q <= '0;
      read_address_q <= '0;
      out_valid_o <= 1'b0;
      room_o <= 1'b0;
    end
  end

`ifdef FORMAL
  logic f_started_q = 1'b0;
  logic [ADDRESS_BITS:0] f_allowed_q;
  wire [ADDRESS_BITS:0] f_allowed = room_o ? SLACK : f_allowed_q;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_allowed_q <= rst ? SLACK : f_allowed - push_i;
  end
  always_comb
    if (f_started_q && !rst) begin
      if (push_i) keeps_to_the_slack : assume (f_allowed != 0);
      if (push_i) has_a_place : assert (count < DEPTH);
      if (push_i && pop) reads_elsewhere : assert (write_address_q != read_address_q);
    end
  always_ff @(posedge clk)
    if (f_started_q && $past(out_valid_o && !out_ready_i && !rst))
      holds_still : assert (out_valid_o && out_data_o[0] == $past(out_data_o[0]));

  // The data's bits all take the same path, so the proof follows the lowest.
  gm_formal_order #(
      .MOST(DEPTH + 1),
      .WAIT(1)
  ) f_order (
      .clk(clk),
      .rst(rst),
      .in_i(push_i),
      .in_data_i(data_i[0]),
      .out_i(out_valid_o && out_ready_i),
      .out_data_i(out_data_o[0]),
      .offered_i(out_valid_o)
  );
`endif
endmodule

`default_nettype wire
