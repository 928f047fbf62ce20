#include "resolver/torch/remedies.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/inheritance.hpp"
#include "lockfiles/manifest/request_names.hpp"
#include "lockfiles/spec/groups.hpp"
#include "platforms/torch_choice.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/routes.hpp"
#include "resolver/torch/source_choice.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <functional>
#include <map>

namespace lockstep::resolver::torch {
namespace {

using Specs = std::vector<TargetSpec>;
using Texts = std::vector<std::string>;

struct WrittenRequest {
    RequestName name;
    std::string text;
};

std::vector<WrittenRequest> requests_of(const Requests& lists) {
    std::vector<WrittenRequest> requests;
    for (const pypi::Requirement& request : lists.pypi) {
        requests.push_back({{Ecosystem::pypi, request.name}, request.str()});
    }
    for (const conda::MatchSpec& request : lists.conda) {
        requests.push_back({{Ecosystem::conda, request.name}, request.str()});
    }
    return requests;
}

/// What a target's own table must hold to come out as a spec.
struct OwnLists {
    std::map<std::string, Texts> pypi; ///< by group, with "" for what is in none
    std::map<std::string, Texts> conda;
    Texts without;
};

std::map<std::string, Requests> requests_by_group(const TargetSpec& spec) {
    std::map<std::string, Requests> tables = spec.groups;
    tables[""] = ungrouped_requests(spec);
    return tables;
}

OwnLists own_lists(const TargetSpec& spec, const TargetSpec& top) {
    const conda::ProjectNames names(spec.sources.conda_names);
    const std::vector<WrittenRequest> shared = requests_of(top.requests);
    const std::vector<WrittenRequest> wanted = requests_of(spec.requests);
    const auto holds = [](const std::vector<WrittenRequest>& list, const WrittenRequest& request) {
        return std::ranges::any_of(list, [&](const WrittenRequest& each) {
            return each.name.list == request.name.list && each.text == request.text;
        });
    };
    // One entry of the target's own replaces every shared one for its project.
    const auto is_replaced = [&](const WrittenRequest& request) {
        return std::ranges::any_of(wanted, [&](const WrittenRequest& each) {
            return !holds(shared, each) && same_project(each.name, request.name, names);
        });
    };
    // `without` drops a project from both lists, so the entry that stays has to be written again.
    const auto loses_twin = [&](const WrittenRequest& request) {
        return std::ranges::any_of(shared, [&](const WrittenRequest& each) {
            return !holds(wanted, each) && same_project(each.name, request.name, names);
        });
    };
    OwnLists own;
    auto shared_tables = requests_by_group(top);
    for (const auto& [group, table] : requests_by_group(spec)) {
        const std::vector<WrittenRequest> inherited = requests_of(shared_tables[group]);
        Texts pypi;
        Texts conda;
        for (const WrittenRequest& request : requests_of(table)) {
            if (!holds(inherited, request) || is_replaced(request) || loses_twin(request)) {
                (request.name.list == Ecosystem::pypi ? pypi : conda).push_back(request.text);
            }
        }
        own.pypi[group] = sort_unique(pypi);
        own.conda[group] = sort_unique(conda);
    }
    for (const WrittenRequest& request : shared) {
        if (!holds(wanted, request) && !is_replaced(request)) {
            own.without.push_back(request.name.name);
        }
    }
    own.without = sort_unique(own.without);
    return own;
}

/// The lines that turn `before` into `after`, under the headings of the target and of its groups.
/// Each is whole, to stand in place of any line with its key. `shared` holds the top-level
/// settings, and may be null.
std::string manifest_lines(const TargetSpec& before, const TargetSpec& after,
                           const TargetSpec* shared) {
    std::string lines;
    const auto line = [&](std::string_view key, const auto& old_value, const auto& value) {
        if (value != old_value) {
            lines += fmt::format("\n{} = {}", key, toml_inline(TomlValue::of(value)));
        }
    };
    line("glibc", before.facts.glibc.value_or(Level{}).str(),
         after.facts.glibc.value_or(Level{}).str());
    line("python", before.python, after.python);
    line("torch-backend", before.policy.torch_backend, after.policy.torch_backend);
    line("indexes", before.sources.indexes, after.sources.indexes);
    line("channels", before.sources.channels, after.sources.channels);
    if (before.sources.package_index != after.sources.package_index) {
        TomlValue ties;
        for (const auto& [project, index] : after.sources.package_index) {
            ties.add(project, TomlValue::of(index));
        }
        lines += "\npackage-index = " + toml_inline(ties);
    }
    const TargetSpec top = shared != nullptr ? *shared : TargetSpec();
    const OwnLists old_lists = own_lists(before, top);
    const OwnLists lists = own_lists(after, top);
    Texts tables;
    for (const auto& [group, pypi] : lists.pypi) { // The target's own table sorts first.
        line("pypi", old_lists.pypi.at(group), pypi);
        line("conda", old_lists.conda.at(group), lists.conda.at(group));
        std::string table = "targets." + toml_key(after.name);
        if (group.empty()) {
            line("without", old_lists.without, lists.without);
        } else {
            table += ".groups." + toml_key(group);
        }
        if (!lines.empty()) {
            tables.push_back(after.manifest.heading(table) + lines);
        }
        lines.clear();
    }
    return join(tables, "\n");
}

/// Changes the requests that are in no group and those of each group, so that each stays in its
/// own.
TargetSpec with_changed_requests(TargetSpec spec, const std::function<void(Requests&)>& change) {
    spec.requests = ungrouped_requests(spec);
    for (Requests* table : request_tables(spec)) {
        change(*table);
    }
    fold_groups(spec);
    return spec;
}

bool is_power(const TargetSpec& spec) {
    return spec.facts.platform == Platform::linux_ppc64le;
}

TargetSpec with_backend(TargetSpec spec, std::string backend) {
    spec.policy.torch_backend = std::move(backend);
    return spec;
}

/// Without the indexes that the manifest gives to members of the family.
TargetSpec untied(TargetSpec spec) {
    std::erase_if(spec.sources.package_index, [](const auto& tie) { return in_family(tie.first); });
    return spec;
}

/// With the family's conda requests as wheel requirements, which any backend can meet.
TargetSpec as_wheels(TargetSpec spec) {
    return with_changed_requests(std::move(spec), [](Requests& requests) {
        for (const conda::MatchSpec& request : requests.conda) {
            if (is_family_request(request)) {
                std::string range = request.version.is_any() ? "" : request.version.str();
                range.insert(0, !range.empty() && is_digit(range[0]) ? "==" : "");
                const std::string project = family_project(request.name);
                try {
                    requests.pypi.push_back(pypi::Requirement::parse(project + range));
                } catch (const Error&) {
                    requests.pypi.push_back({.name = project});
                }
            }
        }
        std::erase_if(requests.conda, is_family_request);
    });
}

TargetSpec with_any_version(TargetSpec spec) {
    return with_changed_requests(std::move(spec), [](Requests& requests) {
        for (pypi::Requirement& request : requests.pypi) {
            if (in_family(request.name)) {
                request.specifiers = {};
            }
        }
        for (conda::MatchSpec& request : requests.conda) {
            if (is_family_request(request)) {
                request.version = {};
            }
        }
    });
}

/// Gives the family's open requests the versions that a trial found.
TargetSpec with_versions_of(TargetSpec spec, const LockedTarget& found) {
    return with_changed_requests(std::move(spec), [&](Requests& requests) {
        for (pypi::Requirement& request : requests.pypi) {
            const LockedPackage* package = installer_of(found.packages, request.name);
            if (package != nullptr && in_family(request.name) && request.url.empty()) {
                request.specifiers = pypi::SpecifierSet::parse("==" + release_of(*package).str());
            }
        }
        for (conda::MatchSpec& request : requests.conda) {
            for (const LockedPackage& package : found.packages) {
                if (is_family_request(request) && package.is_conda() &&
                    package.name == request.name) {
                    request.version = conda::VersionSpec::parse("==" + package.version.str());
                }
            }
        }
    });
}

TargetSpec with_rocketce(TargetSpec spec) {
    if (!contains(spec.sources.channels, "rocketce")) {
        spec.sources.channels.insert(spec.sources.channels.begin(), "rocketce");
    }
    return spec;
}

/// The target with each other source of torch that may suit it, the likeliest first.
Specs other_backends(const TargetSpec& original) {
    const TargetSpec spec = as_wheels(untied(original));
    TargetSpec on_pypi = spec;
    if (on_pypi.sources.indexes.empty()) {
        on_pypi.sources.indexes = {"pypi"};
    }
    Specs specs{with_backend(on_pypi, "auto")};
    if (!has_only_pypi(on_pypi)) {
        // `auto` leaves such indexes alone, so the build has to be named.
        std::set<std::string> named{"", "conda"};
        const TargetSpec automatic = specs.front();
        const Routes routes(automatic);
        for (const Route& route : routes.open()) {
            const std::string& backend = routes.choice(route.newest).backend;
            if (named.size() < 5 && named.insert(backend).second) {
                specs.push_back(with_backend(spec, backend));
            }
        }
    }
    if (spec.interpreter == Interpreter::conda) {
        specs.push_back(with_backend(spec, "conda"));
    }
    if (!is_power(spec)) {
        specs.push_back(with_backend(spec, "pypi"));
    }
    return specs;
}

/// The target with the glibc that the wheels need, since a manifest may promise less than is there.
Specs with_newer_glibc(const TargetSpec& original) {
    TargetSpec spec = with_backend(as_wheels(original), "auto");
    const TorchTable table(spec.policy.torch_builds);
    const TorchBuild* wheels = table.nearest(is_power(spec) ? "ibm-power" : "cpu",
                                             table.releases().back(), spec.facts.platform);
    if (wheels == nullptr || wheels->glibc <= spec.facts.glibc) {
        return {};
    }
    spec.facts.glibc = wheels->glibc;
    if (spec.sources.indexes.empty()) {
        spec.sources.indexes = {"pypi"};
    } else if (is_power(spec) && !has_only_pypi(spec)) {
        spec.policy.torch_backend = "ibm-power";
    }
    return {spec};
}

class RemedyTrials {
public:
    RemedyTrials(const ResolveRequest& request, Sources& sources)
        : request_(request), sources_(sources) {
        failed_.insert(lines_of(request.spec));
    }

    /// Notes the first of the specs that works: as it is if any does, else with another Python.
    bool offer_first(const Specs& specs, bool fix_versions) {
        for (const bool free_python : {false, true}) {
            for (TargetSpec spec : specs) {
                if (free_python &&
                    (spec.python.empty() || spec.interpreter == Interpreter::system)) {
                    continue;
                }
                spec.python = free_python ? "" : spec.python;
                if (offer(std::move(spec), free_python, fix_versions)) {
                    return true;
                }
            }
        }
        return false;
    }

    bool offer(TargetSpec spec, bool free_python, bool fix_versions) {
        std::optional<LockedTarget> found = solve(spec);
        if (found && (free_python || fix_versions)) {
            spec.python = free_python ? series_of(found->python.value_or(pypi::Version())).str()
                                      : spec.python;
            spec = fix_versions ? with_versions_of(std::move(spec), *found) : std::move(spec);
            found = solve(spec);
        }
        if (!found || installer_of(found->packages, "torch")->source == avoided_) {
            return false;
        }
        // One way to each result is enough.
        if (const std::string result = purpose(*found); results_.insert(result).second) {
            remedies_.push_back(fmt::format("{}, set these lines in {}:\n{}", result,
                                            spec.manifest.name, lines_of(spec)));
        }
        return true;
    }

    /// Offers the target as it is, but for its own requests for these projects.
    void offer_without(const Texts& projects) {
        TargetSpec spec = with_changed_requests(request_.spec, [&](Requests& requests) {
            std::erase_if(requests.pypi, [&](auto& each) { return contains(projects, each.name); });
        });
        left_out_ = projects;
        offer(std::move(spec), false, false);
        left_out_.clear();
    }

    void avoid(std::string source) { avoided_ = std::move(source); }
    std::string text() const { return join(remedies_, "\nor, "); }

private:
    std::string lines_of(const TargetSpec& spec) const {
        return manifest_lines(request_.spec, spec, request_.shared);
    }

    /// Nothing unless the spec gives a torch that is known to suit the target.
    std::optional<LockedTarget> solve(const TargetSpec& spec) {
        if (failed_.contains(lines_of(spec))) {
            return std::nullopt;
        }
        ResolveRequest trial = request_;
        trial.spec = spec;
        trial.identify_files = false;
        trial.explain = false;
        try {
            Reporter silent;
            TorchSolve solved = choose_torch_source(trial, sources_, silent);
            auto* solution = std::get_if<Solution>(&solved.resolution);
            if (solution != nullptr &&
                (!solved.is_doubtful || spec.policy.torch_backend == "cpu") &&
                installer_of(solution->target.packages, "torch") != nullptr) {
                return std::move(solution->target);
            }
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): advice does without it
        }
        failed_.insert(lines_of(spec));
        return std::nullopt;
    }

    std::string purpose(const LockedTarget& found) const {
        const LockedPackage& torch = *installer_of(found.packages, "torch");
        const TargetSpec& spec = found.spec;
        std::string text =
            fmt::format("for torch {} from `{}`", release_of(torch).str(), torch.source);
        if (spec.policy.torch_backend == "cpu" && has_gpu(spec.facts)) {
            text += " without the GPU";
        } else if (torch.source == "pypi" && !has_gpu(spec.facts) &&
                   spec.facts.platform == Platform::linux_64) {
            text += " with gigabytes of CUDA that this target cannot use";
        }
        if (!left_out_.empty()) {
            text += " without " + list_in_words(left_out_);
        }
        if (spec.facts.glibc != request_.spec.facts.glibc) {
            text += fmt::format(", if `ldd --version` shows {} or later on the target's machines",
                                spec.facts.glibc.value_or(Level{}).str());
        }
        return text;
    }

    const ResolveRequest& request_;
    Sources& sources_;
    std::string avoided_;
    Texts left_out_;
    std::set<std::string> failed_; ///< the lines of each change that does not work
    std::set<std::string> results_;
    std::vector<std::string> remedies_;
};

} // namespace

std::string find_remedies(const ResolveRequest& request, const std::vector<std::string>& strays,
                          const std::string& their_variant, Sources& sources) {
    const TargetSpec& spec = request.spec;
    RemedyTrials trials(request, sources);
    Specs keeping = other_backends(spec);
    keeping.insert(keeping.begin(), spec);
    if (!their_variant.empty() && (their_variant == "cpu") != has_gpu(spec.facts)) {
        keeping.push_back(with_backend(as_wheels(spec), their_variant));
    }
    const bool kept = trials.offer_first(keeping, false);
    if (!kept) {
        trials.offer_first(with_newer_glibc(spec), false);
    }

    const TargetSpec open = with_any_version(spec);
    if (!manifest_lines(spec, open, nullptr).empty()) {
        Specs changing{open, as_wheels(open)};
        if (!kept) {
            changing.push_back(with_backend(as_wheels(open), "auto"));
        }
        if (is_power(spec) && spec.interpreter == Interpreter::conda) {
            changing.push_back(with_rocketce(as_wheels(open)));
            changing.push_back(with_backend(changing.back(), "conda"));
        }
        trials.offer_first(changing, true);
    }
    trials.offer_without(strays);
    if (has_gpu(spec.facts)) {
        trials.offer(with_backend(spec, "cpu"), false, false);
    }
    return trials.text();
}

std::string find_other_backends(const ResolveRequest& request, const std::string& source,
                                Sources& sources) {
    RemedyTrials trials(request, sources);
    trials.avoid(source);
    for (TargetSpec& spec : other_backends(request.spec)) {
        trials.offer(std::move(spec), false, false);
    }
    return trials.text();
}

} // namespace lockstep::resolver::torch
