// SPDX-License-Identifier: Apache-2.0
// Writes the kernel's stream to spans of memory, which count blocks. A burst starts only once all
// its beats are here, so it never waits for the kernel and can always be finished.
`default_nettype none

module gm_dma_writer #(
    parameter int DATA_BITS = 512,
    parameter int ADDRESS_BITS = 58,
    parameter int SIZE_BITS = 26,
    parameter int BEAT_BITS = 0,
    parameter int BURST_BITS = 4,
    parameter int DEPTH_BITS = 6,
    parameter int WRITES_BITS = 5  // up to 2^(WRITES_BITS-1) bursts await their confirmation
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  stop_i,   // starts no further burst
    output logic quiet_o,  // no burst is under way
    output logic busy_o,   // some of a span is still to be written
    output logic error_o,

    input  wire                     span_valid_i,
    output logic                    span_ready_o,
    input  wire  [ADDRESS_BITS-1:0] span_address_i,
    input  wire  [   SIZE_BITS-1:0] span_size_i,

    input  wire  [DATA_BITS-1:0] s_axis_tdata,
    input  wire                  s_axis_tvalid,
    output logic                 s_axis_tready,

    output logic                          write_valid_o,
    input  wire                           write_ready_i,
    output logic [      ADDRESS_BITS-1:0] write_address_o,
    output logic [BURST_BITS+BEAT_BITS:0] write_beats_o,
    output logic                          write_data_valid_o,
    input  wire                           write_data_ready_i,
    output logic [         DATA_BITS-1:0] write_data_o,
    output logic                          write_last_o,
    input  wire                           write_done_i,
    input  wire                           write_error_i
);
  localparam int COUNT_BITS = BURST_BITS + BEAT_BITS + 1;
  localparam int HELD_BITS = DEPTH_BITS + 1;

  logic wanted, splitting, enough_q, unconfirmed, unused_valid;
  logic [ADDRESS_BITS-1:0] address;
  logic [BURST_BITS:0] size;
  logic [WRITES_BITS-1:0] writes;
  wire [COUNT_BITS-1:0] beats = COUNT_BITS'(size) << BEAT_BITS;
  wire take = enough_q && !write_valid_o && !write_data_valid_o && !stop_i;
  wire push = s_axis_tvalid && s_axis_tready;

  gm_dma_splitter #(
      .ADDRESS_BITS(ADDRESS_BITS),
      .SIZE_BITS(SIZE_BITS),
      .BURST_BITS(BURST_BITS)
  ) u_splitter (
      .clk(clk),
      .rst(rst),
      .span_valid_i(span_valid_i),
      .span_ready_o(span_ready_o),
      .span_address_i(span_address_i),
      .span_size_i(span_size_i),
      .valid_o(wanted),
      .take_i(take),
      .address_o(address),
      .size_o(size),
      .busy_o(splitting)
  );
  gm_fifo #(
      .WIDTH(DATA_BITS),
      .ADDRESS_BITS(DEPTH_BITS)
  ) u_beats (
      .clk(clk),
      .rst(rst),
      .push_i(push),
      .data_i(s_axis_tdata),
      .room_o(s_axis_tready),
      .out_valid_o(unused_valid),
      .out_ready_i(write_data_valid_o && write_data_ready_i),
      .out_data_o(write_data_o)
  );
  gm_credits #(
      .WIDTH(WRITES_BITS)
  ) u_unconfirmed (
      .clk(clk),
      .load_i(rst),
      .load_count_i({WRITES_BITS{1'b0}}),
      .give_i(take),
      .take_i(write_done_i),
      .count_o(writes),
      .any_o(unconfirmed)
  );

  logic [ HELD_BITS-1:0] unclaimed_q;  // beats that are here and belong to no burst yet
  logic [COUNT_BITS-1:0] left_q;
  always_ff @(posedge clk) begin
    unclaimed_q <= unclaimed_q + HELD_BITS'(push) - (take ? HELD_BITS'(beats) : '0);
    enough_q <= wanted && !take && unclaimed_q >= HELD_BITS'(beats) && !writes[WRITES_BITS-1];
    error_o <= write_done_i && write_error_i;
    if (write_ready_i) write_valid_o <= 1'b0;
    if (write_data_valid_o && write_data_ready_i) begin
      write_data_valid_o <= !write_last_o;
      write_last_o <= left_q == COUNT_BITS'(2);
      left_q <= left_q - 1'b1;
    end
    if (take) begin
      write_valid_o <= 1'b1;
      write_address_o <= address;
      write_beats_o <= beats;
      write_data_valid_o <= 1'b1;
      write_last_o <= beats == COUNT_BITS'(1);
      left_q <= beats;
    end
    if (rst) begin
      unclaimed_q <= '0;
      enough_q <= 1'b0;
      error_o <= 1'b0;
      write_valid_o <= 1'b0;
      write_data_valid_o <= 1'b0;
    end
  end
  assign quiet_o = !unconfirmed;
  assign busy_o  = splitting || unconfirmed;

`ifdef FORMAL
  logic f_started_q = 1'b0;
  logic [COUNT_BITS-1:0] f_beat_q;
  logic [WRITES_BITS-1:0] f_sent_q;  // bursts whose data is out, and that are not confirmed
  wire f_moves = write_data_valid_o && write_data_ready_i;
  wire f_ends = f_moves && write_last_o;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_beat_q <= rst || f_ends ? COUNT_BITS'(1) : f_beat_q + f_moves;
    f_sent_q <= rst ? '0 : f_sent_q + f_ends - write_done_i;
  end
  always_comb
    if (f_started_q && !rst) begin
      if (span_valid_i) has_a_size : assume (span_size_i != 0);
      if (write_done_i) confirms_a_burst : assume (f_sent_q != 0 || f_ends);
      if (write_data_valid_o) begin
        has_its_data : assert (unused_valid);
        marks_the_last : assert (write_last_o == (f_beat_q == write_beats_o));
      end
      if (quiet_o) is_quiet : assert (!write_data_valid_o && f_sent_q == 0);
      overlaps : cover (f_ends && f_beat_q > 1 && f_sent_q != 0);
    end
  always_ff @(posedge clk)
    if (f_started_q && !$past(rst)) begin
      if ($past(write_valid_o && !write_ready_i)) request_stays : assert (write_valid_o);
      if ($past(write_data_valid_o && !f_ends)) has_no_gaps : assert (write_data_valid_o);
      if ($past(write_valid_o || write_data_valid_o))
        holds_still : assert ($stable({write_address_o, write_beats_o}));
      if ($past(stop_i && !write_valid_o)) stops : assert (!write_valid_o);
    end
`endif
endmodule

`default_nettype wire
