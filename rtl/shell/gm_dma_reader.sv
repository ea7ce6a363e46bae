// SPDX-License-Identifier: Apache-2.0
// Shares the read channel between the list, which goes first, and the data. Answers come in the
// order of the requests, so a queue of tags says whose each beat is. Bursts count blocks.
`default_nettype none

module gm_dma_reader #(
    parameter int DATA_BITS = 512,
    parameter int ADDRESS_BITS = 58,
    parameter int BEAT_BITS = 0,
    parameter int BURST_BITS = 4,
    parameter int READS_BITS = 6
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  stop_i,   // makes no further request
    output logic quiet_o,  // no request is offered or unanswered
    output logic error_o,

    input  wire                     list_valid_i,
    output logic                    list_take_o,
    input  wire  [ADDRESS_BITS-1:0] list_address_i,
    input  wire  [    BURST_BITS:0] list_size_i,
    output logic                    list_push_o,

    input  wire                     piece_valid_i,
    output logic                    piece_take_o,
    input  wire  [ADDRESS_BITS-1:0] piece_address_i,
    input  wire  [    BURST_BITS:0] piece_size_i,
    output logic                    piece_push_o,

    output logic [DATA_BITS-1:0] data_o,

    output logic                          read_valid_o,
    input  wire                           read_ready_i,
    output logic [      ADDRESS_BITS-1:0] read_address_o,
    output logic [BURST_BITS+BEAT_BITS:0] read_beats_o,
    input  wire                           read_data_valid_i,
    input  wire  [         DATA_BITS-1:0] read_data_i,
    input  wire                           read_error_i
);
  localparam int COUNT_BITS = BURST_BITS + BEAT_BITS + 1;

  // Deciding only while no request is offered keeps the bus's ready out of every other path.
  logic tag_room;
  wire  free = !read_valid_o && tag_room && !stop_i;
  assign list_take_o  = free && list_valid_i;
  assign piece_take_o = free && !list_valid_i && piece_valid_i;
  wire take = list_take_o || piece_take_o;
  wire [BURST_BITS:0] size = list_valid_i ? list_size_i : piece_size_i;
  wire [COUNT_BITS-1:0] beats = COUNT_BITS'(size) << BEAT_BITS;

  always_ff @(posedge clk) begin
    if (!read_valid_o) begin
      read_address_o <= list_valid_i ? list_address_i : piece_address_i;
      read_beats_o   <= beats;
    end
    read_valid_o <= !rst && (take || (read_valid_o && !read_ready_i));
  end

  logic arrived_q, for_list, unanswered, unused_tag_valid;
  logic [COUNT_BITS-2:0] beat_q, tag_beats;  // the longest burst wraps to 0
  logic [READS_BITS:0] unused_count;
  wire answered = arrived_q && beat_q == tag_beats;
  gm_fifo #(
      .WIDTH(COUNT_BITS),
      .ADDRESS_BITS(READS_BITS)
  ) u_tags (
      .clk(clk),
      .rst(rst),
      .push_i(take),
      .data_i({list_valid_i, beats[COUNT_BITS-2:0]}),
      .room_o(tag_room),
      .out_valid_o(unused_tag_valid),
      .out_ready_i(answered),
      .out_data_o({for_list, tag_beats})
  );
  gm_credits #(
      .WIDTH(READS_BITS + 1)
  ) u_unanswered (
      .clk(clk),
      .load_i(rst),
      .load_count_i({(READS_BITS + 1) {1'b0}}),
      .give_i(take),
      .take_i(answered),
      .count_o(unused_count),
      .any_o(unanswered)
  );

  always_ff @(posedge clk) begin
    data_o <= read_data_i;
    arrived_q <= !rst && read_data_valid_i;
    error_o <= !rst && read_data_valid_i && read_error_i;
    if (arrived_q) beat_q <= beat_q + 1'b1;
    if (rst || answered) beat_q <= (COUNT_BITS - 1)'(1);
  end
  assign list_push_o = arrived_q && for_list;
  assign piece_push_o = arrived_q && !for_list;
  assign quiet_o = !unanswered;

`ifdef FORMAL
  localparam int F_BITS = READS_BITS + COUNT_BITS + 1;
  logic f_started_q = 1'b0;
  logic [F_BITS-1:0] f_on_bus_q, f_list_q, f_piece_q;  // beats still to come
  wire f_asks = read_valid_o && read_ready_i;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_on_bus_q <= rst ? '0 : f_on_bus_q + (f_asks ? read_beats_o : '0) - read_data_valid_i;
    f_list_q <= rst ? '0 : f_list_q + (list_take_o ? list_size_i << BEAT_BITS : '0) - list_push_o;
    f_piece_q <= rst ? '0 :
        f_piece_q + (piece_take_o ? piece_size_i << BEAT_BITS : '0) - piece_push_o;
  end
  always_comb
    if (f_started_q && !rst) begin
      if (take) has_a_size : assume (size != 0 && size <= 1 << BURST_BITS);
      if (read_data_valid_i) was_asked_for : assume (f_on_bus_q != 0);
      if (arrived_q) has_a_tag : assert (unused_tag_valid);
      if (list_push_o) belongs_to_the_list : assert (f_list_q != 0);
      if (piece_push_o) belongs_to_a_piece : assert (f_piece_q != 0);
      if (stop_i) stops : assert (!list_take_o && !piece_take_o);
      if (quiet_o) is_quiet : assert (!read_valid_o && f_on_bus_q == 0);
      overlaps : cover (list_push_o && f_piece_q != 0 && f_asks);
    end
  always_ff @(posedge clk)
    if (f_started_q && $past(read_valid_o && !read_ready_i && !rst))
      holds_still : assert (read_valid_o && $stable({read_address_o, read_beats_o}));
`endif
endmodule

`default_nettype wire
