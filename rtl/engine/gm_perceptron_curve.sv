// SPDX-License-Identifier: Apache-2.0
// From a neuron's sum to the row's step and loss, by interpolation in a table that the host loads.
// The table is for rows of target 0, with the rate folded in. Target 1 mirrors both sum and step.
// An entry is {the loss's rise, loss, the step's rise, step}, 32 bits each, of which the rises use 25
// and 26: the steepest step of 29 bits rises by just over 2^24.
// Times are gm_timing_pkg's, in cycles after the walk's step.
`default_nettype none

module gm_perceptron_curve #(
    parameter int ECP5_MULTIPLIERS = 0
) (
    input wire clk,
    input wire rst,
    input wire load_i,
    input wire [8:0] load_address_i,
    input wire [127:0] load_entry_i,
    input wire [5:0] shift_i,

    input wire [$clog2(gm_protocol_pkg::ROUND_ROWS)-1:0] row_i,  // 0
    output logic [31:0] step_o,  // 2: that row's, from the last forward pass
    input wire is_positive_i,  // 2

    input wire sum_valid_i,  // NEURON_SUM
    input wire [63:0] sum_i,

    input wire clear_loss_i,
    output logic [62:0] loss_o
);
  localparam int ROW_BITS = $clog2(gm_protocol_pkg::ROUND_ROWS);
  localparam int SUM = gm_timing_pkg::NEURON_SUM;
  localparam int VALUE = gm_timing_pkg::STEP_STORED - 1;
  // A position is 9 bits of entry and 16 of fraction. The sum is raised by 16 bits before its shift.
  localparam int LIFTED = 80;

  logic [VALUE:3] positive_q;
  logic [VALUE:SUM+1] valid_q;
  logic signed [LIFTED-1:0] coarse_q;
  logic [LIFTED-1:0] beyond_q;  // the bits of the sum that lie past the position's sign
  logic [24:0] shifted_q, position_q;
  logic [9:0] outside_q;
  logic negative_q;
  wire signed [LIFTED-1:0] lifted = {sum_i, 16'b0};
  wire [24:0] mirror = {25{positive_q[SUM+2]}};
  logic [LIFTED-1:0] lifted_q;
  wire [LIFTED-1:0] excess = (lifted_q ^ {LIFTED{lifted_q[LIFTED-1]}}) & beyond_q;
  integer part;
  always_ff @(posedge clk) begin
    positive_q <= {positive_q[VALUE-1:3], is_positive_i};
    valid_q <= rst ? '0 : {valid_q[VALUE-1:SUM+1], sum_valid_i};
    beyond_q <= {{(LIFTED - 24) {1'b1}}, 24'b0} << shift_i;
    if (sum_valid_i) begin
      coarse_q <= lifted >>> {shift_i[5:3], 3'b0};
      lifted_q <= lifted;
    end
    if (valid_q[SUM+1]) begin
      shifted_q  <= 25'(coarse_q >>> shift_i[2:0]);
      negative_q <= lifted_q[LIFTED-1];
      for (part = 0; part < 10; part = part + 1) outside_q[part] <= excess[part*8+:8] != '0;
    end
    position_q <= (outside_q != '0 ? {25{!negative_q}} : {!shifted_q[24], shifted_q[23:0]}) ^ mirror;
  end

  logic [29:0] step_knot, loss_knot, step_knot_q, loss_knot_q, step_q, loss_q;
  logic signed [25:0] step_rise;
  logic signed [24:0] loss_rise;
  gm_ram #(
      .WIDTH(111),
      .ADDRESS_BITS(9)
  ) u_table (
      .clk(clk),
      .write_i(load_i),
      .write_address_i(load_address_i),
      .write_data_i({load_entry_i[96+:25], load_entry_i[64+:30], load_entry_i[32+:26], load_entry_i[0+:30]}),
      .read_address_i(position_q[24:16]),
      .read_data_o({loss_rise, loss_knot, step_rise, step_knot})
  );

  logic [15:0] early_fraction_q, fraction_q;
  logic signed [45:0] step_part, loss_part;
  gm_multiplier #(
      .A_BITS(26),
      .B_BITS(17),
      .PRODUCT_BITS(46),
      .HOLDS_OPERANDS(0),
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
  ) u_step (
      .clk(clk),
      .a_i(step_rise),
      .b_i({1'b0, fraction_q}),
      .product_o(step_part)
  );
  gm_multiplier #(
      .A_BITS(25),
      .B_BITS(17),
      .PRODUCT_BITS(46),
      .HOLDS_OPERANDS(0),
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
  ) u_loss (
      .clk(clk),
      .a_i(loss_rise),
      .b_i({1'b0, fraction_q}),
      .product_o(loss_part)
  );
  wire unused = ^{load_entry_i, step_part[15:0], loss_part[15:0]};
  always_ff @(posedge clk) begin
    {fraction_q, early_fraction_q} <= {early_fraction_q, position_q[15:0]};
    {step_knot_q, loss_knot_q} <= {step_knot, loss_knot};
    step_q <= step_knot_q + step_part[45:16];
    loss_q <= loss_knot_q + loss_part[45:16];
    if (clear_loss_i) loss_o <= '0;
    else if (valid_q[VALUE]) loss_o <= loss_o + 63'(loss_q);
  end

  logic [ROW_BITS-1:0] valued_row;
  gm_delay #(
      .WIDTH (ROW_BITS),
      .CYCLES(VALUE)
  ) u_row (
      .clk(clk),
      .rst(rst),
      .data_i(row_i),
      .data_o(valued_row)
  );
  gm_ram #(
      .WIDTH(32),
      .ADDRESS_BITS(ROW_BITS)
  ) u_steps (
      .clk(clk),
      .write_i(valid_q[VALUE]),
      .write_address_i(valued_row),
      .write_data_i(positive_q[VALUE] ? 32'(step_q) : -(32'(step_q))),
      .read_address_i(row_i),
      .read_data_o(step_o)
  );
endmodule

`default_nettype wire
