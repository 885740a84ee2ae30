// Which back end `auto` stands for.
#pragma once

#include "runtime/devices/device.h"

// NULL, or why the device cannot do what the request asks of it.
const char *device_unfitness(const DeviceInfo *info, const DeviceRequest *request);

// If a GPU is there but cannot be used, `passed_over` says why. Otherwise it is left empty.
Backend choose_backend(const DeviceRequest *request, char passed_over[PASSED_OVER_BYTES]);
