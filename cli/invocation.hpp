#pragma once

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "fetch/fetcher.hpp"

#include <map>
#include <memory>

namespace lockstep::cli {

/// The values given for each option and positional, under its last name: `--prefix`, `REQ`.
/// A flag that was given has one empty value.
using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

/// One run of a command: what the user typed, and the services that follow from it.
class Invocation {
public:
    Invocation(Arguments arguments, Variables variables, Console& console);

    bool has(std::string_view option) const;
    /// The last value given, or "".
    std::string value(std::string_view option) const;
    std::vector<std::string> values(std::string_view option) const;

    /// `--target`, else `LOCKSTEP_TARGET`, else "".
    std::string target() const;
    bool offline() const;
    bool json() const { return has("--json"); }
    bool dry_run() const { return has("--dry-run"); }

    const Variables& variables() const { return variables_; }
    /// For the rest of this command. A fetcher that is made already does not see it.
    void set_variable(const std::string& name, std::string value);
    fs::path cache_dir() const;
    Console& console() const { return console_; }
    /// Made on first use.
    Fetcher& fetcher();
    /// Ends the fetcher's work, if there is one, so that the process can leave without destructors.
    void close();

private:
    Arguments arguments_;
    Variables variables_;
    Console& console_;
    std::unique_ptr<Fetcher> fetcher_;
};

} // namespace lockstep::cli
