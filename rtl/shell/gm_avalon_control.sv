// SPDX-License-Identifier: Apache-2.0
// The registers, and the jobs that they ask for. COMMAND says what the host wants and STATUS how far
// the shell has come, so no access has a side effect, and no order of accesses can lose an event.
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
endmodule

`default_nettype wire
