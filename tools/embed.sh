#!/bin/sh
# Prints a C file that holds the named files as the table of core/base/embedded.h.
set -eu
echo '#include "core/base/embedded.h"'
n=0
for file in "$@"; do
    echo "static const unsigned char file$n[] = {"
    od -An -v -tu1 "$file" | sed 's/\([0-9][0-9]*\)/\1,/g'
    echo '0};'
    n=$((n + 1))
done
echo 'const EmbeddedFile embedded_files[] = {'
n=0
for file in "$@"; do
    echo "    {\"$file\", (const char *)file$n, sizeof file$n - 1},"
    n=$((n + 1))
done
echo '    {0, 0, 0}};'
