// Shaping a .csv file's rows into an array: a row per y, or a row per cell with its coordinates.
#include "core/encoding.h"
#include "runtime/files/csv.h"
#include "runtime/files/csv_rows.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The coordinate columns of a file that has a row per cell, slowest axis first.
typedef struct {
    int count;
    struct {
        int column;
        double *positions; // the distinct ones, rising
        int64_t cells;
    } axes[MAX_AXES];
} Coordinates;

// Columns named x, y or z count wherever they stand if there is one for each axis.
static bool find_scattered(const CsvRows *rows, int axis_count, Coordinates *coordinates) {
    *coordinates = (Coordinates){0};
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        CsvEntry name;
        int column = 0;
        for (CsvLine header = rows->header; column < rows->columns && csv_next_entry(&header, &name);
             column++) {
            if (name.length != 1 || tolower((unsigned char)*name.text) != 'x' + axis) continue;
            coordinates->axes[coordinates->count++].column = column;
            break;
        }
    }
    return coordinates->count == axis_count && rows->columns > axis_count;
}

// Otherwise they are the leading columns of those names. At least one column must be left for the values.
static Coordinates find_coordinates(const CsvRows *rows, int axis_count) {
    Coordinates coordinates;
    if (find_scattered(rows, axis_count, &coordinates)) return coordinates;
    int column_of[MAX_AXES] = {-1, -1, -1}, found = 0;
    CsvEntry name;
    for (CsvLine header = rows->header; csv_next_entry(&header, &name) && name.length == 1; found++) {
        int axis = tolower((unsigned char)*name.text) - 'x';
        if (axis < 0 || axis >= MAX_AXES || column_of[axis] >= 0) break;
        column_of[axis] = found;
    }
    if (found == rows->columns) found = found == axis_count + 1 ? axis_count : 0;
    coordinates = (Coordinates){0};
    for (int axis = MAX_AXES - 1; axis >= 0 && axis_count > 0; axis--)
        if (column_of[axis] >= 0 && column_of[axis] < found)
            coordinates.axes[coordinates.count++].column = column_of[axis];
    return coordinates;
}

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool find_positions(Coordinates *coordinates, const CsvRows *rows, const char *path, Error *error) {
    for (int i = 0; i < coordinates->count; i++) {
        double *positions = coordinates->axes[i].positions = malloc((size_t)rows->rows * sizeof *positions);
        if (!positions) return error_out_of_memory(error);
        for (int64_t row = 0; row < rows->rows; row++) {
            positions[row] = rows->values[row * rows->columns + coordinates->axes[i].column];
            if (!isfinite(positions[row]))
                return bad_file(error, path, "row %" PRId64 " has the coordinate %g", row + 1,
                                positions[row]);
        }
        qsort(positions, (size_t)rows->rows, sizeof *positions, compare_doubles);
        int64_t cells = 1;
        for (int64_t row = 1; row < rows->rows; row++)
            if (positions[row] != positions[cells - 1]) positions[cells++] = positions[row];
        coordinates->axes[i].cells = cells;
    }
    return true;
}

static int64_t cell_of_row(const Coordinates *coordinates, const double *row) {
    int64_t cell = 0;
    for (int i = 0; i < coordinates->count; i++) {
        const double *positions = coordinates->axes[i].positions;
        const double *found = bsearch(&row[coordinates->axes[i].column], positions,
                                      (size_t)coordinates->axes[i].cells, sizeof *positions, compare_doubles);
        cell = cell * coordinates->axes[i].cells + (found - positions);
    }
    return cell;
}

static bool is_coordinate(const Coordinates *coordinates, int column) {
    for (int i = 0; i < coordinates->count; i++)
        if (coordinates->axes[i].column == column) return true;
    return false;
}

// The rows may come in any order, but must name each cell once.
static bool place_rows(const Coordinates *coordinates, const CsvRows *rows, double *values, const char *path,
                       Error *error) {
    int64_t components = rows->columns - coordinates->count, row = 0;
    bool *filled = calloc((size_t)rows->rows, sizeof *filled);
    if (!filled) return error_out_of_memory(error);
    for (; row < rows->rows; row++) {
        const double *source = rows->values + row * rows->columns;
        int64_t cell = cell_of_row(coordinates, source);
        if (filled[cell]) break;
        filled[cell] = true;
        double *value = values + cell * components;
        for (int column = 0; column < rows->columns; column++)
            if (!is_coordinate(coordinates, column)) *value++ = source[column];
    }
    free(filled);
    return row == rows->rows ||
           bad_file(error, path, "row %" PRId64 " has the same coordinates as an earlier one", row + 1);
}

static bool shape_cells(const Coordinates *coordinates, const CsvRows *rows, const char *path,
                        FileArray *array, Error *error) {
    FileShape shape = {0};
    double cells = 1;
    for (; shape.rank < coordinates->count; shape.rank++) {
        shape.extent[shape.rank] = coordinates->axes[shape.rank].cells;
        cells *= (double)shape.extent[shape.rank];
    }
    char text[SHAPE_TEXT_BYTES];
    if (cells != (double)rows->rows)
        return bad_file(error, path,
                        "its coordinates span %.0f cells, in the shape %s, but it has %" PRId64 " rows",
                        cells, file_shape_text(&shape, text), rows->rows);
    int64_t components = rows->columns - coordinates->count;
    if (components > 1) shape.extent[shape.rank++] = components;
    double *values = malloc((size_t)(rows->rows * components) * sizeof *values);
    if (!values) return error_out_of_memory(error);
    *array = file_array_of_doubles(shape, values);
    return place_rows(coordinates, rows, values, path, error);
}

static bool shape_rows(CsvRows *rows, const char *path, int axis_count, FileArray *array, Error *error) {
    Coordinates coordinates = find_coordinates(rows, axis_count);
    if (coordinates.count > 0) {
        bool ok = find_positions(&coordinates, rows, path, error) &&
                  shape_cells(&coordinates, rows, path, array, error);
        for (int i = 0; i < coordinates.count; i++) free(coordinates.axes[i].positions);
        return ok;
    }
    FileShape shape = {2, {rows->rows, rows->columns}, rows->is_truth};
    if (axis_count < 2 && (rows->rows == 1 || rows->columns == 1))
        shape = (FileShape){1, {rows->rows * rows->columns}, rows->is_truth};
    *array = file_array_of_doubles(shape, rows->values);
    rows->values = NULL;
    return true;
}

bool csv_parse(const unsigned char *bytes, size_t length, const char *path, int axis_count, FileArray *array,
               Error *error) {
    *array = (FileArray){0};
    if (length >= 4 && memcmp(bytes, "PK\3\4", 4) == 0)
        return bad_file(error, path, "it is a workbook or an archive, not text; export it as CSV");
    // What is not UTF-8 does no harm in a title, and anywhere else it is not a number.
    DecodedText text = encoding_decode(bytes, length);
    if (!text.bytes) return error_out_of_memory(error);
    csv_normalise(text.bytes);
    CsvRows rows;
    bool ok =
        csv_read_rows(text.bytes, path, &rows, error) && shape_rows(&rows, path, axis_count, array, error);
    free(rows.values);
    free(text.bytes);
    return ok;
}
