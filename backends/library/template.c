// Fills in the files of templates/.
#include "backends/library/template.h"

#include "core/base/embedded.h"

#include <assert.h>
#include <string.h>

void template_fill(Text *text, const char *name, const Blank *blanks) {
    const char *at = embedded_text(arena_format(text->arena, "templates/%s", name));
    assert(at);
    for (const char *mark; (mark = strchr(at, '@'));) {
        text_add_bytes(text, at, (size_t)(mark - at));
        size_t length = strcspn(mark + 1, "@");
        const Blank *blank = blanks;
        while (blank->key && (strlen(blank->key) != length || strncmp(blank->key, mark + 1, length) != 0))
            blank++;
        assert(blank->key);
        text_add(text, blank->value);
        at = mark + length + 2;
    }
    text_add(text, at);
}
