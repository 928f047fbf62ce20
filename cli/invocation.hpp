#pragma once

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "project/session.hpp"

#include <map>
#include <memory>

namespace lockstep::cli {

/// The values given for each option and positional, under its last name: `--prefix`, `REQ`.
/// A flag that was given has one empty value.
using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

/// One run of a command: what the user typed, and the services that follow from it.
class Invocation : public Session {
public:
    Invocation(Arguments arguments, Variables environment, Console& console);

    bool has(std::string_view option) const;
    /// The last value given, or "".
    std::string value(std::string_view option) const;
    std::vector<std::string> values(std::string_view option) const;

    bool json() const { return has("--json"); }
    Console& console() const { return console_; }

private:
    Arguments arguments_;
    Console& console_;
};

} // namespace lockstep::cli
