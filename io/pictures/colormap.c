#include "io/pictures/colormap.h"

#include "core/base/arena.h"

#include <stdio.h>
#include <strings.h>

// Least-squares fits to the published maps: viridis, magma, inferno and plasma by Nathaniel Smith, Stéfan van
// der Walt and Eric Firing; cividis by Jamie Nuñez, Christopher Anderton and Ryan Renslow; turbo by Anton
// Mikhailov; coolwarm by Kenneth Moreland.
static const Colormap MAPS[] = {
    {"viridis", false, 0xd9dce1, {0x440154, 0x470d60, 0x48186a, 0x482374, 0x472d7b, 0x453681, 0x424086,
                                  0x3f4989, 0x3b528b, 0x375a8d, 0x33638d, 0x2f6a8e, 0x2c728e, 0x297a8e,
                                  0x26818e, 0x23898e, 0x21908d, 0x1f988b, 0x1e9f88, 0x21a685, 0x27ae80,
                                  0x31b57b, 0x3dbc74, 0x4cc26c, 0x5cc963, 0x6ece58, 0x81d44c, 0x96d840,
                                  0xabdc32, 0xc0df24, 0xd5e219, 0xeae519, 0xfde725}},
    {"magma", false, 0xd9dce1, {0x000004, 0x030311, 0x0a0822, 0x130d33, 0x1d1146, 0x28125a, 0x36106b,
                                0x430f76, 0x50127c, 0x5d177f, 0x691c81, 0x762181, 0x822682, 0x8f2a81,
                                0x9c2e7f, 0xa9327d, 0xb6377a, 0xc33b75, 0xd04170, 0xdb486a, 0xe65063,
                                0xef5c5e, 0xf5695b, 0xf9785c, 0xfc8761, 0xfd9668, 0xfea571, 0xfeb47b,
                                0xfec387, 0xfed194, 0xfde0a1, 0xfceeb0, 0xfcfdbf}},
    {"inferno", false, 0xd9dce1, {0x000004, 0x030312, 0x0a0724, 0x150b37, 0x210c4a, 0x2e0a5b, 0x3c0965,
                                  0x4a0b6b, 0x57106e, 0x63146f, 0x70196e, 0x7d1e6d, 0x89226a, 0x962766,
                                  0xa32b62, 0xaf315c, 0xbb3755, 0xc63d4d, 0xd14545, 0xdb4f3c, 0xe45932,
                                  0xeb6528, 0xf1711e, 0xf67f14, 0xf98d09, 0xfb9c05, 0xfcab0f, 0xfbba1f,
                                  0xf9ca32, 0xf5d949, 0xf2e865, 0xf2f586, 0xfcffa4}},
    {"plasma", false, 0xd9dce1, {0x0d0887, 0x220690, 0x310597, 0x3f049c, 0x4c02a1, 0x5901a5, 0x6600a7,
                                 0x7200a8, 0x7e03a8, 0x8908a6, 0x9511a2, 0x9f1a9c, 0xa92396, 0xb32c8f,
                                 0xbb3587, 0xc33e80, 0xcb4778, 0xd25071, 0xd9596a, 0xe06263, 0xe66c5c,
                                 0xeb7555, 0xf07f4f, 0xf48a48, 0xf89441, 0xfb9f3a, 0xfdab33, 0xfeb72d,
                                 0xfdc328, 0xfcd025, 0xf9dd24, 0xf5eb28, 0xf0f921}},
    {"cividis", false, 0xd9dce1, {0x00224e, 0x00285b, 0x002e6b, 0x043372, 0x1c386f, 0x273e6e, 0x32436d,
                                  0x3b496c, 0x434e6c, 0x4b546c, 0x52596d, 0x5a5f6e, 0x61646f, 0x686a71,
                                  0x6f7073, 0x757676, 0x7c7b78, 0x848179, 0x8b8778, 0x938d78, 0x9b9376,
                                  0xa39a75, 0xaba072, 0xb3a670, 0xbbad6d, 0xc3b469, 0xccba64, 0xd4c15f,
                                  0xddc958, 0xe6d051, 0xefd748, 0xf9de3a, 0xfee838}},
    {"turbo", false, 0xd9dce1, {0x30123b, 0x3a2a74, 0x4040a2, 0x4556c7, 0x476be4, 0x477ff7, 0x4393ff,
                                0x37a8fb, 0x29bbec, 0x1ccdd8, 0x17dcc3, 0x1de8b0, 0x30f299, 0x4cf97e,
                                0x6bfe63, 0x8aff4c, 0xa3fd3c, 0xb8f734, 0xcced34, 0xdee037, 0xedd03a,
                                0xf8c03a, 0xfdae35, 0xfe982c, 0xfc8022, 0xf56817, 0xec520e, 0xe14009,
                                0xd23105, 0xc12302, 0xac1701, 0x950c01, 0x7a0403}},
    {"coolwarm", true, 0x3a3f47, {0x3b4cc0, 0x445acc, 0x4d68d7, 0x5775e1, 0x6282ea, 0x6c8ef1, 0x779af7,
                                  0x82a5fb, 0x8db0fe, 0x98b9ff, 0xa3c2ff, 0xaec9fd, 0xb8d0f9, 0xc2d5f4,
                                  0xccd9ee, 0xd5dbe6, 0xdddddd, 0xe5d8d1, 0xecd3c5, 0xf1ccb9, 0xf5c4ad,
                                  0xf7bba0, 0xf7b194, 0xf7a687, 0xf49a7b, 0xf18d6f, 0xec7f63, 0xe57058,
                                  0xde604d, 0xd55042, 0xcb3e38, 0xc0282f, 0xb40426}},
    {"gray", false, 0x7a9cc6, {0x000000, 0x080808, 0x101010, 0x181818, 0x202020, 0x282828, 0x303030,
                               0x383838, 0x404040, 0x484848, 0x505050, 0x585858, 0x606060, 0x686868,
                               0x707070, 0x787878, 0x808080, 0x878787, 0x8f8f8f, 0x979797, 0x9f9f9f,
                               0xa7a7a7, 0xafafaf, 0xb7b7b7, 0xbfbfbf, 0xc7c7c7, 0xcfcfcf, 0xd7d7d7,
                               0xdfdfdf, 0xe7e7e7, 0xefefef, 0xf7f7f7, 0xffffff}},
};

const Colormap *colormap_find(const char *name, Error *error) {
    if (!name) return &MAPS[0];
    const char *spelling = strcasecmp(name, "grey") == 0 ? "gray" : name;
    char choices[128];
    int length = 0;
    for (int i = 0; i < COUNT_OF(MAPS); i++) {
        if (strcasecmp(spelling, MAPS[i].name) == 0) return &MAPS[i];
        const char *joint = i == 0 ? "" : i + 1 < COUNT_OF(MAPS) ? ", " : " and ";
        length += snprintf(choices + length, sizeof choices - (size_t)length, "%s%s", joint, MAPS[i].name);
    }
    error_set(error, STATUS_BAD_INPUT, "there is no colour map '%s'; the choices are %s", name, choices);
    return NULL;
}

Color colormap_color(const Colormap *map, double position) {
    enum { LAST = COLORMAP_STOPS - 1 };
    if (!(position > 0)) return color_from_hex(map->stops[0]);
    if (position >= 1) return color_from_hex(map->stops[LAST]);
    int stop = (int)(position * LAST);
    return color_mix(color_from_hex(map->stops[stop]), color_from_hex(map->stops[stop + 1]),
                     position * LAST - stop);
}
