#include "driver/tune/memory.h"

#include "include/stencil.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 16 };

// The latest comes first.
typedef struct {
    TunedRecord items[MOST_DEVICES];
    int count;
} Records;

// Records are stored as they lie in memory, so another version's are under another key.
static CacheEntry entry_for(const Cache *cache, uint64_t subject, Dialect dialect) {
    const uint64_t words[] = {subject, dialect, sizeof(TunedRecord)};
    Sha256 key = sha256_start();
    sha256_add(&key, words, sizeof words);
    return cache_entry(cache, key, STENCIL_VERSION, "tuned");
}

static void read_records(const CacheEntry *entry, Records *records) {
    size_t length = 0;
    char *contents = cache_read(entry, &length);
    records->count = contents && length <= sizeof records->items ? (int)(length / sizeof(TunedRecord)) : 0;
    if (records->count) memcpy(records->items, contents, length);
    free(contents);
}

static bool is_of(const TunedRecord *record, const DeviceInfo *device) {
    return strcmp(record->device, device->name) == 0 && record->threads == device->threads &&
           record->schedule.limits.compute_units == device->limits.compute_units &&
           record->schedule.limits.shared_bytes == device->limits.shared_bytes;
}

bool memory_recall(const Cache *cache, uint64_t subject, Dialect dialect, const DeviceInfo *device,
                   TunedRecord *record) {
    CacheEntry entry = entry_for(cache, subject, dialect);
    Records records;
    read_records(&entry, &records);
    for (int i = 0; i < records.count; i++) {
        *record = records.items[i];
        if (!device || is_of(record, device)) return true;
    }
    return false;
}

bool memory_keep(const Cache *cache, uint64_t subject, const DeviceInfo *device,
                 const ScheduleRequest *request, Error *error) {
    CacheEntry entry = entry_for(cache, subject, device->dialect);
    Records before, after = {0};
    read_records(&entry, &before);
    if (request) {
        TunedRecord *record = &after.items[after.count++];
        memcpy(record->device, device->name, sizeof record->device);
        record->threads = device->threads;
        record->schedule = (TunedSchedule){subject, device->dialect, device->limits, *request};
        record->schedule.request.tuning = NULL;
    }
    for (int i = 0; i < before.count && after.count < MOST_DEVICES; i++)
        if (!is_of(&before.items[i], device)) after.items[after.count++] = before.items[i];
    return cache_write(&entry, after.items, after.count * sizeof *after.items, error);
}
