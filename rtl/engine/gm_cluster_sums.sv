// SPDX-License-Identifier: Apache-2.0
// Adds each unflagged row to its winner's sums, a word of a group a cycle, while the array goes on.
//
// Words wait in a queue for their group's labels. Word w of cluster k has the number w * clusters + k,
// and a run adds only the page of numbers that it names. Each row of a group has a bank of its own.
// A run's entries are its rows' flags, a bit each. Reading gives 9 entries for each word of the page,
// of 32 bits a bank: its 8 sums, then its count. That also clears them.
`default_nettype none

module gm_cluster_sums #(
    parameter int LANES = 4,
    parameter int ADDRESS_BITS = 9
) (
    input wire clk,
    input wire rst,
    input wire start_i,
    input wire reads_i,
    input wire [gm_protocol_pkg::RUN_BITS-1:0] run_i,
    input wire room_i,
    output logic busy_o,

    input wire feed_i,
    input wire [gm_protocol_pkg::TILE*LANES*16-1:0] feed_word_i,  // [column][lane]
    input wire labels_valid_i,
    input wire [2*LANES*32-1:0] labels_i,  // {index, flag} in 32 bits a row

    output logic entry_valid_o,
    output logic [2*LANES*32-1:0] entry_o
);
  `include "gm_headers.svh"

  localparam int TILE = gm_protocol_pkg::TILE;
  localparam int WORD_BITS = TILE * LANES * 16;
  localparam int QUEUE_BITS = $clog2(gm_protocol_pkg::SUM_QUEUE_WORDS);
  localparam int NUMBER_BITS = ADDRESS_BITS + 8 < 16 ? ADDRESS_BITS + 8 : 16;
  localparam int LABEL_BITS = NUMBER_BITS + 1;

  run_t  run;
  sums_t sums;
  assign run  = run_i;
  assign sums = run_i[gm_protocol_pkg::READ_SUMS_BITS-1:0];
  wire unused = ^{run, sums, labels_i};
  wire paired = run.format[1];

  // Labelled words leave as fast as any can come, so the run's window bounds both queues.
  logic labels_waiting, word_waiting;
  logic [1:0] unused_room;
  logic [WORD_BITS-1:0] word;
  logic [2*LANES*LABEL_BITS-1:0] short_labels, labels;
  wire take = labels_waiting && word_waiting;
  gm_fifo #(
      .WIDTH(WORD_BITS),
      .ADDRESS_BITS(QUEUE_BITS)
  ) u_words (
      .clk(clk),
      .rst(rst || start_i),
      .push_i(feed_i),
      .data_i(feed_word_i),
      .room_o(unused_room[0]),
      .out_valid_o(word_waiting),
      .out_ready_i(labels_waiting),
      .out_data_o(word)
  );
  logic [QUEUE_BITS:0] words_left_q;
  logic last_word_q, one_word_q;
  gm_fifo #(
      .WIDTH(2 * LANES * LABEL_BITS),
      .ADDRESS_BITS(QUEUE_BITS)
  ) u_labels (
      .clk(clk),
      .rst(rst || start_i),
      .push_i(labels_valid_i),
      .data_i(short_labels),
      .room_o(unused_room[1]),
      .out_valid_o(labels_waiting),
      .out_ready_i(word_waiting && last_word_q),
      .out_data_o(labels)
  );

  logic [NUMBER_BITS-1:0] base_q;
  always_ff @(posedge clk) begin
    one_word_q <= run.a_stride == 16'd1;
    if (start_i || (take && last_word_q)) begin
      words_left_q <= run.a_stride[QUEUE_BITS:0];
      last_word_q <= one_word_q;
      base_q <= '0;
    end else if (take) begin
      words_left_q <= words_left_q - 1'b1;
      last_word_q <= words_left_q == (QUEUE_BITS + 1)'(2);
      base_q <= base_q + run.clusters[NUMBER_BITS-1:0];
    end
  end

  logic reading_q, last_address_q;
  logic [3:0] field_q;
  logic [ADDRESS_BITS-1:0] read_address_q;
  wire read = reading_q && room_i;
  always_ff @(posedge clk) begin
    if (read) field_q <= field_q[3] ? '0 : field_q + 1'b1;
    if (read && field_q[3]) read_address_q <= read_address_q + 1'b1;
    last_address_q <= read_address_q == sums.words_less_1[ADDRESS_BITS-1:0];
    reading_q <= !rst && (start_i ? reads_i : reading_q && !(read && field_q[3] && last_address_q));
    if (start_i) {field_q, read_address_q} <= '0;
    busy_o <= !rst && (reading_q || take);
  end

  logic read_done;
  logic [3:0] field;
  logic [WORD_BITS-1:0] late_word;
  gm_delay #(
      .WIDTH (4),
      .CYCLES(3)
  ) u_field (
      .clk(clk),
      .rst(rst),
      .data_i(field_q),
      .data_o(field)
  );
  gm_delay #(
      .CYCLES(4),
      .RESETS(1)
  ) u_read_done (
      .clk(clk),
      .rst(rst),
      .data_i(read),
      .data_o(read_done)
  );
  logic [1:0] took_q;
  always_ff @(posedge clk) took_q <= {took_q[0], take};
  gm_carry #(
      .WIDTH (WORD_BITS),
      .CYCLES(3)
  ) u_word (
      .clk(clk),
      .valid_i({took_q, take}),
      .data_i(word),
      .data_o(late_word)
  );

  logic [2*LANES*32-1:0] fields;
  logic [2*LANES-1:0] flags;
  genvar row, column;
  generate
    for (row = 0; row < 2 * LANES; row = row + 1) begin : g_row
      localparam int CODE_BITS = row < LANES ? 16 : 4;
      logic [TILE*CODE_BITS-1:0] codes;
      for (column = 0; column < TILE; column = column + 1) begin : g_column
        localparam int SLOT = (column * LANES + row % LANES) * 16;
        if (row < LANES) begin : g_low
          assign codes[column*16+:16] = {paired ? {8{late_word[SLOT+7]}} : late_word[SLOT+8+:8], late_word[SLOT+:8]};
        end else begin : g_high
          assign codes[column*4+:4] = late_word[SLOT+8+:4];
        end
      end
      assign short_labels[row*LABEL_BITS+:LABEL_BITS] = labels_i[row*32+:LABEL_BITS];
      assign flags[row] = labels_i[row*32];

      logic [NUMBER_BITS-1:0] number_q;
      logic counts_q, clears_q;
      always_ff @(posedge clk) begin
        number_q <= reading_q ? NUMBER_BITS'(read_address_q) : base_q + labels[row*LABEL_BITS+1+:NUMBER_BITS];
        counts_q <= !rst && take && !labels[row*LABEL_BITS] && (row < LANES || paired);
        clears_q <= !rst && read && field_q[3];
      end
      gm_sum_bank #(
          .CODE_BITS(CODE_BITS),
          .ADDRESS_BITS(ADDRESS_BITS)
      ) u_bank (
          .clk(clk),
          .add_i(counts_q && number_q[NUMBER_BITS-1:ADDRESS_BITS] == run.sums_page[NUMBER_BITS-ADDRESS_BITS-1:0]),
          .clear_i(clears_q),
          .address_i(number_q[ADDRESS_BITS-1:0]),
          .codes_i(codes),
          .field_i(field),
          .field_o(fields[row*32+:32])
      );
    end
  endgenerate

  // Flags leave a byte a lane at a time: 8 groups, or 4 paired ones.
  logic [8*LANES-1:0] flags_q;
  logic [2:0] gathered_q;
  logic flags_valid_q;
  always_ff @(posedge clk) begin
    if (labels_valid_i) begin
      flags_q <= paired ? {flags, flags_q[8*LANES-1:2*LANES]} : {flags[LANES-1:0], flags_q[8*LANES-1:LANES]};
      gathered_q <= gathered_q + (paired ? 3'd2 : 3'd1);
    end
    if (start_i) gathered_q <= '0;
    flags_valid_q <= !rst && labels_valid_i && gathered_q[2:1] == 2'b11 && (paired || gathered_q[0]);
  end
  assign entry_valid_o = flags_valid_q || read_done;
  assign entry_o = {fields[2*LANES*32-1:8*LANES], reads_i ? fields[8*LANES-1:0] : flags_q};
endmodule

`default_nettype wire
