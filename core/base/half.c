#include "core/base/half.h"

#include <math.h>
#include <string.h>

uint16_t half_from_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t sign = bits >> 16 & 0x8000;
    bits &= 0x7fffffff;
    if (bits > 0x7f800000) return sign | 0x7e00 | (bits >> 13 & 0x3ff);
    if (fabsf(value) >= 65520) return sign | 0x7c00;
    if (fabsf(value) < 0x1p-14F) return sign | (uint16_t)lrintf(fabsf(value) * 0x1p24F);
    uint32_t rebiased = bits - ((127 - 15) << 23);
    return sign | (uint16_t)((rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13);
}

float half_to_float(uint16_t half) {
    uint32_t exponent = half >> 10 & 31, rest = half & 0x7fffU;
    uint32_t bits = (rest << 13) + ((exponent == 31 ? 255U - 31 : 127U - 15) << 23);
    float size;
    memcpy(&size, &bits, sizeof size);
    if (exponent == 0) size = (float)rest * 0x1p-24F;
    return half & 0x8000 ? -size : size;
}
