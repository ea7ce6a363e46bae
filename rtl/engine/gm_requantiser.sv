// SPDX-License-Identifier: Apache-2.0
// Turns one row's sums into codes or scores, an output a cycle: shift, clamp to 16 bits, and
// interpolate in a table. A table entry is {rise to the next knot, knot}, both signed 16-bit.
// Times are those of gm_timing_pkg.
`default_nettype none

module gm_requantiser #(
    parameter int SUM_BITS = 48,
    parameter int TABLE_ADDRESS_BITS = 11,
    parameter int ECP5_MULTIPLIERS = 0
) (
    input wire clk,
    input wire gives_scores_i,
    input wire uses_table_i,
    input wire [2:0] table_slot_i,
    input wire flag_low_i,
    input wire flag_high_i,

    input wire table_write_i,
    input wire [TABLE_ADDRESS_BITS-1:0] table_address_i,
    input wire [31:0] table_entry_i,

    // SUMS
    input wire capture_i,
    input wire [gm_protocol_pkg::TILE*SUM_BITS-1:0] sums_i,

    input wire [2:0] output_i,  // SELECTED - 1
    input wire [5:0] shift_i,   // SELECTED

    // CODES
    output logic [30:0] value_o,
    output logic saturated_o
);
  localparam int WIDE_BITS = SUM_BITS + gm_protocol_pkg::SHIFT_LIFT;

  // The array goes on to the next tile while this one drains.
  logic [gm_protocol_pkg::TILE*SUM_BITS-1:0] held_q;
  logic signed [WIDE_BITS-1:0] selected_q, coarse_q, middle_q, shifted_q;
  logic [3:0] coarse_rest_q;
  logic [1:0] middle_rest_q;
  always_ff @(posedge clk) begin
    if (capture_i) held_q <= sums_i;
    case (output_i)
      3'd0: selected_q <= {held_q[0*SUM_BITS+:SUM_BITS], 4'b0};
      3'd1: selected_q <= {held_q[1*SUM_BITS+:SUM_BITS], 4'b0};
      3'd2: selected_q <= {held_q[2*SUM_BITS+:SUM_BITS], 4'b0};
      3'd3: selected_q <= {held_q[3*SUM_BITS+:SUM_BITS], 4'b0};
      3'd4: selected_q <= {held_q[4*SUM_BITS+:SUM_BITS], 4'b0};
      3'd5: selected_q <= {held_q[5*SUM_BITS+:SUM_BITS], 4'b0};
      3'd6: selected_q <= {held_q[6*SUM_BITS+:SUM_BITS], 4'b0};
      default: selected_q <= {held_q[7*SUM_BITS+:SUM_BITS], 4'b0};
    endcase
    coarse_q      <= selected_q >>> {shift_i[5:4], 4'b0};
    coarse_rest_q <= shift_i[3:0];
    middle_q      <= coarse_q >>> {coarse_rest_q[3:2], 2'b0};
    middle_rest_q <= coarse_rest_q[1:0];
    shifted_q     <= middle_q >>> middle_rest_q;
  end

  wire negative = shifted_q[WIDE_BITS-1];
  logic [30:0] unclamped_q, clamped_q;
  logic too_low_q, too_high_q, saturated_q;
  always_ff @(posedge clk) begin
    unclamped_q <= shifted_q[30:0];
    too_low_q <= !gives_scores_i && negative && !(&shifted_q[WIDE_BITS-2:15]);
    too_high_q <= !gives_scores_i && !negative && |shifted_q[WIDE_BITS-2:15];
    clamped_q <= {unclamped_q[30:16], too_low_q ? 16'h8000 : too_high_q ? 16'h7fff : unclamped_q[15:0]};
    saturated_q <= (too_low_q && flag_low_i) || (too_high_q && flag_high_i);
  end

  logic [31:0] entry;
  gm_ram #(
      .WIDTH(32),
      .ADDRESS_BITS(TABLE_ADDRESS_BITS)
  ) u_table (
      .clk(clk),
      .write_i(table_write_i),
      .write_address_i(table_address_i),
      .write_data_i(table_entry_i),
      .read_address_i(TABLE_ADDRESS_BITS'({table_slot_i, !clamped_q[15], clamped_q[14:7]})),
      .read_data_o(entry)
  );

  logic [30:0] at_entry, plain;
  logic saturated;
  gm_delay #(
      .WIDTH (31),
      .CYCLES(2)
  ) u_at_entry (
      .clk(clk),
      .rst(1'b0),
      .data_i(clamped_q),
      .data_o(at_entry)
  );
  gm_delay #(
      .WIDTH (31),
      .CYCLES(3)
  ) u_plain (
      .clk(clk),
      .rst(1'b0),
      .data_i(at_entry),
      .data_o(plain)
  );
  gm_delay #(
      .CYCLES(5)
  ) u_saturated (
      .clk(clk),
      .rst(1'b0),
      .data_i(saturated_q),
      .data_o(saturated)
  );

  logic [22:0] rise;
  gm_multiplier #(
      .B_BITS(8),
      .PRODUCT_BITS(23),
      .ECP5_MULTIPLIERS(ECP5_MULTIPLIERS)
  ) u_rise (
      .clk(clk),
      .a_i(entry[31:16]),
      .b_i({1'b0, at_entry[6:0]}),
      .product_o(rise)
  );

  // The 64 rounds the rise to nearest.
  logic [15:0] early_knot_q, knot_q;
  logic [22:0] between_q;
  wire unused = ^between_q[6:0];
  always_ff @(posedge clk) begin
    {knot_q, early_knot_q} <= {early_knot_q, entry[15:0]};
    between_q <= {knot_q, 7'd64} + rise;
    value_o <= {plain[30:16], uses_table_i ? between_q[22:7] : plain[15:0]};
    saturated_o <= saturated;
  end
endmodule

`default_nettype wire
