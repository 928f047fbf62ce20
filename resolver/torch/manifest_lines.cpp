#include "resolver/torch/manifest_lines.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "lockfiles/manifest/request_names.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

using Texts = std::vector<std::string>;

struct WrittenRequest {
    RequestName name;
    std::string text;
};

std::vector<WrittenRequest> requests_of(const TargetSpec& spec) {
    std::vector<WrittenRequest> requests;
    for (const pypi::Requirement& request : spec.requests.pypi) {
        requests.push_back({{Ecosystem::pypi, request.name}, request.str()});
    }
    for (const conda::MatchSpec& request : spec.requests.conda) {
        requests.push_back({{Ecosystem::conda, request.name}, request.str()});
    }
    return requests;
}

/// What a target's own table must hold to come out as a spec.
struct OwnLists {
    Texts pypi;
    Texts conda;
    Texts without;
};

OwnLists own_lists(const TargetSpec& spec, const std::vector<WrittenRequest>& shared) {
    const conda::ProjectNames names(spec.sources.conda_names);
    const std::vector<WrittenRequest> wanted = requests_of(spec);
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
    OwnLists own;
    for (const WrittenRequest& request : wanted) {
        if (is_replaced(request)) {
            (request.name.list == Ecosystem::pypi ? own.pypi : own.conda).push_back(request.text);
        }
    }
    for (const WrittenRequest& request : shared) {
        if (!holds(wanted, request) && !is_replaced(request)) {
            own.without.push_back(request.name.name);
        }
    }
    return {sort_unique(own.pypi), sort_unique(own.conda), sort_unique(own.without)};
}

} // namespace

std::string manifest_lines(const TargetSpec& before, const TargetSpec& after,
                           const TargetSpec* shared) {
    std::string lines = after.manifest.heading("targets." + toml_key(after.name));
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
    const auto inherited = shared != nullptr ? requests_of(*shared) : std::vector<WrittenRequest>();
    const OwnLists old_lists = own_lists(before, inherited);
    const OwnLists lists = own_lists(after, inherited);
    line("pypi", old_lists.pypi, lists.pypi);
    line("conda", old_lists.conda, lists.conda);
    line("without", old_lists.without, lists.without);
    return lines;
}

} // namespace lockstep::resolver::torch
