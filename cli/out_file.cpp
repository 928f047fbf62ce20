#include "cli/out_file.hpp"

#include "cli/environments.hpp"

#include <fmt/format.h>

namespace lockstep::cli {

fs::path out_file(const Invocation& invocation) {
    fs::path out = required_path(invocation, "--out");
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(out, unreadable);
    const Project project = Project::find(fs::current_path());
    for (const fs::path& own : {project.manifest_path(), project.lock_path()}) {
        if (real.filename() == own.filename() || fs::equivalent(out, own, unreadable)) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` is the project's own file", out.string()), {},
                        "name another file with `--out`");
        }
    }
    return out;
}

} // namespace lockstep::cli
