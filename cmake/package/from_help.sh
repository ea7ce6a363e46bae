#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# Usage: from_help.sh GATEMILL MANUAL COMPLETION
# Writes the manual page and Bash's completion from the command's help, and so from its option tables.
set -eu
here=$(dirname "$0")

# Gives records with tabs between their fields.
parse() {
    awk -v OFS='\t' '
        /^Usage: gatemill COMMAND/ { next }
        /^Usage: / { command = $3; sub(/^Usage: gatemill [^ ]+ ?/, ""); print "command", command, $0; next }
        /^(Commands|Options):$|^$/ { next }
        !command { if (!/^  /) print "overview", $0; next }
        /^  (-., |    )--/ {
            letter = substr($0, 3, 1) == "-" ? substr($0, 3, 2) : ""
            split(substr($0, 7), words, / /)
            help = substr($0, 8 + length(words[1]) + length(words[2]))
            sub(/^ +/, "", help)
            print "option", letter, words[1], words[2], help
            next
        }
        { print "purpose", $0 }'
}

overview=$("$1" --help)
help=$overview
for name in $(printf '%s\n' "$overview" | awk '/^  [a-z]/ { print $1 }'); do
    help=$(printf '%s\n' "$help" && "$1" "$name" --help)
done
records=$(printf '%s\n' "$help" | parse)
version=$("$1" --version)
mkdir -p "$(dirname "$2")" "$(dirname "$3")"
printf '%s\n' "$records" | awk -F '\t' -v version="$version" -f "$here/manual.awk" >"$2"
printf '%s\n' "$records" | awk -F '\t' -f "$here/completion.awk" >"$3"
