// SPDX-License-Identifier: Apache-2.0
// The arg-max of one row, a tile a cycle, with the lowest index winning a tie. The row is a near tie
// where any other sum is above the winner's floor: its sum less its margin and the row's norm.
//
// A tournament finds each tile's winner. No other sum is above the three that the winner met on its
// way, so only those are held against its floor. That takes a third less logic than carrying a
// runner-up through the tournament. Times are those of gm_timing_pkg; the results are at LABELS.
`default_nettype none

module gm_ranker #(
    parameter int SUM_BITS  = 48,
    parameter int NORM_BITS = 44
) (
    input wire clk,
    input wire [5:0] valid_i,  // bit n: a tile's sums were ready n cycles ago

    // SUMS
    input wire [gm_protocol_pkg::TILE*SUM_BITS-1:0] sums_i,
    input wire [NORM_BITS-1:0] norm_i,

    input wire [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] margins_i,  // TILE_RANKED

    // LABELS - 1
    input wire first_tile_i,
    input wire [12:0] tile_i,

    output logic [15:0] label_o,
    output logic near_tie_o
);
  localparam int W = SUM_BITS;
  localparam int MARGIN_BITS = gm_protocol_pkg::AUX_BITS;

  // Signed. With the signs swapped it is a carry chain's own output, and needs no logic after that.
  function automatic logic is_less(input logic [W-1:0] left, input logic [W-1:0] right);
    is_less = {right[W-1], left[W-2:0]} < {left[W-1], right[W-2:0]};
  endfunction

  // The tournament in heap order: node n is the winner of nodes 2n and 2n + 1, and 8 to 15 are the
  // sums. `late` has every node as it was, once the root is known.
  wire signed [W-1:0] nodes[1:15], late[2:15];
  wire [2:0] winners[1:15];
  genvar node;
  generate
    for (node = 1; node <= 15; node = node + 1) begin : g_node
      localparam int ROUNDS = 4 - $clog2(node + 1);
      if (ROUNDS == 0) begin : g_sum
        assign nodes[node]   = sums_i[(node-8)*W+:W];
        assign winners[node] = 3'(node - 8);
      end else begin : g_match
        logic [W-1:0] best_q;
        logic [  2:0] winner_q;
        always_ff @(posedge clk)
          if (valid_i[ROUNDS-1])
            {best_q, winner_q} <= is_less(nodes[2*node], nodes[2*node+1]) ?
                {nodes[2*node+1], winners[2*node+1]} : {nodes[2*node], winners[2*node]};
        assign nodes[node]   = best_q;
        assign winners[node] = winner_q;
      end
      if (node > 1) begin : g_wait
        gm_carry #(
            .WIDTH (W),
            .CYCLES(3 - ROUNDS)
        ) u_late (
            .clk(clk),
            .valid_i(valid_i[2:ROUNDS]),
            .data_i(nodes[node]),
            .data_o(late[node])
        );
      end
    end
  endgenerate

  logic [NORM_BITS-1:0] norm;
  gm_carry #(
      .WIDTH (NORM_BITS),
      .CYCLES(3)
  ) u_norm (
      .clk(clk),
      .valid_i(valid_i[2:0]),
      .data_i(norm_i),
      .data_o(norm)
  );

  wire [2:0] winner = winners[1];
  logic signed [W-1:0] first_met_q, second_met_q, third_met_q, best_q, less_norm_q;
  logic [MARGIN_BITS-1:0] margin_q;
  logic [2:0] winner_q;
  always_ff @(posedge clk) begin
    if (valid_i[3]) begin
      first_met_q <= late[{1'b1, winner^3'd1}];
      second_met_q <= late[{2'b01, winner[2:1]^2'd1}];
      third_met_q <= late[{3'b001, !winner[2]}];
      margin_q <= margins_i[winner*MARGIN_BITS+:MARGIN_BITS];
      less_norm_q <= nodes[1] - W'(norm);
      best_q <= nodes[1];
      winner_q <= winner;
    end
  end

  logic signed [W-1:0] first_q, second_q, third_q, tile_best_q, tile_floor_q;
  logic [2:0] tile_winner_q;
  always_ff @(posedge clk) begin
    if (valid_i[4]) begin
      {first_q, second_q, third_q} <= {first_met_q, second_met_q, third_met_q};
      tile_floor_q <= less_norm_q - W'(margin_q);
      tile_best_q <= best_q;
      tile_winner_q <= winner_q;
    end
  end

  // A tile is held against the row's best a cycle early, and against the tile before it, which may
  // become that best meanwhile. So no comparison lies in the loop.
  logic signed [W-1:0] row_best_q, row_floor_q;
  logic beats_row_q, beats_tile_q, tile_won_q;
  wire wins = first_tile_i || (tile_won_q ? beats_tile_q : beats_row_q);
  always_ff @(posedge clk) begin
    if (valid_i[4]) begin
      beats_row_q <= is_less(row_best_q, best_q);
      beats_tile_q <= is_less(tile_best_q, best_q);
      tile_won_q <= valid_i[5] && wins;
    end
    if (valid_i[5]) begin
      if (wins) begin
        row_best_q <= tile_best_q;
        row_floor_q <= tile_floor_q;
        label_o <= {tile_i, tile_winner_q};
        near_tie_o <= is_less(tile_floor_q, first_q) || is_less(tile_floor_q, second_q) ||
                      is_less(tile_floor_q, third_q) ||
                      (!first_tile_i && is_less(tile_floor_q, row_best_q));
      end else begin
        near_tie_o <= near_tie_o || is_less(row_floor_q, tile_best_q);
      end
    end
  end
endmodule

`default_nettype wire
