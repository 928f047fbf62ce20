#pragma once

#include "cli/frame/command.hpp"
#include "cli/frame/console.hpp"
#include "project/session.hpp"

namespace lockstep::cli {

/// One run of a command: its Session, and the Console to which it reports.
class Invocation : public Session {
public:
    Invocation(Variables environment, Console& terminal)
        : Session(std::move(environment), terminal), console(terminal) {}

    Console& console;
    bool wants_version = false;
    bool wants_help = false;

    /// The options that every command takes, before or after its name, bound to this object.
    Options shared_options();
    /// Once those are parsed, sets the console up.
    void settle();
};

} // namespace lockstep::cli
