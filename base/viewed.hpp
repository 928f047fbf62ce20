#pragma once

// Marks a parameter into which a function's result points. The linter then finds a result that
// outlives a temporary argument, as in a loop over `split(a + b, ' ')`.
#ifdef __clang__
#define LOCKSTEP_VIEWED [[clang::lifetimebound]]
#else
#define LOCKSTEP_VIEWED
#endif
