#include "deploy/image/container.hpp"

#include "base/lists.hpp"
#include "deploy/image/tools.hpp"

#include <array>
#include <set>
#include <sys/prctl.h>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

/// Binding one of these would put the host's system in place of the image's.
bool is_system_folder(const std::string& folder) {
    constexpr std::array<std::string_view, 8> folders{"/",    "/usr",   "/etc",     "/opt",
                                                      "/lib", "/lib64", "/usr/lib", "/usr/lib64"};
    return contains(folders, folder) ||
           (folder.ends_with("-linux-gnu") &&
            (folder.starts_with("/lib/") || folder.starts_with("/usr/lib/")));
}

/// Whether this is root without some capability, as inside another container. Apptainer would ask
/// for all of them, and fail.
bool is_restricted_root() {
    int held = 1;
    for (unsigned long capability = 0; held == 1; ++capability) {
        held = ::prctl(PR_CAPBSET_READ, capability);
    }
    return held == 0 && ::geteuid() == 0;
}

} // namespace

std::vector<std::string> container_launcher(const fs::path& image, std::vector<fs::path> shown,
                                            const Variables& variables) {
    std::vector<std::string> words{find_apptainer("running a SIF file", variables), "exec"};
    if (is_restricted_root()) {
        words.emplace_back("--userns");
    }
    if (fs::exists("/dev/nvidiactl")) {
        words.emplace_back("--nv");
    }
    if (fs::exists("/dev/kfd")) {
        words.emplace_back("--rocm");
    }
    shown.push_back(fs::current_path());
    std::set<std::string> bound;
    for (const fs::path& path : shown) {
        bound.insert(fs::absolute(path).lexically_normal());
    }
    for (const std::string& path : bound) {
        // `--bind` cannot quote its separators; Apptainer shows the usual folders by itself.
        if (!is_system_folder(path) && path.find_first_of(",:") == std::string::npos &&
            fs::exists(path)) {
            words.insert(words.end(), {"--bind", path});
        }
    }
    words.push_back(fs::absolute(image));
    return words;
}

} // namespace lockstep::deploy
