// A picture among ranks. The first draws it in as many bands as there are ranks, and asks for the planes that
// each band shows. The others hand those over until it asks for none.
#include "runtime/ranks/shares.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *own; // this rank's planes
    int64_t plane_bytes;
    ComponentView *view; // which the picture reads
} DrawnComponent;

typedef struct {
    const Slabs *slabs;
    int level;
    VEC(DrawnComponent) components;
    Message *messages; // room for each component from each rank
    char *fetched;
    int64_t room;
} SharedDrawing;

// Replaces `*items` by copies whose views can be moved.
static void adopt_items(SharedDrawing *drawing, Arena *arena, const ItemView **items, int count) {
    if (!*items) return;
    ItemView *copies = memcpy(ARENA_NEW(arena, ItemView, count), *items, count * sizeof **items);
    *items = copies;
    for (ItemView *item = copies; item < copies + count; item++) {
        int components = item_component_count(item);
        ComponentView *views = ARENA_NEW(arena, ComponentView, components);
        item->components = memcpy(views, item->components, components * sizeof *views);
        for (ComponentView *view = views; view < views + components; view++) {
            int64_t plane = view->stride[drawing->slabs->axis] * storage_bytes(view->storage);
            VEC_PUSH(arena, drawing->components, (DrawnComponent){view->data, plane, view});
        }
    }
}

// Each rank hands its part of the planes to the first, which has made room for them.
static bool gather_planes(const SharedDrawing *drawing, Planes planes, Error *error) {
    const Slabs *slabs = drawing->slabs;
    int count = 0;
    for (int rank = 0; rank < slabs->size; rank++) {
        Slab share = level_share(slabs, drawing->level, rank);
        Slab part = slab_meet((Slab){planes.first, planes.first + planes.count}, share);
        if (slab_is_empty(part) || (slabs->rank != 0 && slabs->rank != rank)) continue;
        VEC_EACH (component, drawing->components) {
            int64_t plane = component->plane_bytes, bytes = (part.high - part.low) * plane;
            char *data = slabs->rank == 0 ? (char *)component->view->data + (part.low - planes.first) * plane
                                          : (char *)component->own + (part.low - share.low) * plane;
            if (rank == 0)
                memcpy(data, component->own + part.low * plane, bytes);
            else
                drawing->messages[count++] =
                    (Message){slabs->rank == 0 ? rank : 0, slabs->rank != 0, data, bytes};
        }
    }
    return ranks_exchange(slabs->ranks, drawing->messages, count, error);
}

// ---- The other ranks

static bool serve(const SharedDrawing *drawing, Error *error) {
    Planes planes;
    while (ranks_broadcast(drawing->slabs->ranks, 0, &planes, sizeof planes, error)) {
        if (planes.count == 0) return true;
        if (!gather_planes(drawing, planes, error)) return false;
    }
    return false;
}

// ---- The first rank

static int64_t room_for(const DrawnComponent *component, int64_t planes) {
    return round_up(planes * component->plane_bytes, sizeof(double));
}

static bool make_room(SharedDrawing *drawing, int64_t planes, Error *error) {
    int64_t bytes = 0;
    VEC_EACH (component, drawing->components) bytes += room_for(component, planes);
    if (bytes > drawing->room) {
        free(drawing->fetched);
        drawing->fetched = malloc(most(bytes, 1));
        drawing->room = drawing->fetched ? bytes : 0;
    }
    if (!drawing->fetched) return error_out_of_memory(error);
    char *next = drawing->fetched;
    VEC_EACH (component, drawing->components) {
        component->view->data = next;
        next += room_for(component, planes);
    }
    return true;
}

static bool fetch(void *context, Planes planes, Error *error) {
    SharedDrawing *drawing = context;
    return make_room(drawing, planes.count, error) &&
           ranks_broadcast(drawing->slabs->ranks, 0, &planes, sizeof planes, error) &&
           gather_planes(drawing, planes, error);
}

bool slabs_draw(const Slabs *slabs, Outputs *outputs, Arena *arena, int array, const WriteRequest *request,
                Error *error) {
    SharedDrawing drawing = {slabs, .level = slabs->program->arrays.items[array].level};
    WriteRequest in_parts = *request;
    in_parts.source = &(PlaneSource){&drawing, slabs->size, fetch};
    adopt_items(&drawing, arena, &in_parts.items, in_parts.item_count);
    adopt_items(&drawing, arena, &in_parts.hide, 1);
    adopt_items(&drawing, arena, &in_parts.lic, 1);
    drawing.messages = ARENA_NEW(arena, Message, drawing.components.count * slabs->size);
    if (slabs->rank > 0) return serve(&drawing, error);
    bool written = outputs_write(outputs, &in_parts, error);
    free(drawing.fetched);
    return written && ranks_broadcast(slabs->ranks, 0, &(Planes){0}, sizeof(Planes), error);
}
