// SPDX-License-Identifier: Apache-2.0
// Takes a job from the registers to its receipt. XRT gives the host no way to stop a running kernel
// or to ask how it ended, so a watchdog ends a late job and the outcome is written to memory. After
// a failure the kernel has lost its state, so jobs only repeat that outcome until one asks for a reset.
`default_nettype none

module gm_vitis_job (
    input wire clk,
    input wire rst,

    input  wire         start_i,
    output logic        taken_o,
    input  wire  [63:0] job_i,
    input  wire  [31:0] list_bytes_i,
    input  wire  [31:0] watchdog_i,    // 0 turns it off
    input  wire         reset_i,
    input  wire         abort_i,
    output logic        idle_o,
    output logic        finish_o,
    input  wire         done_i,        // the last job's finish is not yet acknowledged

    output logic        dma_start_o,
    output logic [63:0] dma_list_address_o,
    output logic [31:0] dma_list_bytes_o,
    output logic        dma_abort_o,
    input  wire         dma_busy_i,
    input  wire         dma_failed_i,

    // The write channels belong to the receipt while receipt_o is high.
    output logic        receipt_o,
    output logic [63:0] receipt_address_o,
    output logic        receipt_valid_o,
    input  wire         receipt_ready_i,
    output logic        receipt_data_valid_o,
    input  wire         receipt_data_ready_i,
    input  wire         receipt_done_i
);
  localparam int SHIFT = gm_dma_pkg::BLOCK_SHIFT;

  typedef enum logic [2:0] {
    IDLE = 3'd0,
    RESETTING = 3'd1,
    RUNNING = 3'd2,
    WRITING = 3'd3,
    FINISHING = 3'd4
  } state_t;
  state_t state_q;

  assign idle_o = state_q == IDLE;
  assign taken_o = idle_o && start_i;
  assign finish_o = state_q == FINISHING && !done_i;
  wire settled = !dma_busy_i && !dma_start_o && !dma_abort_o;
  wire unused_offset = ^job_i[SHIFT-1:0];

  logic [gm_vitis_pkg::WATCHDOG_SHIFT-1:0] cycle_q;
  logic [31:0] steps_left_q;
  logic step_q, watching_q, expired_q, reset_q;
  always_ff @(posedge clk) begin
    cycle_q <= cycle_q + 1'b1;
    step_q  <= &cycle_q;
    if (step_q) steps_left_q <= steps_left_q - 1'b1;
    if (abort_i || (watching_q && steps_left_q == '0)) expired_q <= 1'b1;
    if (state_q == RUNNING && dma_abort_o) begin
      watching_q <= 1'b0;
      expired_q  <= 1'b0;
    end
    if (idle_o) begin
      cycle_q <= '0;
      step_q <= 1'b0;
      steps_left_q <= watchdog_i;
      watching_q <= watchdog_i != '0;
      expired_q <= 1'b0;
      reset_q <= reset_i;
      receipt_address_o <= {job_i[63:SHIFT], SHIFT'(0)};
      dma_list_bytes_o <= list_bytes_i;
    end
    dma_list_address_o <= {receipt_address_o[63:SHIFT] + 1'b1, SHIFT'(0)};
  end

  always_ff @(posedge clk) begin
    dma_start_o <= 1'b0;
    dma_abort_o <= 1'b0;
    if (receipt_ready_i) receipt_valid_o <= 1'b0;
    if (receipt_data_ready_i) receipt_data_valid_o <= 1'b0;
    case (state_q)
      IDLE:
      if (start_i) begin
        dma_abort_o <= reset_i;
        state_q <= RESETTING;
      end
      RESETTING:
      if (settled) begin
        dma_start_o <= reset_q || !dma_failed_i;
        state_q <= RUNNING;
      end
      RUNNING:
      if (settled) begin
        receipt_o <= 1'b1;
        receipt_valid_o <= 1'b1;
        receipt_data_valid_o <= 1'b1;
        state_q <= WRITING;
      end else begin
        dma_abort_o <= expired_q && !dma_abort_o;
      end
      WRITING:
      if (receipt_done_i) begin
        receipt_o <= 1'b0;
        state_q   <= FINISHING;
      end
      default: if (!done_i) state_q <= IDLE;
    endcase
    if (rst) begin
      state_q <= IDLE;
      dma_start_o <= 1'b0;
      dma_abort_o <= 1'b0;
      receipt_o <= 1'b0;
      receipt_valid_o <= 1'b0;
      receipt_data_valid_o <= 1'b0;
    end
  end

`ifdef FORMAL
  logic f_started_q = 1'b0, f_settled_q;
  logic f_job_q, f_reset_q, f_request_q, f_data_q, f_written_q;  // since the job was taken
  wire f_requests = receipt_valid_o && receipt_ready_i;
  wire f_sends = receipt_data_valid_o && receipt_data_ready_i;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_settled_q <= rst || !(dma_busy_i || dma_start_o || dma_abort_o);
    f_job_q <= !rst && (taken_o || (f_job_q && !finish_o));
    if (taken_o) f_reset_q <= reset_i;
    f_request_q <= f_job_q && (f_request_q || f_requests);
    f_data_q <= f_job_q && (f_data_q || f_sends);
    f_written_q <= f_job_q && (f_written_q || (receipt_o && receipt_done_i));
  end
  always_comb
    if (f_started_q && !rst) begin
      if (receipt_o && receipt_done_i) answers_a_write : assume (f_request_q && f_data_q);
      if (f_settled_q) dma_waits_to_be_told : assume (!dma_busy_i);
      if (taken_o) one_at_a_time : assert (!f_job_q);
      if (dma_start_o) starts_an_idle_dma : assert (!dma_busy_i);
      if (receipt_o) has_the_bus_alone : assert (!dma_busy_i && !dma_start_o && !dma_abort_o);
      if (receipt_valid_o) one_request : assert (receipt_o && !f_request_q);
      if (receipt_data_valid_o) one_beat : assert (receipt_o && !f_data_q);
      if (finish_o) ends_after_its_receipt : assert (f_job_q && f_written_q && !done_i);
      ends : cover (finish_o);
    end
  always_ff @(posedge clk)
    if (f_started_q && dma_start_o) failure_sticks : assert (f_reset_q || !$past(dma_failed_i));
`endif
endmodule

`default_nettype wire
