// Data files on plain host arrays: round trips, records, atomic writes and damaged input.
#include "core/base/encoding.h"
#include "io/formats/csv.h"
#include "io/formats/disk.h"
#include "io/formats/npy.h"
#include "io/input.h"
#include "io/output.h"
#include "io/pictures/png.h"
#include "tests/unit/check.h"

#include <ftw.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NX = 3, NY = 2, PADDED = 16 };

static Error error;
static const Geometry PLANE = {.axes = 3, .cells = {NX, NY, 1}, .spacing = {0.1, 0.1}};

static bool decodes_to(const char *bytes, size_t length, const char *expected, ptrdiff_t fault) {
    char text[128] = "";
    Decoder decoder = encoding_start(bytes, length);
    Decoded decoded;
    return encoding_decode(&decoder, text, 3 * length + DECODING_SLACK, &decoded) &&
           decoder.at == decoder.end && strcmp(text, expected) == 0 && decoded.first_fault == fault;
}

#define DECODES(bytes, expected, fault) decodes_to(bytes, sizeof(bytes) - 1, expected, fault)

static void test_encodings(void) {
    CHECK(DECODES("\xef\xbb\xbfx\r\ny\rz\n", "x\ny\nz\n", -1));
    CHECK(DECODES("\xff\xfex\0\xc9\x03\x3d\xd8\x00\xde", "xω\U0001f600", -1));
    CHECK(DECODES("\xfe\xff\0x\0\r\0\n", "x\n", -1));
    CHECK(DECODES("x\0y\0", "x\ufffdy\ufffd", 1));
    CHECK(DECODES("xy\xe9z", "xy\ufffdz", 2));
    CHECK(DECODES("\xc0\x80", "\ufffd\ufffd", 0));
    CHECK(DECODES("\xff\xfe\x3d\xd8x\0", "\ufffdx", 0));
    CHECK(DECODES("\xff\xfex\0y", "x\ufffd", 1));
    CHECK(DECODES("x\xf4\x90\x80\x80y\U0010ffff", "x\ufffdy\U0010ffff", 1));
    CHECK(DECODES("", "", -1));
    char least_room[DECODING_SLACK];
    Decoder obsolete = encoding_start("\xfc\x84\x80\x80\x80\x80", LONGEST_SEQUENCE);
    Decoded decoded;
    CHECK(encoding_decode(&obsolete, least_room, sizeof least_room, &decoded) && decoded.first_fault == 0);
    unsigned character;
    CHECK(utf8_decode("ωx", &character) == 2 && character == 0x3c9);
    CHECK(utf8_decode("\U0001f600", &character) == 4 && character == 0x1f600);
    const char *malformed[] = {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"};
    for (int i = 0; i < COUNT_OF(malformed); i++) CHECK(utf8_decode(malformed[i], &character) == 0);
}

static bool write_item(const char *path, const ItemView *item) {
    Outputs *outputs = outputs_open(NULL);
    WriteRequest request = {.path = path, .geometry = PLANE, .items = item, .item_count = 1};
    bool ok = outputs_write(outputs, &request, &error);
    return outputs_close(outputs, &error) && ok;
}

static void test_round_trip(const char *path) {
    double wide[NY][PADDED] = {{0.1, -0.0, 1.0 / 3}, {5e-324, 1.7976931348623157e308, -INFINITY}};
    float narrow[NY][PADDED] = {{0.1f, 16777215, 1e-45f}, {1.0f / 3, -2, 3.4028235e38f}};
    double wide_back[NY][PADDED] = {{0}};
    float narrow_back[NY][PADDED] = {{0}};
    ComponentView out[] = {{wide, STORAGE_F64, {1, PADDED}, 0}, {narrow, STORAGE_F32, {1, PADDED}, 0}};
    ComponentView in[] = {{wide_back, STORAGE_F64, {1, PADDED}, 0},
                          {narrow_back, STORAGE_F32, {1, PADDED}, 0}};
    CHECK(write_item(path, &(ItemView){"a, \"b\"", 1, {2}, out}));
    CHECK(input_load(path, &PLANE, geometry_all_planes(&PLANE), &(ItemView){"u", 1, {2}, in}, NULL, NULL,
                     &error));
    CHECK(memcmp(out[0].data, in[0].data, sizeof wide) == 0);
    CHECK(memcmp(out[1].data, in[1].data, sizeof narrow) == 0);
}

static void test_bias(void) {
    float stored[NY][NX] = {{0.5f}}, back[NY][NX];
    CHECK(
        write_item("f.npy", &(ItemView){.name = "f",
                                        .components = &(ComponentView){stored, STORAGE_F32, {1, NX}, 0.25}}));
    CHECK(input_load("f.npy", &PLANE, geometry_all_planes(&PLANE),
                     &(ItemView){.components = &(ComponentView){back, STORAGE_F32, {1, NX}, 1}}, NULL, NULL,
                     &error));
    CHECK(back[0][0] == -0.25f && back[1][2] == -0.75f);
}

// The number of rows, if the file holds (0, 0), (1, 1/3), (2, 2/3) and so on.
static int64_t recorded_rows(const char *path) {
    FileShape shape;
    double *values;
    if (!input_table(path, &shape, &values, &error)) return -1;
    int64_t rows = shape.rank == 2 && shape.extent[1] == 2 ? shape.extent[0] : -1;
    for (int64_t i = 0; i < rows; i++)
        if (values[2 * i] != (double)i || values[2 * i + 1] != (double)i / 3) rows = -1;
    free(values);
    return rows;
}

static bool record_rows(Outputs *outputs, const char *path, int first, int count) {
    static const char *const names[] = {"n", "third"};
    for (int i = first; i < first + count; i++)
        if (!outputs_record(outputs, path, names, (double[]){i, i / 3.0}, 2, &error)) return false;
    return true;
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void test_record(const char *path, const char *other_spelling) {
    Outputs *outputs = outputs_open(NULL);
    CHECK(record_rows(outputs, path, 0, 5) && outputs_flush(outputs, &error));
    CHECK(recorded_rows(path) == 5);
    CHECK(record_rows(outputs, other_spelling, 5, 10000) && outputs_flush(outputs, &error));
    CHECK(recorded_rows(path) == 10005);
    CHECK(!outputs_record(outputs, path, (const char *[]){"n", "t"}, (double[]){0, 0}, 2, &error));
    CHECK(strstr(error.message, "column 2 is 'third'") != NULL);
    CHECK(outputs_close(outputs, &error));

    outputs = outputs_open(NULL);
    CHECK(record_rows(outputs, path, 0, 3) && outputs_flush(outputs, &error));
    limit_file_size(1001);
    bool recorded = record_rows(outputs, path, 3, 1000), closed = outputs_close(outputs, &error);
    limit_file_size(0);
    CHECK(!(recorded && closed) && error.status == STATUS_SYSTEM);
    int64_t rows = recorded_rows(path);
    CHECK(rows >= 3 && rows < 1003);
}

static void test_failed_write_keeps_old_file(void) {
    static const char large[100000];
    CHECK(disk_write_file("deep/er/file", "old", 3, &error));
    limit_file_size(1000);
    bool written = disk_write_file("deep/er/file", large, sizeof large, &error);
    limit_file_size(0);
    CHECK(!written && error.status == STATUS_SYSTEM);
    CHECK(strcmp(error.message, "cannot write deep/er/file: File too large") == 0);
    struct stat status;
    CHECK(stat("deep/er/file", &status) == 0 && status.st_size == 3);
    CHECK(unlink("deep/er/file") == 0 && rmdir("deep/er") == 0); // no temporary file is left
}

static void test_link_is_followed(void) {
    struct stat status;
    CHECK(disk_write_file("target", "old", 3, &error) && symlink("target", "link") == 0);
    CHECK(disk_write_file("link", "newer", 5, &error));
    CHECK(stat("target", &status) == 0 && status.st_size == 5);
}

typedef bool Parser(const unsigned char *bytes, size_t length, const char *path, FileArray *array,
                    Error *error);

static bool parse_csv(const unsigned char *bytes, size_t length, const char *path, FileArray *array,
                      Error *fault) {
    return csv_parse(&(MappedFile){bytes, length, false}, path, 2, EVERY_PLANE, array, fault);
}

static bool parse_png(const unsigned char *bytes, size_t length, const char *path, FileArray *array,
                      Error *fault) {
    return png_file_parse(&(MappedFile){bytes, length, false}, path, EVERY_PLANE, array, fault);
}

// Parses an exact copy, so that a sanitizer sees any read past its end.
static bool parses(Parser *parse, MappedFile file, size_t length, size_t at, unsigned char byte) {
    unsigned char *copy = malloc(length + (length == 0));
    if (!copy) abort();
    memcpy(copy, file.bytes, length);
    if (at < length) copy[at] = byte;
    FileArray array;
    bool ok = parse(copy, length, "copy", &array, &error);
    if (!ok) CHECK(error.status == STATUS_BAD_INPUT && !strchr(error.message, '\n'));
    free(array.owned);
    free(copy);
    return ok;
}

static void test_damage(const char *path, Parser *parse, bool has_fixed_length) {
    static const unsigned char SLIPS[] = "\0\n\t\",;#9(\xff";
    double values[NY][NX] = {{0.25, 1, 0}};
    ComponentView component = {values, STORAGE_F64, {1, NX}, 0};
    ComponentView rgb[] = {component, component, component};
    Outputs *outputs = outputs_open(NULL);
    WriteRequest request = {path, .geometry = PLANE, &(ItemView){"u", 1, {3}, rgb},
                            1,    .has_scale = true, .scale = 1};
    CHECK(outputs_write(outputs, &request, &error));
    CHECK(outputs_close(outputs, &error));
    MappedFile file;
    if (!CHECK(disk_map_file(&file, path, &error))) return;
    CHECK(parses(parse, file, file.length, file.length, 0));
    for (size_t at = 0; at < file.length; at++) {
        CHECK(!parses(parse, file, at, at, 0) || !has_fixed_length);
        for (size_t i = 0; i + 1 < sizeof SLIPS; i++) parses(parse, file, file.length, at, SLIPS[i]);
    }
    disk_unmap_file(&file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void) {
    char folder[] = "/tmp/stencilc-files-XXXXXX";
    if (!CHECK(mkdtemp(folder) && chdir(folder) == 0)) return check_status();
    signal(SIGXFSZ, SIG_IGN);
    test_encodings();
    test_round_trip("trip.npy");
    test_round_trip("a b/trip.CSV");
    test_bias();
    test_record("rows.npy", "./rows.npy");
    test_record("log/rows.csv", "log/../log/rows.csv");
    test_failed_write_keeps_old_file();
    test_link_is_followed();
    test_damage("damaged.npy", npy_parse, true);
    test_damage("damaged.png", parse_png, true);
    test_damage("damaged.csv", parse_csv, false);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return check_status();
}
