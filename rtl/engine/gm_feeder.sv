// SPDX-License-Identifier: Apache-2.0
// Unpacks a run's payload into words of row memory, a word a cycle, three cycles after taking it.
//
// The payload is group after group, each column after column with no padding, and a column holds one
// code for each row of the group. Counted in units of a byte a lane, a column is 1 or 2 units and a
// word 1 to 16. Each word is cut from two lines of 16 units: the one held and the one arriving.
`default_nettype none

module gm_feeder #(
    parameter int LANES = 4,
    parameter int PAIRS_ROWS = 1
) (
    input wire clk,
    input wire rst,
    input wire start_i,
    input wire [gm_protocol_pkg::RUN_BITS-1:0] run_i,  // steady from the cycle before start_i
    input wire group_freed_i,
    input wire yield_i,  // the write port is taken three cycles from now

    input wire block_valid_i,
    output logic block_ready_o,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,
    input wire payload_ended_i,
    output logic busy_o,
    output logic starved_o,  // the payload ended too soon, and rubbish was fed for the rest

    output logic write_o,
    output logic group_loaded_o,
    output logic [15:0] address_o,
    output logic [gm_protocol_pkg::TILE*LANES*16-1:0] word_o  // [column][lane]
);
  `include "gm_headers.svh"

  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int UNIT = 8 * LANES;
  localparam int LINE = 16 * UNIT;

  run_t run;
  assign run = run_i;
  wire unused = ^run;
  wire [1:0] format = PAIRS_ROWS != 0 || run.format == 2'(gm_protocol_pkg::FORMAT_16) ?
      run.format : 2'(gm_protocol_pkg::FORMAT_8);
  wire two_units = format == 2'(gm_protocol_pkg::FORMAT_16) ||
                   format == 2'(gm_protocol_pkg::FORMAT_8_PAIRED);

  // Where a word starts does not depend on the data, so it is planned a cycle before it is cut.
  logic planning_q, last_word_q, last_group_q, group_start_q, one_word_q;
  logic [15:0] words_left_q;
  logic [23:0] groups_left_q;
  logic [3:0] used_q;  // units of the held line that are used up, less one
  logic [4:0] full_units_q, last_units_q;
  logic planned_q, needs_line_q, ends_group_q;
  logic [3:0] offset_q;
  logic window_open;

  wire cut = planned_q && !yield_i && (!needs_line_q || block_valid_i || payload_ended_i);
  wire plan = planning_q && (window_open || !group_start_q) && (cut || !planned_q);

  logic [16:0] unused_window;
  logic [16:0] window_q;
  gm_credits #(
      .WIDTH(17)
  ) u_window (
      .clk(clk),
      .load_i(!planning_q),
      .load_count_i(window_q),
      .give_i(group_freed_i),
      .take_i(plan && group_start_q),
      .count_o(unused_window),
      .any_o(window_open)
  );

  wire [3:0] last_columns = {1'b0, run.last_columns_less_1} + 1'b1;
  wire [4:0] used_next = {1'b0, used_q} + (last_word_q ? last_units_q : full_units_q);
  wire new_group = !planning_q || last_word_q;
  always_ff @(posedge clk) begin
    window_q <= {1'b0, run.window_less_1} + 1'b1;
    one_word_q <= run.a_stride == 16'd1;
    full_units_q <= two_units ? 5'd16 : 5'd8;
    last_units_q <= two_units ? {last_columns, 1'b0} : {1'b0, last_columns};
    if (plan || !planning_q) begin
      words_left_q <= new_group ? run.a_stride : words_left_q - 1'b1;
      last_word_q <= new_group ? one_word_q : words_left_q == 16'd2;
      group_start_q <= new_group;
      used_q <= planning_q ? used_next[3:0] : 4'd15;
      if (new_group) begin
        groups_left_q <= planning_q ? groups_left_q - 1'b1 : run.groups_less_1;
        last_group_q  <= planning_q ? groups_left_q == 24'd1 : run.groups_less_1 == '0;
      end
    end
    if (plan) begin
      offset_q <= used_q;
      needs_line_q <= used_next[4];
      ends_group_q <= last_word_q;
    end
    planning_q <= start_i || (planning_q && !(plan && last_word_q && last_group_q));
    planned_q <= plan || (planned_q && !cut);
    busy_o <= start_i || planning_q || planned_q;
    starved_o <= !start_i && (starved_o || (cut && needs_line_q && !block_valid_i));
    if (rst) begin
      planning_q <= 1'b0;
      planned_q <= 1'b0;
      busy_o <= 1'b0;
    end
  end

  logic [LINE-1:0] line;
  logic last_line;
  gm_narrow #(
      .IN_BITS (gm_protocol_pkg::BLOCK_BITS),
      .OUT_BITS(LINE)
  ) u_lines (
      .clk(clk),
      .restart_i(start_i),
      .take_i(cut && needs_line_q),
      .data_i(block_i),
      .data_o(line),
      .last_o(last_line)
  );
  assign block_ready_o = planned_q && needs_line_q && last_line && !yield_i;

  // A held line's first unit is always used by the word that took it.
  logic [15*UNIT-1:0] held_q;
  wire  [31*UNIT-1:0] both = {line, held_q};
  logic [19*UNIT-1:0] coarse_q;
  logic [LINE-1:0] units_q;
  logic [1:0] fine_q, valid_q, ends_q;
  logic [TILE-1:0] past_end_q;
  always_ff @(posedge clk) begin
    if (cut && needs_line_q) held_q <= line[LINE-1:UNIT];
    if (planned_q)
      coarse_q <= offset_q[3] ? (offset_q[2] ? both[12*UNIT+:19*UNIT] : both[8*UNIT+:19*UNIT]) :
                                (offset_q[2] ? both[4*UNIT+:19*UNIT] : both[0+:19*UNIT]);
    if (valid_q[0])
      units_q <= fine_q[1] ? (fine_q[0] ? coarse_q[3*UNIT+:LINE] : coarse_q[2*UNIT+:LINE]) :
                             (fine_q[0] ? coarse_q[UNIT+:LINE] : coarse_q[0+:LINE]);
    fine_q <= offset_q[1:0];
    ends_q <= {ends_q[0], ends_group_q};
    // Columns past the end of a row belong to the next group, and would count in the norm.
    past_end_q <= ends_q[0] ? {{(TILE - 1) {1'b1}}, 1'b0} << run.last_columns_less_1 : '0;
    valid_q <= rst ? '0 : {valid_q[0], cut};
    write_o <= valid_q[1] && !rst;
    group_loaded_o <= valid_q[1] && ends_q[1];
    address_o <= start_i ? run.a_address : address_o + 16'(write_o);
  end

  genvar column, lane;
  generate
    for (column = 0; column < TILE; column = column + 1) begin : g_column
      wire [2*UNIT-1:0] wide = units_q[column*2*UNIT+:2*UNIT];
      wire [  UNIT-1:0] thin = units_q[column*UNIT+:UNIT];
      for (lane = 0; lane < LANES; lane = lane + 1) begin : g_lane
        wire [3:0] low = thin[lane*4+:4], high = thin[(LANES+lane)*4+:4];
        logic [15:0] slot_q;
        always_ff @(posedge clk) begin
          if (past_end_q[column]) slot_q <= '0;
          else if (valid_q[1])
            case (format)
              2'(gm_protocol_pkg::FORMAT_16): slot_q <= wide[lane*16+:16];
              2'(gm_protocol_pkg::FORMAT_8): slot_q <= {{8{thin[lane*8+7]}}, thin[lane*8+:8]};
              2'(gm_protocol_pkg::FORMAT_8_PAIRED): slot_q <= {wide[UNIT+lane*8+:8], wide[lane*8+:8]};
              default: slot_q <= {{4{high[3]}}, high, {4{low[3]}}, low};
            endcase
        end
        assign word_o[(column*LANES+lane)*16+:16] = slot_q;
      end
    end
  endgenerate
endmodule

`default_nettype wire
