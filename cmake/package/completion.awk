# SPDX-License-Identifier: Apache-2.0
# The records of from_help.sh as Bash's completion. Where it offers nothing, Bash offers files.
$1 == "command" { command = $2; commands = commands " " command }
$1 == "option" {
    options[command] = options[command] " " $3
    if ($4 == "")
        next
    words = ""
    if ($4 == "DEVICE") {
        words = "$(\"$1\" devices 2>/dev/null | awk '$2 == \"ready\" { print $1 }')"
    } else if ($4 ~ /^[a-z0-9-]+(\|[a-z0-9-]+)+$/) {
        words = $4
        gsub(/\|/, " ", words)
    }
    forms = "\"" command " " $3 "\"" ($2 ? " | \"" command " " $2 "\"" : "")
    values = values "    " forms ") words=\"" words "\" ;;\n"
}

END {
    print "# Completion for gatemill, generated from its help.\n_gatemill() {"
    print "    local line=${COMP_LINE:0:COMP_POINT} words= given"
    print "    # Bash would split sim:ac701 at its colon."
    print "    local word=${line##* }\n    read -ra given <<<\"${line%\"$word\"}\""
    print "    ((${#given[@]} == 1)) && words=\"" substr(commands, 2) " --help --version\""
    print "    [[ $word == -* ]] && case ${given[1]-} in"
    for (name in options)
        print "    " name ") words=\"" substr(options[name], 2) "\" ;;"
    printf "    esac\n    case \"${given[1]-} ${given[-1]}\" in\n%s    esac\n", values
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")"
    print "    COMPREPLY=(\"${COMPREPLY[@]#\"${word%\"$2\"}\"}\")\n}"
    print "complete -o default -F _gatemill gatemill"
}
