# SPDX-License-Identifier: Apache-2.0
# Writes the reports of the routed design that is open in Vivado. `gatemill report` reads them.
set gm_reports [file normalize [file dirname [info script]]/reports]
file mkdir $gm_reports
report_utilization -file $gm_reports/utilisation.rpt
report_timing_summary -file $gm_reports/timing.rpt
report_power -file $gm_reports/power.rpt
