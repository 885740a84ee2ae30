#include "io/record.h"

#include "io/formats/csv.h"
#include "io/formats/disk.h"
#include "io/formats/npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WAITING_VALUES = 1 << 14 };

// The file is open only during a flush, so a run may keep any number of records.
struct Record {
    Record *next;
    char *path, *real_path;
    Format format;
    char **names;
    int columns;
    int64_t saved_rows, saved_bytes;
    double *waiting;
    int waiting_count, waiting_capacity; // in values
};

Record *record_find(Record *list, const char *path) {
    Record *record = list;
    while (record && strcmp(record->path, path) != 0) record = record->next;
    if (record || !list) return record;
    char *real_path = realpath(path, NULL);
    if (!real_path) return NULL;
    for (record = list; record && strcmp(record->real_path, real_path) != 0;) record = record->next;
    free(real_path);
    return record;
}

static size_t format_npy_header(const Record *record, int64_t rows, char header[NPY_HEADER_ROOM]) {
    return npy_format_header(header, STORAGE_F64, &(FileShape){2, {rows, record->columns}, false});
}

static bool start_file(Record *record, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, record->path, error)) return false;
    char header[NPY_HEADER_ROOM];
    if (record->format == FORMAT_NPY) fwrite(header, 1, format_npy_header(record, 0, header), file.stream);
    for (int i = 0; record->format == FORMAT_CSV && i < record->columns; i++) {
        csv_write_name(file.stream, record->names[i], -1);
        fputc(i + 1 < record->columns ? ',' : '\n', file.stream);
    }
    record->saved_bytes = ftello(file.stream);
    return atomic_file_commit(&file, error);
}

static bool find_file(Record *record, Error *error) {
    record->real_path = realpath(record->path, NULL);
    return record->real_path || disk_write_failed(record->path, errno, error);
}

static bool name_record(Record *record, const char *path, const char *const *names, int count, Error *error) {
    record->format = format_of_path(path, RECORD_FORMATS, "record to", error);
    if (!record->format) return false;
    if (count == 0) return error_set(error, STATUS_BAD_INPUT, "cannot record to %s: the row is empty", path);
    record->path = strdup(path);
    record->names = calloc((size_t)count, sizeof *record->names);
    if (!record->path || !record->names) return error_out_of_memory(error);
    for (; record->columns < count; record->columns++) {
        record->names[record->columns] = strdup(names[record->columns]);
        if (!record->names[record->columns]) return error_out_of_memory(error);
    }
    return true;
}

static bool check_columns(const Record *record, const char *const *names, int count, Error *error) {
    if (count != record->columns)
        return error_set(error, STATUS_BAD_INPUT,
                         "cannot record to %s: it has %d columns, but this row has %d", record->path,
                         record->columns, count);
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], record->names[i]) != 0)
            return error_set(error, STATUS_BAD_INPUT,
                             "cannot record to %s: its column %d is '%s', but this row has '%s' there",
                             record->path, i + 1, record->names[i], names[i]);
    return true;
}

// The rows go in before a .npy header counts them. If they don't fit, the file is cut back to whole rows.
static bool append(Record *record, const char *bytes, size_t length, Error *error) {
    int64_t rows = record->saved_rows + record->waiting_count / record->columns;
    int descriptor = disk_reopen(record->real_path, record->saved_bytes, record->path, error);
    if (descriptor < 0) return false;
    char header[NPY_HEADER_ROOM];
    bool ok = disk_write_at(descriptor, bytes, length, record->saved_bytes) &&
              (record->format != FORMAT_NPY ||
               disk_write_at(descriptor, header, format_npy_header(record, rows, header), 0));
    int reason = ok ? 0 : errno;
    if (close(descriptor) != 0 && ok) reason = errno;
    if (reason) {
        if (truncate(record->real_path, record->saved_bytes) == 0 || errno == EINVAL)
            return disk_write_failed(record->path, reason, error);
        return error_set(error, STATUS_SYSTEM, "cannot write %s: %s; its last row may be cut short",
                         record->path, strerror(reason));
    }
    record->saved_rows = rows;
    record->saved_bytes += (int64_t)length;
    record->waiting_count = 0;
    return true;
}

static bool flush(Record *record, Error *error) {
    if (record->waiting_count == 0) return true;
    if (record->format == FORMAT_NPY)
        return append(record, (const char *)record->waiting, (size_t)record->waiting_count * sizeof(double),
                      error);
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) return error_out_of_memory(error);
    for (int i = 0; i < record->waiting_count; i++) {
        csv_write_number(stream, record->waiting[i], STORAGE_F64);
        fputc((i + 1) % record->columns ? ',' : '\n', stream);
    }
    bool ok = !ferror(stream);
    ok = fclose(stream) == 0 && ok && text ? append(record, text, length, error) : error_out_of_memory(error);
    free(text);
    return ok;
}

static bool keep_row(Record *record, const double *values, Error *error) {
    int count = record->waiting_count + record->columns;
    if (!record->waiting || count > record->waiting_capacity) {
        int capacity = 2 * count + 64;
        double *waiting = realloc(record->waiting, (size_t)capacity * sizeof *waiting);
        if (!waiting) return error_out_of_memory(error);
        record->waiting = waiting;
        record->waiting_capacity = capacity;
    }
    memcpy(record->waiting + record->waiting_count, values, (size_t)record->columns * sizeof *values);
    record->waiting_count = count;
    return count < MOST_WAITING_VALUES || flush(record, error);
}

bool record_add_row(Record **list, const char *path, const char *const *names, const double *values,
                    int count, Error *error) {
    Record *record = record_find(*list, path);
    if (record) return check_columns(record, names, count, error) && keep_row(record, values, error);
    record = calloc(1, sizeof *record);
    if (!record) return error_out_of_memory(error);
    if (!name_record(record, path, names, count, error) || !start_file(record, error) ||
        !find_file(record, error)) {
        record_free_all(record);
        return false;
    }
    record->next = *list;
    *list = record;
    return keep_row(record, values, error);
}

bool record_flush_all(Record *list, Error *error) {
    bool ok = true;
    for (Record *record = list; record; record = record->next) ok = flush(record, error) && ok;
    return ok;
}

void record_free_all(Record *list) {
    while (list) {
        Record *next = list->next;
        for (int i = 0; i < list->columns; i++) free(list->names[i]);
        free(list->names);
        free(list->waiting);
        free(list->path);
        free(list->real_path);
        free(list);
        list = next;
    }
}

bool record_visit_all(const Record *list, GrowingVisitor visitor, Error *error) {
    for (const Record *record = list; record; record = record->next) {
        const double sizes[] = {(double)record->saved_rows, (double)record->saved_bytes};
        GrowingFile file = {
            "record", record->path, (const char *const *)record->names, sizes, record->columns, 2, NULL};
        if (!visitor.visit(visitor.context, &file, error)) return false;
    }
    return true;
}

bool record_adopt(Record **list, const GrowingFile *file, Error *error) {
    const double *sizes = file->numbers;
    if (file->number_count != 2 || !(0 <= sizes[0] && sizes[0] <= sizes[1] && sizes[1] < 0x1p53))
        return growing_file_refuse(file, error);
    Record *record = malloc(sizeof *record);
    if (!record) return error_out_of_memory(error);
    *record = (Record){.saved_rows = (int64_t)sizes[0], .saved_bytes = (int64_t)sizes[1]};
    if (!name_record(record, file->path, file->names, file->name_count, error) || !find_file(record, error)) {
        record_free_all(record);
        return false;
    }
    while (*list) list = &(*list)->next;
    *list = record;
    return true;
}
