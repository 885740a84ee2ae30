#include "driver/checkpoint/libraries.h"

#include "core/base/embedded.h"
#include "runtime/checkpoint/storage.h"

#include <string.h>

static const char first_procs[] = "driver/checkpoint/first_procs.stencil";

bool libraries_read(Arena *arena, Manifest *manifest, Resumption *resumption, Error *error) {
    const char *data =
        arena_format(arena, "%s/%s", manifest->folder, line_word(manifest_find(manifest, "folder", NULL), 1));
    VEC_EACH (line, manifest->lines) {
        if (strcmp(line_word(line, 0), "library") != 0) continue;
        MappedFile checked;
        if (!storage_map(arena, manifest, line, 2, &checked, error)) return false;
        disk_unmap_file(&checked);
        Source *source = source_read(arena, arena_format(arena, "%s/%s", data, line_word(line, 2)), error);
        if (!source) return false;
        const char *name = line_word(line, 1), *built_in = built_in_library(arena, name);
        source->is_library = true;
        // A library's params are saved under the name of its file.
        source->path = arena_format(arena, "%s/%s.stencil", data, name);
        if (!built_in || strcmp(built_in, source->text) != 0)
            VEC_PUSH(arena, resumption->libraries, (LibraryText){name, source});
    }
    return true;
}

static bool is_of_first_release(Manifest *manifest) {
    return !manifest_find(manifest, "library", NULL);
}

// A later checkpoint lies in them if it was saved before the interrupted call had ended.
bool libraries_add_former_procs(Arena *arena, const Terms *terms, Manifest *manifest,
                                Resumption *resumption) {
    const char *place = line_word(manifest_find(manifest, "at", NULL), 1);
    if (!is_of_first_release(manifest) && terms_find_loop(arena, terms, place)) return false;
    resumption->interrupted_call = terms_find_library_call(arena, terms, place);
    if (resumption->interrupted_call < 0) return false;
    resumption->former_procs = source_of_library(arena, first_procs, embedded_text(first_procs));
    return true;
}

// Comments and layout don't count.
static bool is_built_in(Arena *arena, const LibraryText *library) {
    const char *text = built_in_library(arena, library->name);
    return text && strcmp(stripped_text_of(arena, source_of_library(arena, "", text)).text,
                          stripped_text_of(arena, library->source).text) == 0;
}

const char *libraries_warning(Arena *arena, const Terms *terms, Manifest *manifest,
                              const Resumption *resumption) {
    Text names = {.arena = arena}, text = {.arena = arena};
    VEC_EACH (library, terms->evaluation->libraries)
        if (!is_built_in(arena, library))
            text_format(&names, "%s`%s`", names.length ? ", " : "", library->name);
    if (names.length)
        text_format(&text,
                    "%s carries another release's %s, and the run goes on with that text in place of the "
                    "built-in one",
                    manifest->folder, text_string(&names));
    else if (is_of_first_release(manifest) || resumption->former_procs)
        text_format(&text,
                    "%s was computed with the first release's library, and the run goes on with this one's",
                    manifest->folder);
    else
        return NULL;
    if (resumption->former_procs)
        text_format(&text, ", once the first release's `%s` has finished its call",
                    terms->evaluation->library_calls.items[resumption->interrupted_call]->name);
    text_add(&text, ". CHANGELOG.md lists the results that were corrected since; if one bears on this spec, "
                    "start the run again");
    return text_string(&text);
}
