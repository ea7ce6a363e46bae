// SPDX-License-Identifier: Apache-2.0
// Where a job's cycles went. A job starts at its first header and ends when the counters are read.
`default_nettype none

module gm_counters (
    input wire clk,
    input wire rst,
    input wire header_i,
    input wire read_i,
    input wire step_i,
    input wire input_stall_i,
    input wire output_stall_i,
    output logic [gm_protocol_pkg::COUNTERS_BITS-1:0] counters_o
);
  `include "gm_headers.svh"

  logic [47:0] cycles_q, steps_q, input_stalls_q, output_stalls_q;
  logic in_job_q, clear_q;

  always_ff @(posedge clk) begin
    clear_q <= rst || read_i;
    in_job_q <= !rst && !read_i && (in_job_q || header_i);
    cycles_q <= clear_q ? '0 : cycles_q + 48'(in_job_q);
    steps_q <= clear_q ? '0 : steps_q + 48'(step_i);
    input_stalls_q <= clear_q ? '0 : input_stalls_q + 48'(input_stall_i);
    output_stalls_q <= clear_q ? '0 : output_stalls_q + 48'(output_stall_i);
  end

  counters_t counters;
  always_comb begin
    counters.cycles = cycles_q;
    counters.steps = steps_q;
    counters.input_stalls = input_stalls_q;
    counters.output_stalls = output_stalls_q;
  end
  assign counters_o = counters;
endmodule

`default_nettype wire
