// SPDX-License-Identifier: Apache-2.0
// The arg-max of one row, a tile a cycle, with the lowest index winning a tie. The row is a near tie
// where winner - runner-up < the winner's margin + the row's norm.
// Times are those of gm_timing_pkg; the results are at LABELS.
`default_nettype none

module gm_ranker #(
    parameter int SUM_BITS  = 48,
    parameter int NORM_BITS = 44
) (
    input wire clk,
    input wire [3:0] valid_i,  // bit n: a tile's sums were ready n cycles ago

    // SUMS
    input wire [gm_protocol_pkg::TILE*SUM_BITS-1:0] sums_i,
    input wire [NORM_BITS-1:0] norm_i,

    // TILE_RANKED
    input wire first_tile_i,
    input wire [12:0] tile_i,
    input wire [gm_protocol_pkg::TILE*gm_protocol_pkg::AUX_BITS-1:0] margins_i,

    output logic [15:0] label_o,
    output logic near_tie_o
);
  localparam int MARGIN_BITS = gm_protocol_pkg::AUX_BITS;

  // A tournament in heap order: node n merges nodes 2n and 2n + 1, and 4 to 7 sort pairs of sums.
  wire [SUM_BITS-1:0] bests[1:7], seconds[1:7];
  wire [2:0] winners[1:7];
  genvar node;
  generate
    for (node = 1; node <= 7; node = node + 1) begin : g_node
      logic [SUM_BITS-1:0] best, second;
      logic [2:0] winner;
      assign bests[node]   = best;
      assign seconds[node] = second;
      assign winners[node] = winner;
      if (node >= 4) begin : g_pair
        wire signed [SUM_BITS-1:0] even = sums_i[(2*node-8)*SUM_BITS+:SUM_BITS];
        wire signed [SUM_BITS-1:0] odd = sums_i[(2*node-7)*SUM_BITS+:SUM_BITS];
        always_ff @(posedge clk) begin
          if (valid_i[0]) begin
            best   <= odd > even ? odd : even;
            second <= odd > even ? even : odd;
            winner <= {2'(node - 4), odd > even};
          end
        end
      end else begin : g_merge
        gm_merge #(
            .WIDTH(SUM_BITS),
            .TAG_BITS(3)
        ) u_merge (
            .clk(clk),
            .enable_i(valid_i[node==1?2 : 1]),
            .ignore_a_i(1'b0),
            .a_best_i(bests[2*node]),
            .a_second_i(seconds[2*node]),
            .a_tag_i(winners[2*node]),
            .b_best_i(bests[2*node+1]),
            .b_second_i(seconds[2*node+1]),
            .b_tag_i(winners[2*node+1]),
            .best_o(best),
            .second_o(second),
            .tag_o(winner)
        );
      end
    end
  endgenerate

  wire [2:0] tile_winner = winners[1];
  logic [SUM_BITS-1:0] best_so_far, second_so_far;
  logic [MARGIN_BITS-1:0] margin;
  logic [15:0] label;
  gm_merge #(
      .WIDTH(SUM_BITS),
      .TAG_BITS(MARGIN_BITS + 16)
  ) u_running (
      .clk(clk),
      .enable_i(valid_i[3]),
      .ignore_a_i(first_tile_i),
      .a_best_i(best_so_far),
      .a_second_i(second_so_far),
      .a_tag_i({margin, label}),
      .b_best_i(bests[1]),
      .b_second_i(seconds[1]),
      .b_tag_i({margins_i[tile_winner*MARGIN_BITS+:MARGIN_BITS], tile_i, tile_winner}),
      .best_o(best_so_far),
      .second_o(second_so_far),
      .tag_o({margin, label})
  );

  logic [NORM_BITS-1:0] norm;
  gm_delay #(
      .WIDTH (NORM_BITS),
      .CYCLES(gm_timing_pkg::TILE_RANKED + 1 - gm_timing_pkg::SUMS)
  ) u_norm (
      .clk(clk),
      .rst(1'b0),
      .data_i(norm_i),
      .data_o(norm)
  );

  logic [SUM_BITS-1:0] gap_q, needed_q;
  logic [15:0] label_q;
  always_ff @(posedge clk) begin
    gap_q      <= best_so_far - second_so_far;
    needed_q   <= SUM_BITS'(margin) + SUM_BITS'(norm);
    label_q    <= label;
    near_tie_o <= gap_q < needed_q;
    label_o    <= label_q;
  end
endmodule

`default_nettype wire
