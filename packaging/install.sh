#!/bin/sh
# `install.sh install` or `install.sh uninstall`, with the settings of make/install.mk. One list serves both.
set -eu
action=$1
share=$PREFIX/share

for folder in "$PREFIX" "$LIBDIR"; do
    case $folder in
    /*) ;;
    *) echo "PREFIX and LIBDIR must be absolute paths, but one is '$folder'" >&2 && exit 2 ;;
    esac
done

# put MODE SOURCE TARGET
put() {
    if [ "$action" = install ]; then install -D -m "$1" "$2" "$DESTDIR$3"; else rm -f "$DESTDIR$3"; fi
}

link() {
    if [ "$action" = install ]; then ln -sf "$1" "$DESTDIR$2"; else rm -f "$DESTDIR$2"; fi
}

# put_folder SOURCE TARGET
put_folder() {
    find "$1" -type f | while read -r file; do put 644 "$file" "$2/${file#"$1"/}"; done
}

for_sed() {
    printf '%s\n' "$1" | sed 's/[&|\\]/\\&/g'
}

for_pkg_config() {
    for_sed "$(printf '%s\n' "$1" | sed 's/ /\\ /g')"
}

# The loader finds a library under /usr/lib by itself.
case $LIBDIR in
/usr/lib* | /lib*) rpath= ;;
*) rpath=" -Wl,-rpath,\${libdir}" ;;
esac

# put_filled TEMPLATE FOLDER
put_filled() {
    target=$2/$(basename "$1" .in)
    put 644 "$1" "$target"
    [ "$action" = uninstall ] ||
        sed -i -e "s|@PREFIX@|$(for_pkg_config "$PREFIX")|; s|@LIBDIR@|$(for_pkg_config "$LIBDIR")|" \
            -e "s|@TO_PREFIX@|$(for_sed "$(realpath -ms --relative-to="$LIBDIR" "$PREFIX")")|" \
            -e "s|@VERSION@|$VERSION|; s|@SONAME@|$SONAME|; s|@LIBS@|$(for_sed "$LIBS")|; s|@RPATH@|$rpath|" \
            "$DESTDIR$target"
}

put 755 "$BUILD/stencilc" "$PREFIX/bin/stencilc"
put 644 include/stencil.h "$PREFIX/include/stencil.h"
put 644 include/stencil.f90 "$PREFIX/include/stencil.f90"
put 644 "$BUILD/packaged/libstencil.a" "$LIBDIR/libstencil.a"
put 755 "$BUILD/libstencil.so" "$LIBDIR/libstencil.so.$VERSION"
link "libstencil.so.$VERSION" "$LIBDIR/$SONAME"
link "$SONAME" "$LIBDIR/libstencil.so"
# The library looks for MPI's plug-ins beside itself, and the command in ../lib.
for plugin in libstencil_openmpi.so libstencil_mpich.so; do
    [ -e "$BUILD/$plugin" ] || [ "$action" = uninstall ] || continue
    put 755 "$BUILD/$plugin" "$LIBDIR/$plugin"
    put 755 "$BUILD/$plugin" "$PREFIX/lib/$plugin"
done
put_filled packaging/stencil.pc.in "$LIBDIR/pkgconfig"
put_filled packaging/stencil-config.cmake.in "$LIBDIR/cmake/stencil"
put_filled packaging/stencil-config-version.cmake.in "$LIBDIR/cmake/stencil"
put 644 "$BUILD/packaged/stencilc.1" "$share/man/man1/stencilc.1"
put 644 packaging/completion.bash "$share/bash-completion/completions/stencilc"
put_folder packaging/vim "$share/vim/vimfiles"
put_folder packaging/vscode "$share/stencilc/vscode"
put_folder specs "$share/stencilc/examples"
put_folder docs "$share/doc/stencilc"

[ "$action" = install ] ||
    for folder in "$share/stencilc" "$share/doc/stencilc" "$LIBDIR/cmake/stencil"; do
        [ ! -d "$DESTDIR$folder" ] || find "$DESTDIR$folder" -type d -empty -delete
    done
echo "${action}ed stencilc $VERSION in $DESTDIR$PREFIX"
