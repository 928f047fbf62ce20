#include "cli/commands.hpp"

namespace lockstep::cli {

Command image_command() {
    return {.name = "image"};
}

} // namespace lockstep::cli
