// The names under which a program and its code are listed in the NAME.c that `gen` writes.
//
// Users check that file in, so it holds text rather than structs, and later releases can still read it:
//
//   struct  { name=value ... }, without the members that are zero; a tuple is ( value ... )
//   list    [ value ... ], where "3:" may number an item for the reader
//   string  '...', with %XX for a control character, a quote or a percent sign
//
// A new member needs a line in schema.c, and zero must mean what held before it. Names never change.
#pragma once

#include "core/ir/abi.h"

typedef enum {
    DATA_INTEGER, // or a bool, of any size
    DATA_NODE,
    DATA_ENUM,
    DATA_REAL,
    DATA_STRING,
    DATA_STRUCT,
    DATA_TUPLE,
} DataKind;

typedef struct DataMember DataMember;

typedef struct {
    DataKind kind;
    size_t size;
    const DataMember *members;       // STRUCT, TUPLE: ends with a null name
    const char *(*label)(int value); // ENUM: NULL past the last
} DataType;

typedef enum { HOLDS_ONE, HOLDS_ARRAY, HOLDS_POINTER, HOLDS_LIST, HOLDS_NUMBERED_LIST } Holding;

struct DataMember {
    const char *name;
    const DataType *type;
    Holding holding;
    size_t offset;
    size_t count; // of an array; for a list, the offset of the int that counts its items
};

// A ProgramCode with the count of its kernels. Their sources and functions lie beside the listing.
typedef struct {
    ProgramCode code;
    int kernel_count;
} ListedCode;

typedef struct {
    Program program;
    VEC(ListedCode) codes;
} Listing;

extern const DataType listing_type;

int64_t data_get_integer(const DataType *type, const void *at);
void data_set_integer(const DataType *type, void *at, int64_t value);
