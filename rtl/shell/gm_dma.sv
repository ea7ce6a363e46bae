// SPDX-License-Identifier: Apache-2.0
// The descriptor DMA, for any bus that answers reads in order; docs/dma.md explains it. A job is a
// list in memory. Its pieces go to the kernel's stream, and the kernel's reply goes to memory.
// A bus error or abort_i ends the job: bursts under way are finished, both streams are emptied and
// the kernel is reset. All outputs come from registers.
`default_nettype none

module gm_dma #(
    parameter int DATA_BITS = 512,  // of the bus and both streams: 128, 256 or 512
    parameter int ADDRESS_BITS = 64,
    parameter int BURST_BEATS = 16,  // the longest burst; none crosses a multiple of its size
    parameter int READ_BEATS = 256,  // read ahead: over bandwidth x latency + 2 bursts
    parameter int WRITE_BEATS = 64,  // of the reply, waiting to be written
    parameter int READS = 64  // bursts in flight, at most
) (
    input wire clk,
    input wire rst,

    // Start only while busy_o is low. It is high from the cycle after start_i or abort_i, and
    // status_o holds from its fall to the next of either. An abort without a job resets the kernel.
    input  wire                                start_i,
    input  wire  [           ADDRESS_BITS-1:0] list_address_i,
    input  wire  [  gm_dma_pkg::SIZE_BITS-1:0] list_bytes_i,
    input  wire                                abort_i,
    output logic                               busy_o,
    output logic [gm_dma_pkg::STATUS_BITS-1:0] status_o,

    // Data is taken whenever it comes, from the cycle after its request on.
    output logic                         read_valid_o,
    input  wire                          read_ready_i,
    output logic [     ADDRESS_BITS-1:0] read_address_o,
    output logic [$clog2(BURST_BEATS):0] read_beats_o,
    input  wire                          read_data_valid_i,
    input  wire  [        DATA_BITS-1:0] read_data_i,
    input  wire                          read_error_i,

    // Both valids rise together, and the data has no gaps. Address and length hold until the
    // request and the last beat are both taken, so a bus with no request channel ties write_ready_i
    // high. Each burst gets one write_done_i, no sooner than its last beat is taken.
    output logic                         write_valid_o,
    input  wire                          write_ready_i,
    output logic [     ADDRESS_BITS-1:0] write_address_o,
    output logic [$clog2(BURST_BEATS):0] write_beats_o,
    output logic                         write_data_valid_o,
    input  wire                          write_data_ready_i,
    output logic [        DATA_BITS-1:0] write_data_o,
    output logic                         write_last_o,
    input  wire                          write_done_i,
    input  wire                          write_error_i,

    output logic                 kernel_rst_o,
    output logic [DATA_BITS-1:0] m_axis_tdata,
    output logic                 m_axis_tvalid,
    input  wire                  m_axis_tready,
    input  wire  [DATA_BITS-1:0] s_axis_tdata,
    input  wire                  s_axis_tvalid,
    output logic                 s_axis_tready
);
  // From here on, addresses and sizes count blocks.
  localparam int SHIFT = gm_dma_pkg::BLOCK_SHIFT;
  localparam int PLACE_BITS = ADDRESS_BITS - SHIFT;
  localparam int SIZE_BITS = gm_dma_pkg::SIZE_BITS - SHIFT;
  localparam int STATUS_BITS = gm_dma_pkg::STATUS_BITS;
  localparam int BEAT_BITS = SHIFT + 3 - $clog2(DATA_BITS);
  localparam int BURST_BITS = $clog2(BURST_BEATS) - BEAT_BITS;

  function automatic logic is_power_of_two_in(input int value, input int low, input int high);
    is_power_of_two_in = value >= low && value <= high && (value & (value - 1)) == 0;
  endfunction

  generate
    if (!is_power_of_two_in(DATA_BITS, 128, 512)) begin : g_bad_width
      gm_error_DATA_BITS_must_be_128_256_or_512 u_error ();
    end
    if (!is_power_of_two_in(BURST_BEATS, 8, 4096 * 8 / DATA_BITS)) begin : g_bad_burst
      gm_error_BURST_BEATS_must_be_a_power_of_two_from_8_beats_to_4_KiB u_error ();
    end
    if (!is_power_of_two_in(READ_BEATS, 2 * BURST_BEATS, 65536) ||
        !is_power_of_two_in(WRITE_BEATS, 2 * BURST_BEATS, 65536)) begin : g_bad_queues
      gm_error_READ_BEATS_and_WRITE_BEATS_must_be_powers_of_two_and_hold_two_bursts u_error ();
    end
    if (!is_power_of_two_in(READS, 4, 256)) begin : g_bad_reads
      gm_error_READS_must_be_a_power_of_two_from_4_to_256 u_error ();
    end
  endgenerate

  logic stop_q, clear_q;
  wire clear = rst || clear_q;

  logic list_busy, fetch_valid, fetch_take, fetch_push;
  logic span_valid, span_is_reply, piece_ready, reply_ready;
  logic [PLACE_BITS-1:0] fetch_address, span_address;
  logic [BURST_BITS:0] fetch_size;
  logic [SIZE_BITS-1:0] span_size;
  logic [DATA_BITS-1:0] read_data;
  wire unused_offsets = ^{list_address_i[SHIFT-1:0], list_bytes_i[SHIFT-1:0]};
  gm_dma_list #(
      .DATA_BITS(DATA_BITS),
      .ADDRESS_BITS(PLACE_BITS),
      .SIZE_BITS(SIZE_BITS),
      .BEAT_BITS(BEAT_BITS),
      .BURST_BITS(BURST_BITS)
  ) u_list (
      .clk(clk),
      .rst(clear),
      .start_i(start_i),
      .list_address_i(list_address_i[SHIFT+:PLACE_BITS]),
      .list_size_i(list_bytes_i[SHIFT+:SIZE_BITS]),
      .busy_o(list_busy),
      .burst_valid_o(fetch_valid),
      .burst_take_i(fetch_take),
      .burst_address_o(fetch_address),
      .burst_size_o(fetch_size),
      .push_i(fetch_push),
      .data_i(read_data),
      .valid_o(span_valid),
      .ready_i(span_is_reply ? reply_ready : piece_ready),
      .reply_o(span_is_reply),
      .address_o(span_address),
      .size_o(span_size)
  );

  logic piece_busy, piece_valid, piece_take, piece_push, piece_room, pieces_sent;
  logic [PLACE_BITS-1:0] piece_address;
  logic [  BURST_BITS:0] piece_size;
  gm_dma_splitter #(
      .ADDRESS_BITS(PLACE_BITS),
      .SIZE_BITS(SIZE_BITS),
      .BURST_BITS(BURST_BITS)
  ) u_pieces (
      .clk(clk),
      .rst(clear),
      .span_valid_i(span_valid && !span_is_reply),
      .span_ready_o(piece_ready),
      .span_address_i(span_address),
      .span_size_i(span_size),
      .valid_o(piece_valid),
      .take_i(piece_take),
      .address_o(piece_address),
      .size_o(piece_size),
      .busy_o(piece_busy)
  );
  gm_dma_buffer #(
      .WIDTH(DATA_BITS),
      .DEPTH_BITS($clog2(READ_BEATS)),
      .BURST_BITS(BURST_BITS + BEAT_BITS)
  ) u_ahead (
      .clk(clk),
      .rst(clear),
      .reserve_i(piece_take),
      .reserve_words_i((BURST_BITS + BEAT_BITS + 1)'(piece_size) << BEAT_BITS),
      .room_o(piece_room),
      .empty_o(pieces_sent),
      .push_i(piece_push),
      .data_i(read_data),
      .valid_o(m_axis_tvalid),
      .ready_i(m_axis_tready),
      .data_o(m_axis_tdata)
  );

  logic reads_quiet, read_failed;
  logic [PLACE_BITS-1:0] read_place;
  gm_dma_reader #(
      .DATA_BITS(DATA_BITS),
      .ADDRESS_BITS(PLACE_BITS),
      .BEAT_BITS(BEAT_BITS),
      .BURST_BITS(BURST_BITS),
      .READS_BITS($clog2(READS))
  ) u_reader (
      .clk(clk),
      .rst(clear),
      .stop_i(stop_q),
      .quiet_o(reads_quiet),
      .error_o(read_failed),
      .list_valid_i(fetch_valid),
      .list_take_o(fetch_take),
      .list_address_i(fetch_address),
      .list_size_i(fetch_size),
      .list_push_o(fetch_push),
      .piece_valid_i(piece_valid && piece_room),
      .piece_take_o(piece_take),
      .piece_address_i(piece_address),
      .piece_size_i(piece_size),
      .piece_push_o(piece_push),
      .data_o(read_data),
      .read_valid_o(read_valid_o),
      .read_ready_i(read_ready_i),
      .read_address_o(read_place),
      .read_beats_o(read_beats_o),
      .read_data_valid_i(read_data_valid_i),
      .read_data_i(read_data_i),
      .read_error_i(read_error_i)
  );
  assign read_address_o = {read_place, SHIFT'(0)};

  logic writes_quiet, reply_busy, write_failed;
  logic [PLACE_BITS-1:0] write_place;
  gm_dma_writer #(
      .DATA_BITS(DATA_BITS),
      .ADDRESS_BITS(PLACE_BITS),
      .SIZE_BITS(SIZE_BITS),
      .BEAT_BITS(BEAT_BITS),
      .BURST_BITS(BURST_BITS),
      .DEPTH_BITS($clog2(WRITE_BEATS))
  ) u_writer (
      .clk(clk),
      .rst(clear),
      .stop_i(stop_q),
      .quiet_o(writes_quiet),
      .busy_o(reply_busy),
      .error_o(write_failed),
      .span_valid_i(span_valid && span_is_reply),
      .span_ready_o(reply_ready),
      .span_address_i(span_address),
      .span_size_i(span_size),
      .s_axis_tdata(s_axis_tdata),
      .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(s_axis_tready),
      .write_valid_o(write_valid_o),
      .write_ready_i(write_ready_i),
      .write_address_o(write_place),
      .write_beats_o(write_beats_o),
      .write_data_valid_o(write_data_valid_o),
      .write_data_ready_i(write_data_ready_i),
      .write_data_o(write_data_o),
      .write_last_o(write_last_o),
      .write_done_i(write_done_i),
      .write_error_i(write_error_i)
  );
  assign write_address_o = {write_place, SHIFT'(0)};

  wire working = list_busy || piece_busy || !pieces_sent || reply_busy;
  wire failing = abort_i || read_failed || write_failed;
  always_ff @(posedge clk) begin
    stop_q <= failing || (stop_q && !clear_q);
    clear_q <= stop_q && !clear_q && reads_quiet && writes_quiet;
    busy_o <= start_i || working || failing || stop_q;
    kernel_rst_o <= rst || stop_q;

    // The first cause is kept, since whatever follows may be its effect.
    if (start_i) status_o <= STATUS_BITS'(gm_dma_pkg::STATUS_OK);
    if (!stop_q) begin
      if (abort_i) status_o <= STATUS_BITS'(gm_dma_pkg::STATUS_ABORTED);
      if (write_failed) status_o <= STATUS_BITS'(gm_dma_pkg::STATUS_WRITE_ERROR);
      if (read_failed) status_o <= STATUS_BITS'(gm_dma_pkg::STATUS_READ_ERROR);
    end
    if (rst) begin
      stop_q   <= 1'b0;
      clear_q  <= 1'b0;
      busy_o   <= 1'b0;
      status_o <= STATUS_BITS'(gm_dma_pkg::STATUS_OK);
    end
  end
endmodule

`default_nettype wire
