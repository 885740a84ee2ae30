# Completion for stencilc. Commands, options and their choices come from the command itself.

_stencilc_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -d -- "$1"; compgen -f -X "!$2" -- "$1")
}

_stencilc() {
    local stencilc=${1/#\~/$HOME} word=$2 before=$3 command=${COMP_WORDS[1]} help words
    if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        words="--help --version $("$stencilc" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')"
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
        return
    fi
    help=$("$stencilc" "$command" --help 2>/dev/null) || return
    local value
    value=$(awk -v option="$before" '$1 == option && index($0, option "  ") == 0 { print $2 }' <<<"$help")
    case $before:$value in
    --backend:?*) words="auto ref omp cuda opencl" ;;
    --schedule:?*) words="auto global column shared" ;;
    --from:?*) words=$("$stencilc" new x --from '?' 2>&1 | sed 's/.*The examples are //; s/,//g') ;;
    *:*\|*) words=${value//|/ } ;;
    *:DIR) _stencilc_files "$word" '' && return ;;
    *:*FILE) _stencilc_files "$word" '*' && return ;;
    *:?*) return ;;
    *)
        [[ $word == -* ]] || { _stencilc_files "$word" '*.stencil' && return; }
        words=$(awk '/^  -/ { print $1 }' <<<"$help")
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _stencilc stencilc
