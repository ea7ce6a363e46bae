// SPDX-License-Identifier: Apache-2.0
// Joins a shell's streams to a kernel whose records have any number of bytes, at one word or one
// record a cycle each way. All outputs to the shell come from registers.
//
//   request:  head block | SEND_WORDS words that hold SENDS records
//   reply:    REPLY_WORDS words that hold up to WANTS records | ending block
//
// A reply's size is known beforehand, as a DMA needs, and it comes whatever the kernel does. Where
// the kernel stops, the rest of the request is dropped and the reply is padded; the ending says how
// far both got. A request that does not start at that position is skipped, so the host may queue
// one behind another. Any block that is not a request is answered with a hello.
`default_nettype none

module gm_adapter #(
    parameter int STREAM_BITS = 128,
    parameter int IN_BITS = 32,
    parameter int OUT_BITS = 32,
    // Smaller only for proofs.
    parameter int COUNT_BITS = gm_frame_pkg::COUNT_BITS,
    parameter int PATIENCE_BITS = gm_frame_pkg::PATIENCE_BITS,
    parameter int BRIEF_BITS = 6,
    parameter int FIFO_ADDRESS_BITS = 3
) (
    input wire clk,
    input wire rst,
    input wire announces_i, // a hello follows each reset, unasked

    input  wire  [STREAM_BITS-1:0] s_axis_tdata,
    input  wire                    s_axis_tvalid,
    output logic                   s_axis_tready,
    output logic [STREAM_BITS-1:0] m_axis_tdata,
    output logic                   m_axis_tvalid,
    input  wire                    m_axis_tready,

    output logic [ IN_BITS-1:0] m_kernel_tdata,
    output logic                m_kernel_tvalid,
    input  wire                 m_kernel_tready,
    input  wire  [OUT_BITS-1:0] s_kernel_tdata,
    input  wire                 s_kernel_tvalid,
    output logic                s_kernel_tready
);
  localparam int BLOCK_BITS = gm_frame_pkg::BLOCK_BITS;
  localparam int BEATS = BLOCK_BITS / STREAM_BITS;
  localparam int FIELDS = STREAM_BITS / 32;  // of a word

  generate
    if (STREAM_BITS < 32 || BLOCK_BITS % STREAM_BITS != 0) begin : g_bad_stream
      STREAM_BITS_must_be_a_power_of_two_from_32_to_512 u_rule ();
    end
    if (IN_BITS > 8 * gm_frame_pkg::MOST_RECORD_BYTES ||
        OUT_BITS > 8 * gm_frame_pkg::MOST_RECORD_BYTES) begin : g_long_record
      IN_BITS_and_OUT_BITS_must_be_at_most_131072 u_rule ();
    end
    if (IN_BITS < 8 || OUT_BITS < 8 || IN_BITS % 8 != 0 || OUT_BITS % 8 != 0) begin : g_bad_record
      IN_BITS_and_OUT_BITS_must_be_whole_bytes u_rule ();
    end
  endgenerate

  typedef enum logic [2:0] {
    HEAD  = 3'd0,
    CHECK = 3'd1,
    RUN   = 3'd2,
    PAD   = 3'd3,
    CLOSE = 3'd4
  } state_t;
  state_t state_q;

  logic [3:0] beat_q;
  logic is_request_q, is_in_place_q, insists_q, has_more_q;
  logic [COUNT_BITS-1:0] position_q, sends_q, send_words_q, wants_q, reply_words_q;
  logic [PATIENCE_BITS:0] quiet_q;
  wire is_last_beat = beat_q == 4'(BEATS - 1);
  wire sends_any = sends_q != 0;
  wire wants_any = wants_q != 0;

  // ---- Requests ----

  logic [STREAM_BITS-1:0] word;
  logic has_word, is_free, in_ends_word, in_ends_record;
  wire heads = state_q == HEAD && has_word;
  wire feeds = state_q == RUN && has_word && sends_any && is_free;
  wire drops = state_q == PAD && has_word && send_words_q != 0;
  wire uses_word = drops || (feeds && in_ends_word);

  gm_fifo #(
      .WIDTH(STREAM_BITS),
      .ADDRESS_BITS(FIFO_ADDRESS_BITS)
  ) u_requests (
      .clk(clk),
      .rst(rst),
      .push_i(s_axis_tvalid && s_axis_tready),
      .data_i(s_axis_tdata),
      .room_o(s_axis_tready),
      .out_valid_o(has_word),
      .out_ready_i(heads || uses_word),
      .out_data_o(word)
  );

  gm_adapter_in #(
      .WORD_BITS  (STREAM_BITS),
      .RECORD_BITS(IN_BITS)
  ) u_in (
      .clk(clk),
      .rst(rst),
      .restart_i(state_q == CHECK),
      .step_i(feeds),
      .word_i(word),
      .free_o(is_free),
      .ends_word_o(in_ends_word),
      .ends_record_o(in_ends_record),
      .m_axis_tdata(m_kernel_tdata),
      .m_axis_tvalid(m_kernel_tvalid),
      .m_axis_tready(m_kernel_tready)
  );

  // ---- Replies ----

  logic [STREAM_BITS-1:0] gathered;
  logic has_room, out_ends_word, out_ends_record, push_q, closes_q;
  logic [3:0] closing_beat_q;
  wire listens = state_q == RUN && wants_any && has_room;
  wire collects = listens && s_kernel_tvalid;
  wire pads = state_q == PAD && has_room && reply_words_q != 0;
  wire closes = state_q == CLOSE && has_room;
  wire fills_word = pads || (collects && out_ends_word);
  assign s_kernel_tready = listens && out_ends_record;

  gm_adapter_out #(
      .WORD_BITS  (STREAM_BITS),
      .RECORD_BITS(OUT_BITS)
  ) u_out (
      .clk(clk),
      .restart_i(state_q == CHECK),
      .step_i(collects),
      .record_i(s_kernel_tdata),
      .ends_word_o(out_ends_word),
      .ends_record_o(out_ends_record),
      .word_o(gathered)
  );

  logic [BLOCK_BITS-1:0] block;
  always_comb begin
    block = '0;
    if (is_request_q) begin
      block[31:0] = gm_frame_pkg::ENDING;
      block[32*gm_frame_pkg::ENDING_POSITION+:COUNT_BITS] = position_q;
      block[32*gm_frame_pkg::ENDING_LACKING+:COUNT_BITS] = wants_q;
      block[32*gm_frame_pkg::ENDING_HAS_MORE] = has_more_q;
    end else begin
      block[31:0] = gm_frame_pkg::HELLO;
      block[32*gm_frame_pkg::HELLO_WORD_BYTES+:32] = STREAM_BITS / 8;
      block[32*gm_frame_pkg::HELLO_IN_BYTES+:32] = IN_BITS / 8;
      block[32*gm_frame_pkg::HELLO_OUT_BYTES+:32] = OUT_BITS / 8;
    end
  end

  // The last word of a block is pushed in the first cycle of HEAD, before any field has changed.
  gm_fifo #(
      .WIDTH(STREAM_BITS),
      .ADDRESS_BITS(FIFO_ADDRESS_BITS),
      .SLACK(2)
  ) u_replies (
      .clk(clk),
      .rst(rst),
      .push_i(push_q),
      .data_i(closes_q ? block[closing_beat_q*STREAM_BITS+:STREAM_BITS] : gathered),
      .room_o(has_room),
      .out_valid_o(m_axis_tvalid),
      .out_ready_i(m_axis_tready),
      .out_data_o(m_axis_tdata)
  );

  // ---- Control ----

  function automatic logic brings(input int field, input logic [3:0] beat);
    brings = beat == 4'(field / FIELDS);
  endfunction
  function automatic logic [COUNT_BITS-1:0] count(input int field,
                                                  input logic [STREAM_BITS-1:0] fields);
    count = fields[field%FIELDS*32+:COUNT_BITS];
  endfunction

  // Only the kernel's silence counts, and never a wait for the link.
  wire is_quiet = !(sends_any && is_free) && !collects && has_room;
  wire need_not_wait = sends_any ? !wants_any && s_kernel_tvalid : !insists_q;
  wire gives_up = is_quiet && (quiet_q[PATIENCE_BITS] || (quiet_q[BRIEF_BITS] && need_not_wait));

  always_ff @(posedge clk) begin
    if (heads) begin
      if (brings(0, beat_q)) is_request_q <= word[31:0] == gm_frame_pkg::REQUEST;
      if (brings(gm_frame_pkg::REQUEST_POSITION, beat_q))
        is_in_place_q <= count(gm_frame_pkg::REQUEST_POSITION, word) == position_q;
      if (brings(gm_frame_pkg::REQUEST_SENDS, beat_q))
        sends_q <= count(gm_frame_pkg::REQUEST_SENDS, word);
      if (brings(gm_frame_pkg::REQUEST_SEND_WORDS, beat_q))
        send_words_q <= count(gm_frame_pkg::REQUEST_SEND_WORDS, word);
      if (brings(gm_frame_pkg::REQUEST_WANTS, beat_q))
        wants_q <= count(gm_frame_pkg::REQUEST_WANTS, word);
      if (brings(gm_frame_pkg::REQUEST_REPLY_WORDS, beat_q))
        reply_words_q <= count(gm_frame_pkg::REQUEST_REPLY_WORDS, word);
      if (brings(gm_frame_pkg::REQUEST_INSISTS, beat_q))
        insists_q <= count(gm_frame_pkg::REQUEST_INSISTS, word) != 0;
    end
    if (feeds && in_ends_record) begin
      sends_q <= sends_q - 1'b1;
      position_q <= position_q + 1'b1;
    end
    if (uses_word) send_words_q <= send_words_q - 1'b1;
    if (collects && out_ends_record) wants_q <= wants_q - 1'b1;
    if (fills_word) reply_words_q <= reply_words_q - 1'b1;
    if (heads || closes) beat_q <= is_last_beat ? '0 : beat_q + 1'b1;
    if (state_q == PAD) has_more_q <= s_kernel_tvalid;
    quiet_q <= state_q == RUN && is_quiet ? quiet_q + 1'b1 : '0;
    push_q <= fills_word || closes;
    closes_q <= closes;
    closing_beat_q <= BEATS > 1 ? beat_q : '0;

    case (state_q)
      HEAD: if (heads && is_last_beat) state_q <= CHECK;
      CHECK: state_q <= !is_request_q ? CLOSE : is_in_place_q ? RUN : PAD;
      RUN: if (gives_up || !(sends_any || wants_any)) state_q <= PAD;
      PAD: if (send_words_q == 0 && reply_words_q == 0) state_q <= CLOSE;
      default: if (closes && is_last_beat) state_q <= HEAD;
    endcase

    if (rst) begin
      state_q <= announces_i ? CLOSE : HEAD;
      is_request_q <= 1'b0;
      position_q <= '0;
      beat_q <= '0;
      push_q <= 1'b0;
    end
  end

`ifdef FORMAL
  localparam int F_IN_WORDS = (IN_BITS + STREAM_BITS - 1) / STREAM_BITS;
  localparam int F_OUT_WORDS = (OUT_BITS + STREAM_BITS - 1) / STREAM_BITS;
  localparam int F_IN_SLOTS = F_IN_WORDS > 1 ? 1 : STREAM_BITS / IN_BITS;
  localparam int F_OUT_SLOTS = F_OUT_WORDS > 1 ? 1 : STREAM_BITS / OUT_BITS;
  logic f_started_q = 1'b0, f_first_bit_q;
  logic [COUNT_BITS-1:0] f_delivered_q, f_sends_q, f_wants_q, f_fed_q, f_taken_q;
  logic [COUNT_BITS-1:0] f_part_q, f_slot_q;
  logic [COUNT_BITS+4:0] f_owed_q;
  wire f_delivers = m_kernel_tvalid && m_kernel_tready;
  wire f_takes = s_kernel_tvalid && s_kernel_tready;
  wire f_feeds = feeds && in_ends_record;

  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_delivered_q <= rst ? '0 : f_delivered_q + f_delivers;
    f_fed_q <= f_fed_q + f_feeds;
    f_taken_q <= f_taken_q + f_takes;
    f_owed_q <= f_owed_q - push_q;
    if (feeds) f_part_q <= f_part_q == F_IN_WORDS - 1 ? '0 : f_part_q + 1'b1;
    if (feeds) f_slot_q <= f_slot_q == F_IN_SLOTS - 1 ? '0 : f_slot_q + 1'b1;
    if (feeds && f_part_q == 0) f_first_bit_q <= word[0];
    if (state_q == CHECK) begin
      {f_sends_q, f_wants_q} <= {sends_q, wants_q};
      {f_fed_q, f_taken_q, f_part_q, f_slot_q} <= '0;
      f_owed_q <= BEATS + (is_request_q ? reply_words_q : 0);
    end
    if (rst) f_owed_q <= announces_i ? BEATS : 0;
  end

  always_ff @(posedge clk)
    if (f_started_q && !rst) begin
      if ($past(s_kernel_tvalid && !s_kernel_tready && !rst)) keeps_valid : assume (s_kernel_tvalid);
      if (push_q) keeps_to_the_slack : assert ($past(has_room));
      if ($past(m_kernel_tvalid && !m_kernel_tready && !rst))
        holds_still : assert (m_kernel_tvalid && m_kernel_tdata[0] == $past(m_kernel_tdata[0]));
    end

  always_comb
    if (f_started_q && !rst) begin
      if (state_q == CHECK) begin
        has_its_words : assume (send_words_q * F_IN_SLOTS >= sends_q * F_IN_WORDS);
        asks_for_room : assume (reply_words_q * F_OUT_SLOTS >= wants_q * F_OUT_WORDS);
        reply_was_whole : assert (f_owed_q == 0);
      end
      if (push_q) reply_is_no_longer : assert (f_owed_q != 0);
      if (uses_word) stays_in_its_request : assert (send_words_q != 0);
      if (f_feeds) no_padding : assert (is_in_place_q && f_fed_q < f_sends_q);
      true_position : assert (position_q == COUNT_BITS'(f_delivered_q + m_kernel_tvalid));
      if (state_q == PAD) begin
        true_count : assert (f_taken_q + wants_q == f_wants_q);
        no_record_is_cut : assert (f_part_q == 0);
        gives_up_at_last : cover (sends_any && is_in_place_q);
        ends_whole : cover (!sends_any && !wants_any && f_fed_q != 0 && f_taken_q != 0);
      end
      if (state_q == RUN) never_waits_for_ever : assert (quiet_q <= 1 << PATIENCE_BITS);
    end

  // The data's bits all take the same path, so the proof follows the lowest.
  gm_formal_order #(
      .MOST(1),
      .WAIT(0)
  ) f_order (
      .clk(clk),
      .rst(rst),
      .in_i(f_feeds),
      .in_data_i(F_IN_WORDS > 1 ? f_first_bit_q : word[f_slot_q*IN_BITS]),
      .out_i(f_delivers),
      .out_data_i(m_kernel_tdata[0]),
      .offered_i(m_kernel_tvalid)
  );
`endif
endmodule

`default_nettype wire
