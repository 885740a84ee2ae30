#!/bin/sh
# Prints the man page from the command's own help, so that the two cannot differ. Usage: manual.sh STENCILC
set -eu
stencilc=$1

escaped() {
    "$stencilc" "$@" | sed -e 's/\\/\\e/g; s/-/\\-/g' -e "s/\`\([^\`]*\)\`/\\\\fB\1\\\\fR/g; s/^[.']/\\\\\&&/"
}

cat <<EOF
.TH STENCILC 1 "" "$("$stencilc" --version)"
.SH NAME
stencilc \\- compile and run stencil and lattice Boltzmann solvers
.SH SYNOPSIS
.B stencilc
.I command
.RI [ spec ]
.RI [ options ]
.SH DESCRIPTION
.B stencilc
turns a .stencil spec into OpenMP, CUDA or OpenCL kernels, which all give the same bits.
Options go before or after the spec, as
.B \\-\\-name value
or
.BR \\-\\-name=value .
.B stencilc \\-\\-version
gives the version.
.SH COMMANDS
EOF

for command in $("$stencilc" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'); do
    escaped "$command" --help | awk '
        sub(/^Usage: /, "") { print ".SS " $0; next }
        /^$/ || /^Options:/ { next }
        match($0, /^  \\-[^ ]*( [^ ]+)?  */) {
            option = substr($0, 3, RLENGTH - 2)
            sub(/ *$/, "", option)
            print ".TP\n\\fB" option "\\fR\n" substr($0, RLENGTH + 1)
            next
        }
        { print }'
done

cat <<'EOF'
.SH EXIT STATUS
.TP
.B 0
Done.
.TP
.B 1
A wrong result: an expect failed, verify differed, or the run went non\-finite.
.TP
.B 2
A bad spec, input file or command line.
.TP
.B 3
The system failed: no such device, out of memory, disk full.
.SH ENVIRONMENT
.TP
.BR STENCILC_CC ", else " CC
The compiler of OpenMP kernels.
.TP
.B STENCILC_CPU_CACHES
The sizes of the cache of a core and of the last one, in KiB: 512,32768.
.TP
.B OMP_NUM_THREADS
The number of CPU threads.
.TP
.B XDG_CACHE_HOME
Compiled kernels are kept in its folder stencilc; by default in \(ti/.cache/stencilc.
.SH SEE ALSO
Under the prefix of the installation, share/doc/stencilc describes the language and share/stencilc/examples holds
specs.
EOF
