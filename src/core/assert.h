#pragma once

#include <cstdio>
#include <cstdlib>

// States an invariant. Only builds with tests check it: the library must not end a process that is not ours.
#ifdef ONCEGUARD_ASSERTIONS
#define ONCEGUARD_ASSERT(condition) \
  ((condition)                      \
       ? void()                     \
       : (std::fprintf(stderr, "%s:%d: broken invariant: %s\n", __FILE__, __LINE__, #condition), std::abort()))
#else
#define ONCEGUARD_ASSERT(condition) static_cast<void>(sizeof(condition))
#endif
