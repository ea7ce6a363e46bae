// SPDX-License-Identifier: Apache-2.0
// The registers, and the jobs that they ask for. COMMAND says what the host wants and STATUS how
// far the shell has come. Writing a value twice does nothing more, and no event can be lost.
// A read is answered in the next cycle. Unknown registers ignore writes and read as 0.
`default_nettype none

module gm_avalon_control (
    input wire clk,
    input wire rst,

    input  wire  [ 9:0] avs_address,
    input  wire         avs_read,
    output logic [31:0] avs_readdata,
    input  wire         avs_write,
    input  wire  [31:0] avs_writedata,
    output logic        irq_o,

    output logic        start_o,
    output logic [31:0] list_address_o,
    output logic [31:0] list_bytes_o,
    output logic        abort_o,
    input  wire         busy_i           // from the cycle after either, until all is in memory
);
  localparam int COUNT_BITS = gm_avalon_pkg::COUNT_BITS;
  localparam int EVEN_ADDRESS = gm_avalon_pkg::LIST_ADDRESS;
  localparam int EVEN_BYTES = gm_avalon_pkg::LIST_BYTES;
  localparam int ODD_ADDRESS = EVEN_ADDRESS + gm_avalon_pkg::SLOT_BYTES;
  localparam int ODD_BYTES = EVEN_BYTES + gm_avalon_pkg::SLOT_BYTES;

  logic [COUNT_BITS-1:0] asked_epoch_q, asked_jobs_q, epoch_q, jobs_q;
  logic [2*COUNT_BITS-1:0] seen_q;
  logic [31:0] even_address_q, even_bytes_q, odd_address_q, odd_bytes_q;
  wire [31:0] offset = 32'({avs_address, 2'b0});

  always_ff @(posedge clk) begin
    if (avs_write) begin
      case (offset)
        gm_avalon_pkg::COMMAND: {asked_epoch_q, asked_jobs_q} <= avs_writedata[2*COUNT_BITS-1:0];
        gm_avalon_pkg::SEEN: seen_q <= avs_writedata[2*COUNT_BITS-1:0];
        EVEN_ADDRESS: even_address_q <= avs_writedata;
        EVEN_BYTES: even_bytes_q <= avs_writedata;
        ODD_ADDRESS: odd_address_q <= avs_writedata;
        ODD_BYTES: odd_bytes_q <= avs_writedata;
        default: ;
      endcase
    end
    if (avs_read) begin
      case (offset)
        gm_avalon_pkg::IDENTITY: avs_readdata <= gm_avalon_pkg::MAGIC + gm_avalon_pkg::VERSION;
        gm_avalon_pkg::STATUS: avs_readdata <= 32'({epoch_q, jobs_q});
        gm_avalon_pkg::COMMAND: avs_readdata <= 32'({asked_epoch_q, asked_jobs_q});
        gm_avalon_pkg::SEEN: avs_readdata <= 32'(seen_q);
        default: avs_readdata <= '0;
      endcase
    end
    irq_o <= {epoch_q, jobs_q} != seen_q;
    if (rst) begin
      asked_epoch_q <= '0;
      asked_jobs_q <= '0;
      seen_q <= '0;
      // An empty list, so that a stray write to COMMAND reaches no memory.
      even_bytes_q <= '0;
      odd_bytes_q <= '0;
      irq_o <= 1'b0;
    end
  end

  logic [COUNT_BITS-1:0] last_asked_epoch_q;
  logic resetting_q, running_q;
  wire new_epoch = asked_epoch_q != last_asked_epoch_q;
  wire settled = !busy_i && !start_o && !abort_o;

  always_ff @(posedge clk) begin
    list_address_o <= jobs_q[0] ? odd_address_q : even_address_q;
    list_bytes_o <= jobs_q[0] ? odd_bytes_q : even_bytes_q;
    last_asked_epoch_q <= asked_epoch_q;
    abort_o <= new_epoch;
    start_o <= 1'b0;
    if (new_epoch) begin
      resetting_q <= 1'b1;
    end else if (settled) begin
      resetting_q <= 1'b0;
      running_q   <= 1'b0;
      if (resetting_q) begin
        epoch_q <= asked_epoch_q;
        jobs_q  <= '0;
      end else if (running_q) begin
        jobs_q <= jobs_q + 1'b1;
      end else if (jobs_q != asked_jobs_q) begin
        start_o   <= 1'b1;
        running_q <= 1'b1;
      end
    end
    if (rst) begin
      last_asked_epoch_q <= '0;
      epoch_q <= '0;
      jobs_q <= '0;
      abort_o <= 1'b0;
      start_o <= 1'b0;
      resetting_q <= 1'b0;
      running_q <= 1'b0;
    end
  end

`ifdef FORMAL
  // What the DMA was last told, and whether it has been seen idle since.
  logic f_started_q = 1'b0, f_job_open_q, f_job_done_q, f_reset_done_q, f_resetting_q;
  logic [COUNT_BITS-1:0] f_aborted_epoch_q;
  // The lists' bits all take the same path, so the proof follows one of each.
  wire [1:0] f_slot = jobs_q[0] ? {odd_address_q[6], odd_bytes_q[6]} :
      {even_address_q[6], even_bytes_q[6]};
  always_ff @(posedge clk) begin
    if (!busy_i) begin
      {f_job_open_q, f_resetting_q} <= '0;
      if (f_job_open_q) f_job_done_q <= 1'b1;
      if (f_resetting_q) f_reset_done_q <= 1'b1;
    end
    if (start_o) {f_job_open_q, f_job_done_q, f_reset_done_q} <= 3'b100;
    if (abort_o) begin
      {f_job_open_q, f_job_done_q, f_resetting_q, f_reset_done_q} <= 4'b0010;
      f_aborted_epoch_q <= last_asked_epoch_q;
    end
    if (rst) begin
      f_started_q <= 1'b1;
      {f_job_open_q, f_job_done_q, f_resetting_q, f_reset_done_q} <= '0;
    end
  end

  always_ff @(posedge clk)
    if (f_started_q && !rst && !$past(rst)) begin
      if (!f_job_open_q && !f_resetting_q) busy_when_told : assume (!busy_i);

      if (start_o) begin
        starts_when_idle : assert (!busy_i && !abort_o && !f_job_open_q && !f_resetting_q);
        starts_what_is_asked : assert ($past(asked_epoch_q == epoch_q && asked_jobs_q != jobs_q));
        takes_its_slot : assert ({list_address_o[6], list_bytes_o[6]} == $past(f_slot));
      end
      if ($changed(epoch_q))
        resets_first : assert (f_reset_done_q && epoch_q == f_aborted_epoch_q && jobs_q == 0);
      if ($changed(jobs_q) && !f_reset_done_q)
        counts_what_ended : assert (f_job_done_q && jobs_q == $past(jobs_q) + 1'b1);
      interrupts_on_news : assert (irq_o == $past({epoch_q, jobs_q} != seen_q));
      ends_jobs_after_a_reset : cover (epoch_q != 0 && jobs_q == 2 && irq_o);
    end
`endif
endmodule

`default_nettype wire
