// Which device a rank takes, and what all ranks assume of theirs.
#pragma once

#include "runtime/devices/interface.h"

// Where the request leaves them open: a GPU by the local rank, and a share of the cores.
DeviceRequest placement_request(Backend backend, const DeviceRequest *request);
// For all ranks, once each has opened its device or failed to and has NULL.
bool placement_settle(Device *device, Ranks *ranks, Error *error);
