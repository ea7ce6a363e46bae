# SPDX-License-Identifier: Apache-2.0
# Prints Yosys commands that give the engine's multipliers and memories their places on the LFE5U-85F.
# nextpnr's own places take twice the wire, and do not route. Another kernel has none of these cells.
#
#            slots 0 to 19           slots 20 to 51
#   row 22   the perceptron's        weights      0 >  < 1    4 >  < 5
#   row 34   and its multipliers     multipliers  0 >  < 1    4 >  < 5
#   row 46   margins                 biases, rows, biases
#   row 58                           multipliers  2 >  < 3    6 >  < 7
#   row 70   the activation table    weights      2 >  < 3    6 >  < 7
#   row 82   the shell's buffers
#
# Each output takes a slot for each of its 8 columns. Its sum grows along the arrow, so the outputs
# that the arg-max compares first end side by side.

# A row has 52 slots, in fours that are 9 columns apart. The clock's spine takes 2 columns.
function left_of(slot) {
  return 4 + 9 * int(slot / 4) + (slot >= 28 ? 2 : 0)
}

function memory(name, row, slot) {
  printf "setattr -set BEL \"X%d/Y%d/EBR%d\" c:*%s t:DP16KD %%i\n",
         left_of(slot) + 2 * (slot % 4), row, slot % 4, name
}

function multiplier(name, row, slot,   place) {
  place = substr("0145", slot % 4 + 1, 1)
  printf "setattr -set BEL \"X%d/Y%d/MULT18_%d\" c:*%s t:MULT18X18D %%i\n",
         left_of(slot) + place, row, place, name
}

function place_output(out,   lower, column, slot) {
  lower = int(out / 2) % 2
  for (column = 0; column < 8; column++) {
    slot = 20 + 16 * int(out / 4) + (out % 2 ? 15 - column : column)
    multiplier("g_output?" out "?.*.g_column?" column "?.*", lower ? 58 : 34, slot)
    memory("u_model.g_bank?" column "?.g_part?" out "?.*.0.0", lower ? 70 : 22, slot)
  }
  slot = 20 + 24 * int(out / 4) + 4 * (out % 2) + 2 * lower
  memory("g_params?" out "?.g_part?0?.*.0.0", 46, slot)
  memory("g_params?" out "?.g_part?32?.*.0.0", 46, slot + 1)
  memory("g_params?" out "?.u_aux.*.0.0", 46, 12 + out)
}

function place_perceptron(   column, part, name) {
  for (column = 0; column < 4; column++) {
    name = "u_array.g_column?" column "?."
    for (part = 0; part < 2; part++) {
      multiplier(name "u_low.*.g_part?" part "?.*", 34, 4 * column + part)
      multiplier(name "u_high.*.g_part?" part "?.*", 34, 4 * column + 2 + part)
      memory(name "u_whole.*.0." part, 22, 4 * column + part)
    }
    memory(name "u_top.*.0.0", 22, 4 * column + 2)
    memory("u_perceptron.u_rows.*.0." column, 22, 4 * column + 3)
    memory("u_curve.u_table.*.0." column, 22, 16 + column)
    name = column < 2 ? "u_step" : "u_loss"
    multiplier("u_curve." name ".*.g_part?" column % 2 "?.*", 34, 16 + column)
  }
  memory("u_curve.u_steps.*.0.0", 46, 8)
}

BEGIN {
  print "logger -nowarn did.not.match"
  for (out = 0; out < 8; out++)
    place_output(out)
  for (part = 0; part < 16; part++)
    memory("u_rows.g_bank?" int(part / 2) "?.*.0." part % 2, 46, 28 + part)
  for (part = 0; part < 2; part++)
    memory("u_requantiser.u_table.*.0." part, 70, 18 + part)
  multiplier("u_requantiser.u_rise.*", 58, 19)
  for (part = 0; part < 4; part++) {
    memory("u_inbox.*.0." part, 82, part)
    memory("u_outbox.*.0." part, 82, 4 + part)
  }
  place_perceptron()
}
