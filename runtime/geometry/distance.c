// Exact distances from cells' centres to a mesh, within a band round it. A box of cells is halved again and
// again, and each half keeps only the triangles that could be the nearest to one of its cells.
#include "runtime/geometry/mesh.h"

#include <math.h>
#include <stdlib.h>

enum { TASK_CELLS = 1 << 15 }; // a box of more cells than this is work for any thread

typedef struct {
    const Mesh *mesh;
    Point spacing;
    double band;
    DistanceVisitor *visit;
    void *context;
    bool failed;
} Search;

typedef struct {
    int triangle;
    float distance; // from the middle of the box at hand
} Candidate;

static double squared_distance_to_edge(Point from, Point to) {
    Point edge = point_minus(to, from);
    double along = -point_dot(from, edge), length = point_dot(edge, edge);
    Point nearest = along <= 0 ? from : along >= length ? to : point_moved(from, along / length, edge);
    return point_dot(nearest, nearest);
}

// From the origin.
static double squared_distance(const Triangle *triangle) {
    const Point *corner = triangle->corner;
    Point normal = triangle_normal(triangle);
    double area = point_dot(normal, normal), nearest = INFINITY;
    for (int i = 0; i < 3; i++) {
        Point from = corner[i], to = corner[i == 2 ? 0 : i + 1];
        if (point_dot(point_cross(from, to), normal) > 0) continue; // the origin is on this edge's inner side
        double to_edge = squared_distance_to_edge(from, to);
        if (to_edge < nearest) nearest = to_edge;
    }
    if (nearest < INFINITY) return nearest;
    double height = point_dot(corner[0], normal);
    return height * height / area;
}

static double distance_to(const Search *search, int triangle, Point point) {
    Triangle seen;
    for (int i = 0; i < 3; i++)
        for (int axis = 0; axis < MAX_AXES; axis++)
            seen.corner[i].at[axis] = (search->mesh->items[triangle].corner[i].at[axis] - point.at[axis]) *
                                      search->spacing.at[axis];
    return sqrt(squared_distance(&seen));
}

// A box's cells as a ball: its middle in cells, and its radius as a length.
typedef struct {
    Point middle;
    double radius;
    int64_t cells;
    int longest_axis;
} Ball;

static Ball ball_of(const Search *search, const CellBox *box) {
    Ball ball = {.cells = 1};
    Point reach;
    for (int axis = 0; axis < MAX_AXES; axis++) {
        int64_t cells = box->high[axis] - box->low[axis];
        ball.cells *= cells;
        ball.middle.at[axis] = (double)box->low[axis] + (double)(cells - 1) / 2;
        reach.at[axis] = (double)(cells - 1) / 2 * search->spacing.at[axis];
        if (reach.at[axis] > reach.at[ball.longest_axis]) ball.longest_axis = axis;
    }
    ball.radius = sqrt(point_dot(reach, reach));
    return ball;
}

// Puts the triangles that matter in this ball into `kept`, and counts them.
static int sift(const Search *search, const Ball *ball, const Candidate *given, int count, Candidate *kept) {
    double nearest = INFINITY;
    for (int i = 0; i < count; i++) {
        double distance = distance_to(search, given[i].triangle, ball->middle);
        kept[i] = (Candidate){given[i].triangle, (float)distance};
        if (distance < nearest) nearest = distance;
    }
    float limit = nextafterf((float)(fmin(nearest + ball->radius, search->band) + ball->radius), INFINITY);
    int left = 0;
    for (int i = 0; i < count; i++)
        if (kept[i].distance <= limit) kept[left++] = kept[i];
    return left;
}

static void visit_cell(const Search *search, const CellBox *box, Point centre, const Candidate *given,
                       int count) {
    double nearest = search->band;
    for (int i = 0; i < count; i++) {
        double distance = distance_to(search, given[i].triangle, centre);
        if (distance < nearest) nearest = distance;
    }
    if (nearest < search->band) search->visit(search->context, box->low, nearest);
}

static void search_box(Search *search, CellBox box, const Candidate *given, int count);

static void search_halves(Search *search, CellBox box, const Ball *ball, const Candidate *given, int count) {
    int axis = ball->longest_axis;
    CellBox upper = box;
    box.high[axis] = upper.low[axis] = (box.low[axis] + box.high[axis]) / 2;
    if (ball->cells <= TASK_CELLS) {
        search_box(search, box, given, count);
        search_box(search, upper, given, count);
        return;
    }
#pragma omp taskgroup
    {
#pragma omp task
        search_box(search, box, given, count);
        search_box(search, upper, given, count);
    }
}

static void search_box(Search *search, CellBox box, const Candidate *given, int count) {
    Ball ball = ball_of(search, &box);
    if (ball.cells <= 1) {
        if (ball.cells == 1) visit_cell(search, &box, ball.middle, given, count);
        return;
    }
    Candidate *kept = malloc(count * sizeof *kept);
    if (!kept) {
#pragma omp atomic write
        search->failed = true;
        return;
    }
    count = sift(search, &ball, given, count, kept);
    if (count) search_halves(search, box, &ball, kept, count);
    free(kept);
}

bool mesh_distances(const Mesh *mesh, const CellBox *box, Point spacing, double band, DistanceVisitor *visit,
                    void *context) {
    if (mesh->count == 0) return true;
    Search search = {mesh, spacing, band, visit, context, false};
    Candidate *all = malloc(mesh->count * sizeof *all);
    if (!all) return false;
    for (int i = 0; i < mesh->count; i++) all[i] = (Candidate){.triangle = i};
#pragma omp parallel
#pragma omp single
    search_box(&search, *box, all, mesh->count);
    free(all);
    return !search.failed;
}
