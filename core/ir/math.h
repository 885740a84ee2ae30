// The project's own exp, log, sin and the rest: one text for generated kernels and for the host.
//
// The functions are in core/math/, written in the vocabulary of templates/arithmetic.*. In those that serve
// both precisions, a name that ends in _fN, _uN or _mN stands for the one that ends in 32 or 64.
#pragma once

#include "core/base/text.h"
#include "core/ir/op.h"

// Appends a template that defines sc_NAME_f32 or sc_NAME_f64 for each CLASS_MATH operation and OP_MOD.
void math_append(Text *text, Precision precision);

// The same functions on the host, with the same bits. `b` is ignored by those of one operand.
double math_apply(Op op, Precision precision, double a, double b);
float math_apply_f32(Op op, float a, float b);
double math_apply_f64(Op op, double a, double b);
