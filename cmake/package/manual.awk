# SPDX-License-Identifier: Apache-2.0
# The records of from_help.sh as a manual page.
function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

BEGIN { print ".TH GATEMILL 1 \"\" \"" version "\" \"User Commands\"" }

$1 == "overview" && !named++ {
    print ".SH NAME\ngatemill \\- " $2
    print ".SH SYNOPSIS\n.B gatemill\n.I COMMAND\n.RI [ ARGUMENT ...]\n.SH DESCRIPTION"
    next
}
$1 == "overview" { print roff($2) }
$1 == "command" && !commands++ { print ".SH COMMANDS" }
$1 == "command" { print ".SS " $2 "\n.B gatemill " $2 "\n" roff($3) "\n.PP" }
$1 == "purpose" { print roff($2) }
$1 == "option" {
    print ".TP\n\\fB" roff(($2 ? $2 ", " : "") $3) "\\fR" ($4 ? " \\fI" roff($4) "\\fR" : "")
    print roff($5)
}

END {
    print ".SH ENVIRONMENT"
    print ".TP\n.B GATEMILL_DEVICE\nThe device, where \\fB\\-d\\fR does not name one."
    print ".TP\n.B GATEMILL_THREADS\nHow many threads compute. The default is one for each processor."
    print ".TP\n.B GATEMILL_ISA\nThe fastest instruction set to use, such as avx2."
    print ".SH EXIT STATUS\n0 when done, 1 for bad input or a device's fault, and 2 for wrong usage."
}
