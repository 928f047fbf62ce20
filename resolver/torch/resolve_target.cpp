#include "resolver/torch/resolve_target.hpp"

#include "base/lists.hpp"
#include "resolver/candidates/pins.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/offers.hpp"
#include "resolver/torch/remedies.hpp"
#include "resolver/torch/source_choice.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using namespace resolver::torch;

bool is_torch_name(const std::string& name) {
    return in_family(name) || !family_project(name).empty();
}

/// Whether torch is to be had, and the quarrel is over something that it needs.
bool is_about_a_dependency(const Conflict& conflict) {
    const auto& contested = conflict.contested;
    return !contested.empty() && !contested.contains("python") &&
           std::ranges::none_of(contested, is_torch_name);
}

/// A Python that the channels lack counts too, since the way out depends on torch's builds.
bool concerns_torch(const Conflict& conflict, const TargetSpec& spec) {
    const auto is_bystander = [](const std::string& name) {
        return name != "python" && !is_torch_name(name);
    };
    if (conflict.hint_kind == HintKind::correct_spelling ||
        (conflict.hint_kind == HintKind::loosen_requests &&
         std::ranges::any_of(conflict.contested, is_bystander))) {
        return false;
    }
    const auto is_torch = [](const auto& request) { return is_torch_name(request.name); };
    return std::ranges::any_of(conflict.packages, is_torch_name) ||
           (conflict.packages == std::set<std::string>{"python"} &&
            (std::ranges::any_of(spec.requests.pypi, is_torch) ||
             std::ranges::any_of(spec.requests.conda, is_torch)));
}

/// Whether only companions take part, so that torch's versions are beside the point.
bool is_about_followers(const Conflict& conflict) {
    return std::ranges::all_of(conflict.packages, [](const auto& name) {
        return is_torch_name(name) && name != "torch" && family_project(name) != "torch";
    });
}

Error with_alternatives(const SourceFailure& failure, const ResolveRequest& request,
                        Sources& sources) {
    const std::string proven = find_other_backends(request, failure.source(), sources);
    std::string hint =
        failure.hint().empty()
            ? fmt::format("name a copy of the index with `--mirror {}=URL`", failure.source())
            : failure.hint();
    hint += "\nor, ";
    hint += proven.empty() ? "choose another source with `torch-backend`, such as \"conda\" or "
                             "\"pypi\", though none was seen to work for this target"
                           : proven;
    return failure
        .within(fmt::format("cannot read `{}`, which has the build of torch for target `{}`",
                            failure.source(), request.spec.name))
        .with_hint(hint);
}

} // namespace

Resolution resolve_target(const ResolveRequest& request, Sources& sources, Reporter& reporter) {
    TorchSolve solve;
    try {
        solve = choose_torch_source(request, sources, reporter);
    } catch (const SourceFailure& failure) {
        throw with_alternatives(failure, request, sources);
    }
    Resolution resolution = std::move(solve.resolution);
    if (const auto* solution = std::get_if<Solution>(&resolution)) {
        resolver::check_pinned_hashes(solution->target);
    }
    if (auto* conflict = std::get_if<Conflict>(&resolution);
        conflict != nullptr && request.explain && !request.alignment &&
        solve.remedies != Remedies::are_needless && concerns_torch(*conflict, request.spec)) {
        if (solve.strays.empty() && !is_about_followers(*conflict) &&
            !is_about_a_dependency(*conflict)) {
            append_all(conflict->causes, describe_offers(request.spec, sources));
        }
        if (const std::string remedies =
                find_remedies(request, solve.strays, solve.strays_variant, sources);
            !remedies.empty()) {
            const bool keep = solve.remedies == Remedies::precede_hint;
            conflict->hint = keep ? fmt::format("{}\nor, {}", remedies, conflict->hint) : remedies;
            conflict->hint_kind = HintKind::other;
        }
    }
    return resolution;
}

} // namespace lockstep
