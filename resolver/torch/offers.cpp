#include "resolver/torch/offers.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/routes.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

constexpr std::size_t most_versions = 6;
constexpr std::size_t most_obstacles = 3;

/// The minor version of Python in a tag or build string, such as 12 for `cp312` or `py3.12`.
std::optional<unsigned> python_minor(std::string_view text, std::string_view prefix) {
    const std::size_t start = text.find(prefix);
    if (start == std::string_view::npos) {
        return std::nullopt;
    }
    text.remove_prefix(start + prefix.size());
    text.remove_prefix(text.starts_with('.') ? 1 : 0);
    const auto minor = parse_unsigned(text.substr(0, text.find_first_not_of("0123456789")));
    return minor && *minor < 100 ? std::optional(static_cast<unsigned>(*minor)) : std::nullopt;
}

/// What one source has, by what stands between the target and each version.
class TorchOffer {
public:
    explicit TorchOffer(const TargetSpec& spec)
        : python_(spec.python.starts_with("3.") ? python_minor(spec.python, "3") : std::nullopt) {}

    /// `obstacle` ends a sentence about a build that the target's hardware or glibc rules out.
    void add(const pypi::Version& version, std::optional<unsigned> python,
             const std::string& obstacle) {
        Release& release = releases_[version.without_local()];
        const bool this_python = !python || !python_ || python == python_;
        if (!obstacle.empty()) {
            release.obstacle = obstacle;
            release.blocks_this_python = release.blocks_this_python || this_python;
        } else if (this_python) {
            release.fits = true;
        } else {
            release.other_pythons.insert(*python);
        }
    }

    std::string describe(const std::string& source) const {
        // Of the releases that do not fit, only the newest few kinds are of interest.
        std::map<std::pair<bool, std::string>, std::vector<std::string>> groups;
        std::set<std::string> obstacles;
        for (auto entry = releases_.rbegin(); entry != releases_.rend(); ++entry) {
            const bool fits = entry->second.fits;
            const std::string standing = standing_of(entry->second);
            if (!fits && obstacles.size() < most_obstacles) {
                obstacles.insert(standing);
            }
            if (fits || obstacles.contains(standing)) {
                auto& versions = groups[{!fits, standing}];
                versions.insert(versions.begin(), entry->first.str());
            }
        }
        const auto parts = transformed(groups, [](const auto& group) {
            return fmt::format("{} {}", in_words(group.second), group.first.second);
        });
        return fmt::format("`{}` has {}", without_credentials(source),
                           parts.empty() ? "no torch for this platform"
                                         : "torch " + join(parts, "; "));
    }

private:
    struct Release {
        bool fits = false;
        std::set<unsigned> other_pythons;
        std::string obstacle;
        bool blocks_this_python = false;
    };

    static std::string standing_of(const Release& release) {
        if (release.fits || release.other_pythons.empty()) {
            return release.fits ? "for this target" : release.obstacle;
        }
        const unsigned oldest = *release.other_pythons.begin();
        const unsigned newest = *release.other_pythons.rbegin();
        const auto names = transformed(release.other_pythons,
                                       [](unsigned minor) { return fmt::format("3.{}", minor); });
        const bool is_run = names.size() > 2 && newest - oldest + 1 == names.size();
        return fmt::format("for Python {}{}",
                           is_run ? names.front() + " to " + names.back() : list_in_words(names),
                           release.blocks_this_python ? ", and for this Python " + release.obstacle
                                                      : " only");
    }

    static std::string in_words(const std::vector<std::string>& versions) {
        return versions.size() <= most_versions
                   ? list_in_words(versions)
                   : fmt::format("{} to {} ({} releases)", versions.front(), versions.back(),
                                 versions.size());
    }

    std::optional<unsigned> python_;
    std::map<pypi::Version, Release> releases_;
};

TorchOffer index_offer(const std::string& source, const Routes& routes, const TargetSpec& spec,
                       Sources& sources) {
    TargetFacts newest = spec.facts;
    newest.glibc = newest.glibc ? std::optional(Level{2, 60}) : std::nullopt;
    const std::set<std::string> fitting = accepted_platforms(spec.facts);
    const std::set<std::string> with_newer_glibc = accepted_platforms(newest);
    const std::string backend = source.starts_with("pytorch-") ? source.substr(8) : source;
    const bool known = backend != source || source == "pypi" || source == "ibm-power";
    TorchOffer offer(spec);
    for (const pypi::IndexFile& file : sources.index(source).files("torch")) {
        const auto wheel = pypi::WheelName::try_parse(file.filename);
        if (!wheel || wheel->name != "torch" || file.yanked) {
            continue;
        }
        const TorchChoice fit =
            known && has_gpu(spec.facts) && spec.policy.torch_backend != "cpu"
                ? choose_torch(routes.table(), spec.facts, series_of(wheel->version), backend)
                : TorchChoice{.source = source};
        for (const std::string& tag : wheel->tags) {
            const std::string platform = tag.substr(tag.rfind('-') + 1);
            if (with_newer_glibc.contains(platform)) {
                offer.add(wheel->version, python_minor(tag, "cp3"),
                          !fitting.contains(platform) ? "only for a newer glibc"
                          : fit.source.empty()        ? "but not for this GPU"
                          : !fit.warning.empty()      ? "for GPUs that lockstep does not know"
                                                      : "");
            }
        }
    }
    return offer;
}

TorchOffer channel_offer(const std::string& source, const TargetSpec& spec, Sources& sources) {
    const conda::ProjectNames names(spec.sources.conda_names);
    TorchOffer offer(spec);
    for (const std::string& name : names.conda_names_of("torch")) {
        for (const conda::Record& record :
             sources.channel(source).records(to_string(spec.facts.platform), name)) {
            if (names.project_of(record) == "torch") {
                const bool is_cpu = record.build.find("cpu") != std::string::npos;
                const char* obstacle = is_cpu            ? "only as a CPU build"
                                       : spec.facts.cuda ? "only for other GPUs or drivers"
                                                         : "only as a CUDA build";
                offer.add(project_version(record.version), python_minor(record.build, "py3"),
                          conda_objection(record, spec).empty() ? "" : obstacle);
            }
        }
    }
    return offer;
}

std::vector<std::string> indexes_to_show(const TargetSpec& spec, const Routes& routes) {
    std::vector<std::string> indexes;
    if (const std::string* tied = find_in(spec.sources.package_index, "torch")) {
        indexes.push_back(*tied);
    } else if (routes.backend() != "auto" || has_only_pypi(spec)) {
        for (const Route& route : routes.open()) {
            add_once(indexes, route.source);
        }
        std::erase(indexes, torch_from_conda);
    }
    for (const std::string& index : spec.sources.indexes) {
        add_once(indexes, index);
    }
    append_all(indexes, find_links_sources(spec.sources));
    if (spec.facts.platform == Platform::linux_ppc64le) {
        add_once(indexes, "ibm-power");
    }
    return indexes;
}

} // namespace

std::vector<std::string> describe_offers(const TargetSpec& spec, Sources& sources) {
    const Routes routes(spec);
    std::vector<std::string> lines;
    const auto tell = [&](const std::string& source, const auto& read) {
        try {
            lines.push_back(read().describe(source));
        } catch (const Error& failure) {
            lines.push_back(fmt::format("`{}` could not be asked: {}", without_credentials(source),
                                        failure.what()));
        }
    };
    for (const std::string& index : indexes_to_show(spec, routes)) {
        tell(index, [&] { return index_offer(index, routes, spec, sources); });
    }
    if (spec.interpreter == Interpreter::conda) {
        std::vector<std::string> channels = spec.sources.channels;
        for (const conda::MatchSpec& request : spec.requests.conda) {
            if (!request.channel.empty() && family_project(request.name) == "torch") {
                add_once(channels, request.channel);
            }
        }
        for (const std::string& channel : channels) {
            tell(channel, [&] { return channel_offer(channel, spec, sources); });
        }
    }
    return lines;
}

} // namespace lockstep::resolver::torch
