// SPDX-License-Identifier: Apache-2.0
// The AXI4-Lite registers of a Vitis kernel with ap_ctrl_chain. Start stays set until the arguments
// are taken, after which the host may write the next job's. Done stays set until the host writes
// continue, and raises the interrupt for as long. Unknown registers ignore writes and read as 0.
`default_nettype none

module gm_vitis_control (
    input wire clk,
    input wire rst,

    input  wire                                           s_axi_awvalid,
    output logic                                          s_axi_awready,
    input  wire  [gm_vitis_pkg::CONTROL_ADDRESS_BITS-1:0] s_axi_awaddr,
    input  wire                                           s_axi_wvalid,
    output logic                                          s_axi_wready,
    input  wire  [                                  31:0] s_axi_wdata,
    input  wire  [                                   3:0] s_axi_wstrb,
    output logic                                          s_axi_bvalid,
    input  wire                                           s_axi_bready,
    input  wire                                           s_axi_arvalid,
    output logic                                          s_axi_arready,
    input  wire  [gm_vitis_pkg::CONTROL_ADDRESS_BITS-1:0] s_axi_araddr,
    output logic                                          s_axi_rvalid,
    input  wire                                           s_axi_rready,
    output logic [                                  31:0] s_axi_rdata,
    output logic                                          interrupt_o,

    output logic        start_o,
    input  wire         taken_i,
    output logic [63:0] job_o,
    output logic [31:0] list_bytes_o,
    output logic [31:0] watchdog_o,
    output logic        reset_o,
    output logic        abort_o,
    input  wire         idle_i,
    input  wire         finish_i,      // only while done_o is low
    output logic        done_o
);
  localparam int ADDRESS_BITS = gm_vitis_pkg::CONTROL_ADDRESS_BITS;

  function automatic logic is_at(input logic [ADDRESS_BITS-3:0] word, input int offset);
    is_at = 32'(word) == offset / 4;
  endfunction

  function automatic logic [31:0] merged(input logic [31:0] old, input logic [31:0] data,
                                         input logic [3:0] strobes);
    for (int lane = 0; lane < 4; lane = lane + 1)
      merged[8*lane+:8] = strobes[lane] ? data[8*lane+:8] : old[8*lane+:8];
  endfunction

  // Each ready rises for one cycle, after its request has been seen and its address kept.
  logic [ADDRESS_BITS-3:0] write_word_q, read_word_q;
  wire unused_offsets = ^{s_axi_awaddr[1:0], s_axi_araddr[1:0]};
  assign s_axi_wready = s_axi_awready;
  always_ff @(posedge clk) begin
    write_word_q <= s_axi_awaddr[ADDRESS_BITS-1:2];
    read_word_q <= s_axi_araddr[ADDRESS_BITS-1:2];
    s_axi_awready <= !rst && s_axi_awvalid && s_axi_wvalid && !s_axi_awready && !s_axi_bvalid;
    s_axi_bvalid <= !rst && (s_axi_awready || (s_axi_bvalid && !s_axi_bready));
    s_axi_arready <= !rst && s_axi_arvalid && !s_axi_arready && !s_axi_rvalid;
    s_axi_rvalid <= !rst && (s_axi_arready || (s_axi_rvalid && !s_axi_rready));
  end

  always_ff @(posedge clk) begin
    if (s_axi_awready) begin
      if (is_at(write_word_q, gm_vitis_pkg::JOB))
        job_o[31:0] <= merged(job_o[31:0], s_axi_wdata, s_axi_wstrb);
      if (is_at(write_word_q, gm_vitis_pkg::JOB + 4))
        job_o[63:32] <= merged(job_o[63:32], s_axi_wdata, s_axi_wstrb);
      if (is_at(write_word_q, gm_vitis_pkg::LIST_BYTES))
        list_bytes_o <= merged(list_bytes_o, s_axi_wdata, s_axi_wstrb);
      if (is_at(write_word_q, gm_vitis_pkg::WATCHDOG))
        watchdog_o <= merged(watchdog_o, s_axi_wdata, s_axi_wstrb);
      if (is_at(write_word_q, gm_vitis_pkg::RESET) && s_axi_wstrb[0]) reset_o <= s_axi_wdata[0];
    end
    if (rst) begin
      job_o <= '0;
      list_bytes_o <= '0;
      watchdog_o <= '0;
      reset_o <= 1'b0;
    end
  end

  logic ready_q, global_enable_q;
  logic [1:0] enable_q, pending_q;  // bit 0 is done, and bit 1 ready
  wire [31:0] ones = s_axi_awready ? merged('0, s_axi_wdata, s_axi_wstrb) : '0;
  wire [31:0] command = is_at(write_word_q, gm_vitis_pkg::CONTROL) ? ones : '0;
  wire [1:0] toggled = is_at(write_word_q, gm_vitis_pkg::INTERRUPT_STATUS) ? ones[1:0] : '0;
  wire control_read = s_axi_arready && is_at(read_word_q, gm_vitis_pkg::CONTROL);
  wire unused_command = ^command;

  always_ff @(posedge clk) begin
    start_o <= command[gm_vitis_pkg::START_BIT] || (start_o && !taken_i);
    done_o <= finish_i || (done_o && !command[gm_vitis_pkg::CONTINUE_BIT]);
    ready_q <= taken_i || (ready_q && !control_read);
    abort_o <= command[gm_vitis_pkg::ABORT_BIT];
    pending_q <= (pending_q ^ toggled) | (enable_q & {taken_i, done_o});
    interrupt_o <= global_enable_q && pending_q != '0;
    if (s_axi_awready && s_axi_wstrb[0]) begin
      if (is_at(write_word_q, gm_vitis_pkg::GLOBAL_INTERRUPT_ENABLE))
        global_enable_q <= s_axi_wdata[0];
      if (is_at(write_word_q, gm_vitis_pkg::INTERRUPT_ENABLE)) enable_q <= s_axi_wdata[1:0];
    end
    if (rst) begin
      start_o <= 1'b0;
      done_o <= 1'b0;
      ready_q <= 1'b0;
      abort_o <= 1'b0;
      pending_q <= '0;
      interrupt_o <= 1'b0;
      global_enable_q <= 1'b0;
      enable_q <= '0;
    end
  end

  logic [31:0] control;
  always_comb begin
    control = '0;
    control[gm_vitis_pkg::START_BIT] = start_o;
    control[gm_vitis_pkg::DONE_BIT] = done_o;
    control[gm_vitis_pkg::IDLE_BIT] = idle_i && !start_o;
    control[gm_vitis_pkg::READY_BIT] = ready_q;
  end

  always_ff @(posedge clk) begin
    if (s_axi_arready) begin
      case (32'({read_word_q, 2'b0}))
        gm_vitis_pkg::CONTROL: s_axi_rdata <= control;
        gm_vitis_pkg::GLOBAL_INTERRUPT_ENABLE: s_axi_rdata <= 32'(global_enable_q);
        gm_vitis_pkg::INTERRUPT_ENABLE: s_axi_rdata <= 32'(enable_q);
        gm_vitis_pkg::INTERRUPT_STATUS: s_axi_rdata <= 32'(pending_q);
        gm_vitis_pkg::JOB: s_axi_rdata <= job_o[31:0];
        gm_vitis_pkg::JOB + 4: s_axi_rdata <= job_o[63:32];
        gm_vitis_pkg::LIST_BYTES: s_axi_rdata <= list_bytes_o;
        gm_vitis_pkg::WATCHDOG: s_axi_rdata <= watchdog_o;
        gm_vitis_pkg::RESET: s_axi_rdata <= 32'(reset_o);
        default: s_axi_rdata <= '0;
      endcase
    end
  end

`ifdef FORMAL
  logic f_started_q = 1'b0;
  logic [1:0] f_writes_q, f_reads_q;  // taken, and not yet answered
  logic f_aw_waits_q, f_w_waits_q, f_ar_waits_q;
  logic [ADDRESS_BITS-1:0] f_address_q;
  wire f_writes = s_axi_awvalid && s_axi_awready;
  wire f_commands = f_writes && s_axi_wstrb[0] && s_axi_awaddr >> 2 == gm_vitis_pkg::CONTROL / 4;
  always_ff @(posedge clk) begin
    f_started_q <= f_started_q || rst;
    f_aw_waits_q <= !rst && s_axi_awvalid && !s_axi_awready;
    f_w_waits_q <= !rst && s_axi_wvalid && !s_axi_wready;
    f_ar_waits_q <= !rst && s_axi_arvalid && !s_axi_arready;
    f_address_q <= s_axi_awaddr;
    f_writes_q <= rst ? '0 : f_writes_q + f_writes - (s_axi_bvalid && s_axi_bready);
    f_reads_q <= rst ? '0 :
        f_reads_q + (s_axi_arvalid && s_axi_arready) - (s_axi_rvalid && s_axi_rready);
  end
  always_comb
    if (f_started_q && !rst) begin
      if (f_aw_waits_q) address_stays : assume (s_axi_awvalid && s_axi_awaddr == f_address_q);
      if (f_w_waits_q) data_stays : assume (s_axi_wvalid);
      if (f_ar_waits_q) read_stays : assume (s_axi_arvalid);
      takes_both_together : assert (f_writes == (s_axi_wvalid && s_axi_wready));
      answers_each_write_once : assert (f_writes_q == s_axi_bvalid);
      answers_each_read_once : assert (f_reads_q == s_axi_rvalid);
      interrupts : cover (interrupt_o && done_o && s_axi_rvalid);
    end
  always_ff @(posedge clk)
    if (f_started_q && !rst && !$past(rst)) begin
      if ($past(s_axi_rvalid && !s_axi_rready)) holds_still : assert ($stable(s_axi_rdata));
      if (!$past(f_commands && s_axi_wdata[gm_vitis_pkg::START_BIT]))
        starts_only_when_told : assert (start_o == $past(start_o && !taken_i));
      if (!$past(f_commands && s_axi_wdata[gm_vitis_pkg::CONTINUE_BIT]))
        done_waits_for_continue : assert (done_o == $past(done_o || finish_i));
    end
`endif
endmodule

`default_nettype wire
