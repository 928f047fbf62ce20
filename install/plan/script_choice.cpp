#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/choices.hpp"
#include "install/plan/parts.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

// Packages of conda-forge that are whole without their link scripts.

/// Their scripts print a licence or advice, or act only on a Mac. That of dbus gives a machine
/// without an ID a made-up one.
constexpr std::string_view printing_scripts =
    "cudatoolkit cudensitymat cudnn cupauliprop cusparselt custabilizer custatevec cutensor "
    "cutensornet dbus gdb git julia nwchem openmpi pyopengl singularity ucc ucx";

/// Theirs fill the caches in which GTK's programs look up plug-ins, icons and settings.
constexpr std::string_view caching_scripts = "gdk-pixbuf glib-networking gtk3 gtk4 librsvg";

/// The script of graphviz lists its plug-ins, which only a cross-compiled build comes without.
bool lacks_graphviz_list(const FilePlan& plan) {
    const auto has = [&plan](std::string_view start) {
        const auto found =
            std::ranges::lower_bound(plan.files, start, std::less<>(), &PlannedFile::path);
        return found != plan.files.end() && found->path.starts_with(start);
    };
    return has("lib/graphviz/") && !has("lib/graphviz/config");
}

bool needs_no_script(const FilePlan& plan, const std::string& name) {
    return name == "graphviz" ? !lacks_graphviz_list(plan)
                              : contains(split_words(printing_scripts), name);
}

Error undecided_scripts(const TreeRequest& request, const std::vector<std::string>& names) {
    const bool is_one = names.size() == 1;
    const std::string skipping =
        choice_hint(request, "skip-link-scripts", &InstallChoices::skip_link_scripts, names);
    const std::string hint =
        request.is_image
            ? "no script can run in an image; one from `lockstep export --format apptainer` can "
              "run those in `allow-link-scripts`\nto do without, " +
                  skipping
            : fmt::format(
                  "to do without, use the line `{}` or the option `{}`\nif you trust {}, {}",
                  choice_line("skip-link-scripts", names, choices_of(request).skip_link_scripts),
                  choice_options("skip-link-scripts", names),
                  is_one ? "the package" : "the packages",
                  choice_hint(request, "allow-link-scripts", &InstallChoices::allow_link_scripts,
                              names));
    return Error(ErrorCode::unsupported,
                 fmt::format("the link script{} of {} {} neither allowed nor skipped",
                             is_one ? "" : "s", list_in_words(each_in_backticks(names)),
                             is_one ? "is" : "are"),
                 {"conda runs such code when it installs a package, which may be incomplete "
                  "without it"},
                 hint);
}

void check_allowed(const TreeRequest& request, const InstallChoices& choices,
                   const std::string& name) {
    if (contains(choices.skip_link_scripts, name)) {
        throw Error(
            ErrorCode::invalid_input,
            fmt::format("`{}` is in both `allow-link-scripts` and `skip-link-scripts`", name), {},
            fmt::format("take it out of one of them in {}, and run `lockstep lock`",
                        request.target.spec.manifest.name));
    }
    if (request.is_image) {
        throw Error(
            ErrorCode::unsupported, fmt::format("cannot run the link script of `{}`", name),
            {"it needs the environment at its final path, and an image is made without that"},
            "move the package from `allow-link-scripts` to `skip-link-scripts`, or build from a "
            "recipe: `lockstep export --format apptainer`");
    }
}

} // namespace

void choose_link_scripts(FilePlan& plan, const TreeRequest& request) {
    const InstallChoices choices = choices_of(request);
    std::vector<std::string> caching;
    std::vector<std::string> undecided;
    for (const StoredPackage& package : plan.packages) {
        const std::string& name = package.locked->name;
        for (const char* moment : {"pre", "post"}) {
            std::string path = fmt::format("bin/.{}-{}-link.sh", name, moment);
            if (!package.locked->is_conda() || plan.find(path) == nullptr) {
                continue;
            }
            if (contains(choices.allow_link_scripts, name)) {
                check_allowed(request, choices, name);
                plan.scripts.push_back({package.locked, std::move(path)});
            } else if (!contains(choices.skip_link_scripts, name) && !needs_no_script(plan, name)) {
                add_once(contains(split_words(caching_scripts), name) ? caching : undecided, name);
            }
        }
    }
    if (!undecided.empty()) {
        throw undecided_scripts(request, undecided);
    }
    if (!caching.empty()) {
        plan.warnings.push_back(
            {.message = fmt::format(
                 "did not fill the caches of {}; if a program lacks an image format, "
                 "icons or GTK's settings, name {} in `allow-link-scripts`",
                 list_in_words(each_in_backticks(caching)), caching.size() == 1 ? "it" : "those"),
             .severity = Diagnostic::Severity::note});
    }
}

} // namespace lockstep
