#include "io/destinations.h"

#include "io/formats/disk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool may_replace(FileWriter writer, const KeptInput *input) {
    if (!input->stand_in || writer.kind == WRITER_OF_GROWING_FILE) return false;
    if (input->is_given || writer.kind == WRITER_OF_STAND_IN) return true;
    // A picture of a field is not the picture that it was read from.
    if (!writer.statement || writer.statement->is_picture) return false;
    VEC_EACH (item, writer.statement->items)
        if (item->field == input->field || strcmp(item->name, input->field_name) == 0) return true;
    return false;
}

// A file that is read both as a table and into a field must stay.
static bool find_input(Destinations *all, const char *path, FileWriter writer, Destination *found,
                       Error *error) {
    bool is_read = false, is_fixed = false;
    for (int k = 0; k < all->input_count; k++) {
        KeptInput *input = &all->inputs[k];
        if (strcmp(input->path, found->real) != 0) continue;
        is_read = true;
        is_fixed |= !input->stand_in;
        if (!found->replaced && may_replace(writer, input)) found->replaced = input;
    }
    if (!is_read) return true;
    if (is_fixed || !found->replaced)
        return error_set(
            error, STATUS_BAD_INPUT,
            "cannot write %s: it is an input of this run; choose another name, or another folder", path);
    found->path = found->replaced->stand_in;
    for (int i = 0; i < all->input_count; i++)
        if (strcmp(all->inputs[i].path, found->path) == 0)
            return error_set(error, STATUS_BAD_INPUT,
                             "cannot write %s: that goes by way of %s, which is an input", path, found->path);
    return disk_check_writable(path, error);
}

bool destination_find(Destinations *all, const char *path, FileWriter writer, Destination *found,
                      Error *error) {
    found->path = path;
    found->replaced = NULL;
    if (!disk_real_path(path, found->real, error)) return false;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) return true; // such as a pipe or /dev/null
    return find_input(all, path, writer, found, error) &&
           (claims_take(&all->claims, found->real) ||
            error_set(error, STATUS_BAD_INPUT,
                      "cannot write %s: another run is writing it; give each run an output folder of its own",
                      path));
}

bool destination_note_written(const Destination *destination, const char *path, Error *error) {
    KeptInput *input = destination->replaced;
    if (!input || input->written_as) return true;
    input->written_as = strdup(path);
    return input->written_as || error_out_of_memory(error);
}

bool destinations_visit_stand_ins(const Destinations *all, GrowingVisitor visitor, Error *error) {
    for (int k = 0; k < all->input_count; k++) {
        const KeptInput *input = &all->inputs[k];
        GrowingFile file = {"replacement", input->written_as, .stand_in = input->stand_in};
        if (input->written_as && !visitor.visit(visitor.context, &file, error)) return false;
    }
    return true;
}

static void forget(KeptInput *input) {
    free(input->written_as);
    input->written_as = NULL;
}

bool destinations_replace_inputs(Destinations *all, Error *error) {
    for (int k = 0; k < all->input_count; k++) {
        KeptInput *input = &all->inputs[k];
        if (!input->written_as) continue;
        // It is the only copy from here on, so it must be on the disk first.
        if (!disk_sync(input->stand_in, error)) return false;
        if (rename(input->stand_in, input->path) != 0)
            return disk_write_failed(input->written_as, errno, error);
        for (KeptInput *same = input; same < all->inputs + all->input_count; same++)
            if (strcmp(same->path, input->path) == 0) forget(same);
    }
    return true;
}

void destinations_release(Destinations *all) {
    for (int i = 0; i < all->input_count; i++) forget(&all->inputs[i]);
    claims_release(&all->claims);
}
