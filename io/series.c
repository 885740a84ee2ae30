#include "io/series.h"

#include "io/formats/disk.h"
#include "io/formats/format.h"
#include "io/formats/vtk.h"

#include <stdlib.h>
#include <string.h>

struct Series {
    Series *next;
    char *path;
    PvdFrame *frames;
    int count;
    bool changed;
};

// "u_.vti" gives u.pvd and "u__2.vti" u_2.pvd, beside the frames. NULL if out of memory.
static char *pvd_path(const char *frame_path, const char *unnumbered) {
    static const char JOINTS[] = "_-. ";
    const char *start = unnumbered, *end = path_extension(unnumbered);
    while (start < end && strchr(JOINTS, *start)) start++;
    while (end > start && strchr(JOINTS, end[-1])) end--;
    char *path;
    int length = asprintf(&path, "%.*s%.*s%s.pvd", (int)(path_file_name(frame_path) - frame_path), frame_path,
                          (int)(end - start), start, start == end ? "series" : "");
    if (length < 0) return NULL;
    char *name = path + (path_file_name(path) - path), *kept = name;
    for (const char *at = name; *at; at++)
        if (at[0] != at[1] || !strchr(JOINTS, *at)) *kept++ = *at;
    *kept = 0;
    return path;
}

// Takes over `path`.
static Series *find_or_add(Series **list, char *path) {
    Series *series = *list;
    while (series && strcmp(series->path, path) != 0) series = series->next;
    if (!series && (series = malloc(sizeof *series))) {
        *series = (Series){.next = *list, .path = path};
        return *list = series;
    }
    free(path);
    return series;
}

// A file that is written again keeps its place.
static PvdFrame *frame_of(Series *series, const char *file) {
    for (int i = 0; i < series->count; i++)
        if (strcmp(series->frames[i].file, file) == 0) return &series->frames[i];
    PvdFrame *frames = realloc(series->frames, (size_t)(series->count + 1) * sizeof *frames);
    if (!frames) return NULL;
    series->frames = frames;
    frames[series->count].file = strdup(file);
    return frames[series->count].file ? &frames[series->count++] : NULL;
}

bool series_add_frame(Series **list, Destinations *destinations, const char *path,
                      const WriteRequest *request, Error *error) {
    const char *file = path_file_name(path);
    if (!request->series || strcmp(path_file_name(request->series), file) == 0) return true;
    char *pvd = pvd_path(path, path_file_name(request->series));
    Destination destination;
    if (pvd && !destination_find(destinations, pvd, (FileWriter){.kind = WRITER_OF_GROWING_FILE},
                                 &destination, error)) {
        free(pvd);
        return false;
    }
    Series *series = pvd ? find_or_add(list, pvd) : NULL;
    PvdFrame *frame = series ? frame_of(series, file) : NULL;
    if (!frame) return error_out_of_memory(error);
    frame->time = request->has_time ? request->time : (double)(frame - series->frames);
    series->changed = true;
    return true;
}

bool series_flush_all(Series *list, Error *error) {
    for (Series *series = list; series; series = series->next) {
        if (!series->changed) continue;
        AtomicFile file;
        if (!atomic_file_open(&file, series->path, error)) return false;
        pvd_write(file.stream, series->frames, series->count);
        if (!atomic_file_commit(&file, error)) return false;
        series->changed = false;
    }
    return true;
}

void series_free_all(Series *list) {
    while (list) {
        Series *next = list->next;
        for (int i = 0; i < list->count; i++) free(list->frames[i].file);
        free(list->frames);
        free(list->path);
        free(list);
        list = next;
    }
}

bool series_visit_all(const Series *list, GrowingVisitor visitor, Error *error) {
    bool ok = true;
    for (const Series *series = list; ok && series; series = series->next) {
        const char **names = calloc((size_t)series->count + 1, sizeof *names);
        double *times = calloc((size_t)series->count + 1, sizeof *times);
        ok = (names && times) || error_out_of_memory(error);
        for (int i = 0; names && times && i < series->count; i++) {
            names[i] = series->frames[i].file;
            times[i] = series->frames[i].time;
        }
        GrowingFile file = {"series", series->path, names, times, series->count, series->count, NULL};
        ok = ok && visitor.visit(visitor.context, &file, error);
        free(names);
        free(times);
    }
    return ok;
}

bool series_adopt(Series **list, const GrowingFile *file, Error *error) {
    if (file->name_count != file->number_count) return growing_file_refuse(file, error);
    while (*list) list = &(*list)->next;
    char *path = strdup(file->path);
    Series *series = path ? find_or_add(list, path) : NULL;
    if (!series) return error_out_of_memory(error);
    for (int i = 0; i < file->name_count; i++) {
        PvdFrame *frame = frame_of(series, file->names[i]);
        if (!frame) return error_out_of_memory(error);
        frame->time = file->numbers[i];
    }
    return true;
}
