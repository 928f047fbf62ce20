#include "resolver/torch/need.hpp"

#include "base/error.hpp"
#include "resolver/torch/family.hpp"

#include <algorithm>

namespace lockstep::resolver::torch {
namespace {

/// No index can have this name, since a manifest's names are trimmed.
constexpr std::string_view undecided = " torch";

struct Needed : Error {
    Needed() : Error(ErrorCode::internal, "the source of torch is not chosen yet") {}
};

/// A solve keeps an index's failure until it knows that it needs the package, so an index that
/// always fails tells exactly that.
class Tripwire final : public Sources {
public:
    explicit Tripwire(Sources& real) : real_(real) {}

    WheelIndex& index(const std::string& source) override {
        if (source == undecided) {
            throw Needed();
        }
        return real_.index(source);
    }
    CondaChannel& channel(const std::string& source) override { return real_.channel(source); }
    WheelIndex& direct(const std::string& url) override { return real_.direct(url); }
    std::string source_of(const std::string& url) override { return real_.source_of(url); }

private:
    Sources& real_;
};

} // namespace

std::optional<Resolution> resolve_without_torch(const ResolveRequest& request, Sources& sources,
                                                Reporter& reporter) {
    if (std::any_of(
            request.spec.requests.pypi.begin(), request.spec.requests.pypi.end(),
            [](const auto& wanted) { return in_family(wanted.name) && wanted.marker.empty(); })) {
        return std::nullopt;
    }
    ResolveRequest probe = request;
    for (const char* project : family) {
        probe.spec.sources.package_index[project] = undecided;
    }
    Tripwire tripwire(sources);
    try {
        return resolve(probe, tripwire, reporter);
    } catch (const Needed&) {
        return std::nullopt;
    }
}

bool has_own_source(const std::string& project, const TargetSpec& spec, Sources& sources) {
    for (const auto* list :
         {&spec.requests.pypi, &spec.policy.constraints, &spec.policy.overrides}) {
        if (std::any_of(list->begin(), list->end(), [&](const pypi::Requirement& each) {
                return each.name == project && !each.url.empty();
            })) {
            return true;
        }
    }
    return spec.sources.package_index.contains(project) ||
           std::any_of(spec.sources.find_links.begin(), spec.sources.find_links.end(),
                       [&](const auto& location) {
                           return !sources.index(std::string(find_links_prefix) + location)
                                       .files(project)
                                       .empty();
                       });
}

bool conda_brings_torch(const ResolveRequest& request, Sources& sources, Reporter& reporter) {
    const auto& wanted = request.spec.requests.conda;
    if (std::any_of(wanted.begin(), wanted.end(), [](const conda::MatchSpec& each) {
            return family_project(each.name) == "torch" && each.name != "libtorch";
        })) {
        return true;
    }
    if (wanted.empty()) {
        return false;
    }
    ResolveRequest probe = request;
    probe.spec.requests.pypi.clear();
    probe.identify_files = false;
    const Resolution resolution = resolve(probe, sources, reporter);
    const auto* solution = std::get_if<Solution>(&resolution);
    // Without a solution the whole solve fails in the same way, and needs no index to do so.
    return solution == nullptr || find_project(solution->target, "torch") != nullptr;
}

} // namespace lockstep::resolver::torch
