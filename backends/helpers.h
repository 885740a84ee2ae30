// Gives generated code only the helpers that it uses.
//
// Templates are cut into *pieces*: a declaration, a directive or a whole #if block, each at the top level and
// with the comments just before it. A *name* is an identifier that starts with sc_ or SC_. Since C declares a
// name before it is used, a piece defines those names that it is the first to mention, and those that it
// #defines. (A name in the condition of an #if, which may come from the command line, does not count as a
// first mention.) A piece is kept if the code or a kept piece mentions a name that it defines, or if it
// defines none, as with a pragma. So nothing may be mentioned before its definition, even in a macro, and no
// name may be made by ##.
//
// A piece with one of the fields $N, $S, $K and $Q stands for a copy for each of its values:
//   $N  a precision: 32, 64. With it go $R: float, double; $I: int, long; $F: libm's f or nothing; $P: ps,
//   pd. $S  a storage: truth, f16, f32, f64. With it go $E, the C type of an element, and $L, its lanes' m or
//   f. $K  a kind of reduction: sum, min, max.
//   $Q  a rounding: round, floor, ceil. With it go $C, its name in C, and $M, its mode on x86.
//
// For example, code that calls sc_twice_f32 gets the first two of these pieces, for f32 alone:
//   typedef $R sc_f$N;
//   sc_f$N sc_twice_f$N(sc_f$N a) { return a + a; }
//   sc_f$N sc_half_f$N(sc_f$N a) { return a / 2; }
#pragma once

#include "core/base/text.h"

// Appends the pieces of `templates` that `code` needs, in their order.
void helpers_add_used(Text *text, const char *templates, const char *code);
