#include "runtime/pictures/scene.h"

#include <stdio.h>

double scene_value(const Scene *scene, const ComponentView *component, int column, int row) {
    int64_t cell[MAX_AXES] = {0, 0, scene->plane};
    cell[scene->across] += column;
    cell[scene->up] += row;
    return component_get(component, cell);
}

bool scene_hides(const Scene *scene, int column, int row) {
    const ItemView *hide = scene->request->hide;
    return hide && scene_value(scene, hide->components, column, row) != 0;
}

Range scene_range(const Scene *scene) {
    if (scene->request->has_range)
        return range_widened((Range){scene->request->range[0], scene->request->range[1]});
    Range range = range_empty();
    for (int k = 0; k < item_component_count(scene->item); k++)
        for (int row = 0; row < scene->rows; row++)
            for (int column = 0; column < scene->columns; column++)
                if (!scene_hides(scene, column, row))
                    range_include(&range, scene_value(scene, &scene->item->components[k], column, row));
    return range_widened(range);
}

void scene_draw_heading(const Scene *scene, Canvas *canvas, int left, int right, int baseline, double size) {
    font_draw(canvas, left, baseline, ALIGN_LEFT, scene->item->name, (TextStyle){1.4 * size, INK});
    if (!scene->request->has_time) return;
    char time[LABEL_BYTES];
    snprintf(time, sizeof time, "t = %g", scene->request->time);
    font_draw(canvas, right, baseline, ALIGN_RIGHT, time, (TextStyle){size, FAINT_INK});
}
