// IEEE binary16, as storage.
#pragma once

#include <stdint.h>

// To nearest, halves to even.
uint16_t half_from_float(float value);
float half_to_float(uint16_t half);
