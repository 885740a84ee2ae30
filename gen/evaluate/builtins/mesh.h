// `load` of an .stl file.
#pragma once

#include "gen/evaluate/values/scope.h"

// These are in the order of the parameters of `load`, after the path.
typedef enum {
    MESH_CENTER,
    MESH_SIZE,
    MESH_SCALE,
    MESH_ROTATE,
    MESH_DISTANCE,
    MESH_BAND,
    MESH_OPTIONS
} MeshOption;

// `options` has a value or NULL for each MeshOption. The field has these `axes`.
const MeshLoad *mesh_options(Evaluator *ev, const Value *const options[MESH_OPTIONS], unsigned axes);
