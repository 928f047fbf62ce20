#include "install/environment/local_programs.hpp"

#include "base/io/listing.hpp"
#include "base/os/limits.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>

namespace lockstep {
namespace {

bool process_uses(const fs::path& process, const std::string& folder, const std::string& note) {
    std::error_code closed;
    const auto leads_inside = [&](const fs::path& link) {
        const std::string target = fs::read_symlink(link, closed).string();
        return is_at_or_below(target, folder) || target == note;
    };
    if (leads_inside(process / "exe")) {
        return true;
    }
    if (closed) {
        return false;
    }
    const std::string command = kernel_text(process / "cmdline");
    std::string_view words = command;
    const std::string variables = '\0' + kernel_text(process / "environ");
    const std::string_view program = take_field(words, '\0');
    const std::string_view script = take_field(words, '\0');
    return is_at_or_below(program, folder) || is_at_or_below(script, folder) ||
           variables.find('\0' + ("LOCKSTEP_ENVIRONMENT=" + folder) + '\0') != std::string::npos ||
           leads_inside(process / "cwd") ||
           std::ranges::any_of(names_in(process / "fd"), [&](const std::string& number) {
               return leads_inside(process / "fd" / number);
           });
}

} // namespace

bool has_local_programs(const fs::path& folder, const fs::path& note) {
    std::error_code no_proc;
    const std::string own = fs::read_symlink("/proc/self", no_proc).string();
    return std::ranges::any_of(names_in("/proc"), [&](const std::string& name) {
        return parse_unsigned(name) && name != own &&
               process_uses(fs::path("/proc") / name, folder.string(), note.string());
    });
}

} // namespace lockstep
