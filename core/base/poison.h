// Under AddressSanitizer, marks memory that an allocator of ours holds but has not handed out.
#pragma once

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HAS_ADDRESS_SANITIZER
#endif
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(HAS_ADDRESS_SANITIZER)
#include <sanitizer/asan_interface.h>
#define POISON ASAN_POISON_MEMORY_REGION
#define UNPOISON ASAN_UNPOISON_MEMORY_REGION
enum { POISONED_GAP_BYTES = 16 };
#else
#define POISON(start, bytes) ((void)(start), (void)(bytes))
#define UNPOISON POISON
enum { POISONED_GAP_BYTES = 0 };
#endif
