// IEEE binary16, as storage.
#pragma once

#include <stdint.h>

// This rounds to the nearest half-precision number, and ties go to the even one.
uint16_t half_from_float(float value);
float half_to_float(uint16_t half);
