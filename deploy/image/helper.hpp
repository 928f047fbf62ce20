#pragma once

#include "base/io/files.hpp"
#include "base/os/process.hpp"
#include "install/store/folder.hpp"

#include <functional>
#include <sys/types.h>

namespace lockstep::deploy {

/// The first of `names` on PATH. Throws Error that says how to get it, from the conda-forge and
/// Debian package `package`. `purpose` is such as "making a SIF file".
fs::path require_tool(const std::vector<std::string>& names, const std::string& package,
                      const std::string& purpose, const Variables& variables);
std::string tool_hint(const std::string& package);

/// A program that runs beside this one, reads what it is fed, and is killed when this process ends,
/// whatever that has become by then.
class Helper {
public:
    /// `prepare` runs in the child, and may only make system calls.
    Helper(std::vector<std::string> arguments, const Variables& variables,
           const std::function<void()>& prepare = {});
    Helper(const Helper&) = delete;
    Helper& operator=(const Helper&) = delete;
    /// Kills it, unless it has been released.
    ~Helper();

    /// False once the program reads no more.
    bool feed(std::string_view bytes);
    /// Its exit status, if it has ended.
    std::optional<int> status();
    /// Ends its input and waits.
    int finish();
    /// The last lines that it printed.
    std::string output() const;
    /// Lets it outlive this object.
    void release() { child_ = -1; }

private:
    Descriptor input_;
    Descriptor output_;
    pid_t child_ = -1;
    std::optional<int> status_;
};

} // namespace lockstep::deploy
