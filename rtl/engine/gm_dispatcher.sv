// SPDX-License-Identifier: Apache-2.0
// Reads packets, a block a cycle, and sends each payload where it belongs.
//
// Everything but a load waits until the run before it is over. A load goes ahead beside that run
// unless it says after_run, so the next weights arrive while these are in use. A packet that is
// refused gets an error reply and its payload is skipped. After a block that is no header, there is
// one error reply and blocks are dropped until the next header.
`default_nettype none

module gm_dispatcher #(
    parameter int WEIGHT_WORDS = 8192,
    parameter int PARAM_TILES = 2048,
    parameter int TABLE_SLOTS = 4,
    parameter int RUNS_NETWORKS = 1,
    parameter int LOADS_WORDS = 0,  // weights and parameters go 32 bits a cycle, as tables do
    parameter int HAS_SUMS = 1,
    parameter int HAS_PERCEPTRON = 1
) (
    input wire clk,
    input wire rst,

    input wire block_valid_i,
    output logic block_ready_o,
    input wire [gm_protocol_pkg::BLOCK_BITS-1:0] block_i,
    output logic header_o,  // a header has just been read

    input wire idle_i,
    input wire room_i,
    output logic reply_o,
    output logic [gm_protocol_pkg::HEAD_BITS-1:0] reply_head_o,
    output logic reply_last_o,
    output logic reply_shape_o,
    output logic reply_counters_o,
    output logic loop_o,
    output logic loop_last_o,

    // These two also write while a block is awaited, at the address that the block will have.
    output logic load_weights_o,
    output logic load_params_o,
    output logic load_bytes_o,
    output logic [16:0] load_address_o,
    output logic word_valid_o,
    output logic table_write_o,
    output logic [11:0] word_address_o,
    output logic [31:0] word_o,

    output logic prepare_o,  // the cycle before start_o
    output logic start_o,
    output logic fed_o,
    output logic starts_sums_o,  // with neither of these, the array starts
    output logic starts_perceptron_o,
    output logic [gm_protocol_pkg::RUN_BITS-1:0] run_o,
    output logic feed_valid_o,
    output logic feed_ended_o,
    input wire feed_ready_i,
    input wire feed_busy_i,
    input wire feed_starved_i,

    output logic to_perceptron_o,
    input  wire  perceptron_ready_i
);
  `include "gm_headers.svh"

  localparam int HEAD_BITS = gm_protocol_pkg::HEAD_BITS;
  localparam int RUN_BITS = gm_protocol_pkg::RUN_BITS;
  localparam int TABLE_BLOCKS = gm_protocol_pkg::TABLE_ENTRIES * 32 / gm_protocol_pkg::BLOCK_BITS;
  localparam logic NETWORKS = RUNS_NETWORKS != 0;

  typedef enum logic [3:0] {
    HEADER  = 4'd0,
    DECODE  = 4'd1,
    MEASURE = 4'd2,
    JUDGE   = 4'd3,
    WAIT    = 4'd4,
    PREPARE = 4'd5,
    START   = 4'd6,
    PAYLOAD = 4'd7,
    FED     = 4'd8
  } state_t;
  state_t state_q;

  logic [HEAD_BITS+RUN_BITS-1:0] header_q;
  head_t head, reply;
  load_t load;
  run_t run;
  assign head = header_q[HEAD_BITS-1:0];
  assign load = header_q[HEAD_BITS+:gm_protocol_pkg::LOAD_BITS];
  assign run  = header_q[HEAD_BITS+:RUN_BITS];
  wire unused = ^head.status;
  always_ff @(posedge clk) if (header_o) header_q <= block_i[HEAD_BITS+RUN_BITS-1:0];

  // What the header says, worked out in DECODE and MEASURE.
  logic has_magic_q, has_payload_q, has_reply_q, is_identify_q, is_counters_q, is_loopback_q;
  logic is_sums_q, is_perceptron_q;
  logic is_run_q, is_weights_q, is_params_q, is_table_q, too_long_q, out_of_range_q;
  logic [25:0] load_end_q;
  wire in_bytes = NETWORKS && head.op == 8'(gm_protocol_pkg::OP_LOAD_BYTE_WEIGHTS);
  wire is_query = is_identify_q || is_counters_q;
  wire is_start = is_run_q || is_sums_q || is_perceptron_q;
  wire is_load = is_weights_q || is_params_q || is_table_q;
  wire in_words = LOADS_WORDS != 0 ? is_load : is_table_q;
  always_ff @(posedge clk) begin
    has_magic_q <= head.magic == 32'(gm_protocol_pkg::MAGIC);
    has_payload_q <= head.blocks != '0;
    has_reply_q <= run.reply_blocks != '0;
    is_identify_q <= head.op == 8'(gm_protocol_pkg::OP_IDENTIFY);
    is_counters_q <= head.op == 8'(gm_protocol_pkg::OP_COUNTERS);
    is_loopback_q <= head.op == 8'(gm_protocol_pkg::OP_LOOPBACK);
    is_run_q <= head.op == 8'(gm_protocol_pkg::OP_RUN) &&
                (NETWORKS || run.result == 2'(gm_protocol_pkg::RESULT_LABELS)) &&
                (HAS_SUMS != 0 || !run.adds);
    is_sums_q <= HAS_SUMS != 0 && head.op == 8'(gm_protocol_pkg::OP_READ_SUMS);
    is_perceptron_q <= HAS_PERCEPTRON != 0 && head.op == 8'(gm_protocol_pkg::OP_PERCEPTRON);
    is_weights_q <= head.op == 8'(gm_protocol_pkg::OP_LOAD_WEIGHTS) || in_bytes;
    is_params_q <= head.op == 8'(gm_protocol_pkg::OP_LOAD_PARAMS);
    is_table_q <= NETWORKS && head.op == 8'(gm_protocol_pkg::OP_LOAD_TABLE);
    load_bytes_o <= in_bytes;
    too_long_q <= head.blocks[31:24] != '0;
    load_end_q <= 26'(load.address) + (26'(head.blocks[23:0]) << in_bytes);
  end
  always_ff @(posedge clk)
    out_of_range_q <= too_long_q || (is_weights_q && load_end_q > 26'(2 * WEIGHT_WORDS)) ||
                      (is_params_q && load_end_q > 26'(2 * PARAM_TILES)) ||
                      (is_table_q && load_end_q > 26'(TABLE_BLOCKS * TABLE_SLOTS));

  logic [2:0] status_q;
  logic lost_q, runs_q, replies_q, waits_q, takes_payload_q;
  logic [31:0] blocks_left_q;
  logic last_block_q;
  // Which way payload goes. All are low outside PAYLOAD, but takes_all_q is high in HEADER too.
  logic to_words_q, to_feeder_q, to_loop_q, takes_all_q;
  logic last_word;
  wire known = is_query || is_loopback_q || is_start || is_load;
  wire accepted = status_q == 3'(gm_protocol_pkg::STATUS_OK);
  wire took = block_valid_i && block_ready_o;

  assign block_ready_o = takes_all_q || (to_words_q && last_word) || (to_loop_q && room_i) ||
                         (to_feeder_q && (feed_ready_i || !feed_busy_i)) || perceptron_ready_i;
  assign header_o = state_q == HEADER && block_valid_i;
  assign feed_valid_o = to_feeder_q && block_valid_i;
  assign loop_o = to_loop_q && block_valid_i && room_i;
  assign loop_last_o = last_block_q;

  always_ff @(posedge clk) begin
    reply_o   <= 1'b0;
    prepare_o <= 1'b0;
    start_o   <= prepare_o;
    case (state_q)
      HEADER:
      if (block_valid_i) begin
        state_q <= DECODE;
        takes_all_q <= 1'b0;
      end
      DECODE:  state_q <= MEASURE;
      MEASURE: state_q <= JUDGE;
      JUDGE: begin
        status_q <= !has_magic_q ? 3'(gm_protocol_pkg::STATUS_BAD_MAGIC) :
                    !known ? 3'(gm_protocol_pkg::STATUS_BAD_OP) :
                    is_load && out_of_range_q ? 3'(gm_protocol_pkg::STATUS_OUT_OF_RANGE) :
                    3'(gm_protocol_pkg::STATUS_OK);
        runs_q <= has_magic_q && is_start;
        replies_q <= !has_magic_q ? !lost_q : is_load ? out_of_range_q : !is_start || has_reply_q;
        waits_q <= !has_magic_q || !is_load || out_of_range_q || load.after_run;
        takes_payload_q <= has_magic_q && has_payload_q;
        lost_q <= !has_magic_q;
        state_q <= WAIT;
      end
      WAIT:
      if (!waits_q || (idle_i && room_i)) begin
        reply_o   <= replies_q;
        prepare_o <= runs_q;
        state_q   <= runs_q ? PREPARE : START;
      end
      PREPARE: state_q <= START;
      START: begin
        state_q <= takes_payload_q ? PAYLOAD : HEADER;
        load_weights_o <= takes_payload_q && accepted && is_weights_q;
        load_params_o <= takes_payload_q && accepted && is_params_q;
        to_words_q <= takes_payload_q && accepted && in_words;
        to_loop_q <= takes_payload_q && is_loopback_q;
        to_feeder_q <= takes_payload_q && is_run_q;
        to_perceptron_o <= takes_payload_q && is_perceptron_q;
        takes_all_q <= !takes_payload_q ||
                       !(is_loopback_q || is_run_q || is_perceptron_q || (accepted && in_words));
      end
      PAYLOAD:
      if (took && last_block_q) begin
        state_q <= to_feeder_q ? FED : HEADER;
        takes_all_q <= !to_feeder_q;
        feed_ended_o <= to_feeder_q;
        {load_weights_o, load_params_o, to_words_q, to_loop_q, to_feeder_q, to_perceptron_o} <= '0;
      end
      default:
      if (!feed_busy_i) begin
        state_q <= feed_starved_i ? WAIT : HEADER;
        takes_all_q <= !feed_starved_i;
        feed_ended_o <= 1'b0;
        status_q <= 3'(gm_protocol_pkg::STATUS_SHORT_PAYLOAD);
        {replies_q, runs_q, takes_payload_q} <= 3'b100;
      end
    endcase
    if (rst) begin
      state_q <= HEADER;
      takes_all_q <= 1'b1;
      {lost_q, feed_ended_o, reply_o, prepare_o, start_o} <= '0;
      {load_weights_o, load_params_o, to_words_q, to_loop_q, to_feeder_q, to_perceptron_o} <= '0;
    end
  end

  always_ff @(posedge clk) begin
    if (state_q == START) begin
      blocks_left_q  <= head.blocks;
      last_block_q   <= head.blocks == 32'd1;
      load_address_o <= load.address[16:0];
    end else if (took) begin
      blocks_left_q  <= blocks_left_q - 1'b1;
      last_block_q   <= blocks_left_q == 32'd2;
      load_address_o <= load_address_o + (load_bytes_o ? 17'd2 : 17'd1);
    end
    if (state_q == WAIT && runs_q && idle_i) begin
      run_o <= run;
      fed_o <= has_payload_q && is_run_q;
      starts_sums_o <= is_sums_q;
      starts_perceptron_o <= is_perceptron_q;
    end
  end

  assign reply.magic = 32'(gm_protocol_pkg::MAGIC);
  assign reply.op = head.op;
  assign reply.status = 8'(status_q);
  assign reply.sequence_number = head.sequence_number;
  assign reply.blocks = !accepted || is_query ? '0 : is_start ? 32'(run.reply_blocks) : head.blocks;
  assign reply_head_o = reply;
  assign reply_last_o = !accepted || is_query || (is_loopback_q && !has_payload_q);
  always_ff @(posedge clk) begin
    reply_shape_o <= has_magic_q && is_identify_q;
    reply_counters_o <= has_magic_q && is_counters_q;
  end

  logic [31:0] word;
  gm_narrow #(
      .IN_BITS (gm_protocol_pkg::BLOCK_BITS),
      .OUT_BITS(32)
  ) u_words (
      .clk(clk),
      .restart_i(!to_words_q),
      .take_i(block_valid_i),
      .data_i(block_i),
      .data_o(word),
      .last_o(last_word)
  );
  always_ff @(posedge clk) begin
    word_valid_o <= to_words_q && block_valid_i;
    table_write_o <= to_words_q && block_valid_i && (LOADS_WORDS == 0 || is_table_q);
    word_o <= word;
    word_address_o <= state_q == START ? {load.address[7:0], 4'b0} :
                                         word_address_o + 12'(word_valid_o);
  end
endmodule

`default_nettype wire
