// What `tune` has found, kept with the compiled kernels: a file for each subject and back end, with a record
// for each device.
#pragma once

#include "gen/schedule/tuning.h"
#include "runtime/devices/cache.h"
#include "runtime/devices/device.h"

typedef struct {
    char device[sizeof((DeviceInfo *)0)->name];
    int threads;
    TunedSchedule schedule;
} TunedRecord;

// Returns false if there is none. Without a device, the latest record of any is taken.
bool memory_recall(const Cache *cache, uint64_t subject, Dialect dialect, const DeviceInfo *device,
                   TunedRecord *record);
// Replaces the device's record. With no request, it only removes it.
bool memory_keep(const Cache *cache, uint64_t subject, const DeviceInfo *device,
                 const ScheduleRequest *request, Error *error);
