#pragma once

#include "cli/frame/console.hpp"

namespace lockstep::cli {

/// Notes from now on when memory runs out, on any thread, so that whatever fails of it names the
/// limit. Call it early in `main`.
void watch_memory();

/// The exception being handled, as the user should see it.
Error current_failure();

/// `{code, message, hint}`, without secrets.
Json error_json(const Error& error, const Console& console);

} // namespace lockstep::cli
