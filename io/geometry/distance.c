// Exact distances from cells' centres to a mesh, within a *band* round it, by branch and bound.
//
// A box of cells is halved again and again, and always keeps each triangle that could be the nearest to one
// of its cells. If its cells lie within r of its middle and some triangle is d from that, none beyond d + 2r
// can be, nor any beyond band + r. For r = 2 and d = 1, all beyond 5 are dropped.
#include "io/geometry/mesh.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { TASK_CELLS = 1 << 15 }; // a box of more cells than this is work for any thread

typedef struct {
    const Mesh *mesh;
    Point3 spacing;
    double band;
    DistanceVisitor *visit;
    void *context;
    bool failed;
} DistanceSearch;

typedef struct {
    int triangle;
    float middle[MAX_AXES], radius; // a ball round it
    float least;                    // it is no nearer to the middle of the box at hand
} NearTriangle;

static double squared_distance_to_edge(Point3 from, Point3 to) {
    Point3 edge = point_minus(to, from);
    double along = -point_dot(from, edge), length = point_dot(edge, edge);
    Point3 nearest = along <= 0 ? from : along >= length ? to : point_moved(from, along / length, edge);
    return point_dot(nearest, nearest);
}

// The distance is from the origin.
static double squared_distance(const Triangle *triangle) {
    const Point3 *corner = triangle->corner;
    Point3 normal = triangle_normal(triangle);
    double area = point_dot(normal, normal), nearest = INFINITY;
    for (int i = 0; i < 3; i++) {
        Point3 from = corner[i], to = corner[i == 2 ? 0 : i + 1];
        if (point_dot(point_cross(from, to), normal) > 0) continue; // the origin is on this edge's inner side
        double to_edge = squared_distance_to_edge(from, to);
        if (to_edge < nearest) nearest = to_edge;
    }
    if (nearest < INFINITY) return nearest;
    double height = point_dot(corner[0], normal);
    return height * height / area;
}

static double distance_to(const DistanceSearch *search, int triangle, Point3 point) {
    Triangle seen;
    for (int i = 0; i < 3; i++)
        for (int axis = 0; axis < MAX_AXES; axis++)
            seen.corner[i].at[axis] = (search->mesh->items[triangle].corner[i].at[axis] - point.at[axis]) *
                                      search->spacing.at[axis];
    return sqrt(squared_distance(&seen));
}

// A box's cells as a ball: its middle in cells, and its radius as a length.
typedef struct {
    Point3 middle;
    double radius;
    int64_t cells;
    int longest_axis;
} Ball;

static Ball ball_of(const DistanceSearch *search, const CellBox *box) {
    Ball ball = {.cells = 1};
    Point3 reach;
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

// The point is in cells, and the result is a length.
static double distance_to_middle(const DistanceSearch *search, const NearTriangle *candidate, Point3 point) {
    Point3 gap;
    for (int axis = 0; axis < MAX_AXES; axis++)
        gap.at[axis] = (point.at[axis] - candidate->middle[axis]) * search->spacing.at[axis];
    return sqrt(point_dot(gap, gap));
}

// Puts the triangles that matter in this ball into `kept`, and counts them. For a triangle that is small
// beside the ball, its own ball is exact enough.
static int sift(const DistanceSearch *search, const Ball *ball, const NearTriangle *given, int count,
                NearTriangle *kept) {
    double limit = search->band + ball->radius;
    int near = 0, left = 0;
    for (const NearTriangle *each = given; each < given + count; each++) {
        double doubt = each->radius, distance = distance_to_middle(search, each, ball->middle);
        if (distance - doubt > limit) continue;
        if (doubt > ball->radius) {
            distance = distance_to(search, each->triangle, ball->middle);
            doubt = 0;
        }
        double farthest_useful = distance + doubt + 2 * ball->radius;
        if (farthest_useful < limit) limit = farthest_useful;
        kept[near] = *each;
        kept[near++].least = (float)((distance - doubt) * (1 - FLT_EPSILON));
    }
    for (int i = 0; i < near; i++)
        if (kept[i].least <= limit) kept[left++] = kept[i];
    return left;
}

// The triangle with the nearest middle comes first, since it rules most others out.
static void visit_cell(const DistanceSearch *search, const CellBox *box, Point3 centre,
                       const NearTriangle *given, int count) {
    const NearTriangle *likeliest = given;
    double nearest = INFINITY;
    for (const NearTriangle *each = given; each < given + count; each++) {
        double distance = distance_to_middle(search, each, centre);
        if (distance < nearest) likeliest = each;
        if (distance < nearest) nearest = distance;
    }
    nearest = fmin(search->band, distance_to(search, likeliest->triangle, centre));
    for (const NearTriangle *each = given; each < given + count; each++) {
        if (each == likeliest || distance_to_middle(search, each, centre) - each->radius >= nearest) continue;
        double distance = distance_to(search, each->triangle, centre);
        if (distance < nearest) nearest = distance;
    }
    if (nearest < search->band) search->visit(search->context, box->low, nearest);
}

static NearTriangle candidate_of(const DistanceSearch *search, int triangle) {
    const Point3 *corner = search->mesh->items[triangle].corner;
    NearTriangle candidate = {.triangle = triangle};
    for (int axis = 0; axis < MAX_AXES; axis++)
        candidate.middle[axis] = (float)((corner[0].at[axis] + corner[1].at[axis] + corner[2].at[axis]) / 3);
    for (int i = 0; i < 3; i++)
        candidate.radius = fmaxf(candidate.radius, (float)distance_to_middle(search, &candidate, corner[i]));
    candidate.radius = nextafterf(candidate.radius, INFINITY);
    return candidate;
}

static void search_box(DistanceSearch *search, CellBox box, const NearTriangle *given, int count);

static void search_halves(DistanceSearch *search, CellBox box, const Ball *ball, const NearTriangle *given,
                          int count) {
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

static void search_box(DistanceSearch *search, CellBox box, const NearTriangle *given, int count) {
    Ball ball = ball_of(search, &box);
    if (ball.cells <= 1) {
        if (ball.cells == 1) visit_cell(search, &box, ball.middle, given, count);
        return;
    }
    NearTriangle *kept = malloc(count * sizeof *kept);
    if (!kept) {
#pragma omp atomic write
        search->failed = true;
        return;
    }
    count = sift(search, &ball, given, count, kept);
    if (count) search_halves(search, box, &ball, kept, count);
    free(kept);
}

bool mesh_distances(const Mesh *mesh, const CellBox *box, Point3 spacing, double band, int threads,
                    DistanceVisitor *visit, void *context) {
    if (mesh->count < 1) return true;
    DistanceSearch search = {mesh, spacing, band, visit, context, false};
    NearTriangle *all = malloc(mesh->count * sizeof *all);
    if (!all) return false;
    for (int i = 0; i < mesh->count; i++) all[i] = candidate_of(&search, i);
#pragma omp parallel num_threads(threads)
#pragma omp single
    search_box(&search, *box, all, mesh->count);
    free(all);
    return !search.failed;
}
