#include "interop/import/manifest/overruling.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/python_ranges.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

constexpr std::size_t most_overruled_names = 8;

/// What of the import's shared settings `target` hides, but for what the import gave it itself.
std::vector<std::string> overruled_names(const Import& import, const TargetSpec& shared,
                                         const TargetSpec& target) {
    const ImportedSettings& given = import.shared;
    const ImportedSettings own =
        import.targets.contains(target.name) ? import.targets.at(target.name) : ImportedSettings();
    std::vector<std::string> names;
    const auto add = [&](const std::string& name, bool is_hidden) {
        if (is_hidden) {
            add_once(names, name);
        }
    };
    const auto requests = [&](auto list, const auto& for_all, const auto& kept) {
        for (const auto& request : for_all) {
            const auto is_namesake = [&](const auto& one) { return one.name == request.name; };
            const auto is_same = [&](const auto& one) {
                return is_namesake(one) && one.str() == request.str();
            };
            add(request.name, request.str() != request.name &&
                                  std::ranges::any_of(given.*list, is_namesake) &&
                                  std::ranges::none_of(own.*list, is_namesake) &&
                                  std::ranges::none_of(kept, is_same));
        }
    };
    const auto entries = [&](auto table, const auto& for_all, const auto& kept) {
        for (const auto& [name, value] : for_all) {
            add(name, (given.*table).contains(name) && !(own.*table).contains(name) &&
                          (!kept.contains(name) || kept.at(name) != value));
        }
    };
    requests(&ImportedSettings::pypi, shared.requests.pypi, target.requests.pypi);
    requests(&ImportedSettings::conda, shared.requests.conda, target.requests.conda);
    entries(&ImportedSettings::pypi_pins, shared.policy.pypi_pins, target.policy.pypi_pins);
    entries(&ImportedSettings::conda_pins, shared.policy.conda_pins, target.policy.conda_pins);
    entries(&ImportedSettings::variables, shared.environment.variables,
            target.environment.variables);
    add("python", own.python.empty() && target.python != shared.python &&
                      python_after_import(target.python, given.python) != target.python);
    add("torch-backend", !given.torch_backend.empty() && own.torch_backend.empty() &&
                             target.policy.torch_backend != shared.policy.torch_backend);
    add("index-strategy", given.index_strategy && !own.index_strategy &&
                              target.sources.index_strategy != shared.sources.index_strategy);
    add("prerelease", given.prerelease && !own.prerelease &&
                          target.policy.prerelease != shared.policy.prerelease);
    add("exclude-newer",
        given.exclude_newer && !own.exclude_newer &&
            (target.policy.exclude_newer != shared.policy.exclude_newer ||
             target.policy.exclude_newer_span != shared.policy.exclude_newer_span));
    return names;
}

} // namespace

std::vector<Diagnostic> overruled_parts(const Import& import, const Manifest& merged,
                                        const std::string& file) {
    std::vector<Diagnostic> remarks;
    for (const TargetSpec& target : merged.targets) {
        const auto names = each_in_backticks(overruled_names(import, merged.shared, target));
        const std::size_t shown =
            most_overruled_names - (names.size() > most_overruled_names ? 1 : 0);
        if (!names.empty()) {
            remarks.push_back(
                {.message = fmt::format("target `{}` keeps its own choice of {}, not the import's",
                                        target.name, list_first_in_words(names, shown)),
                 .hint = fmt::format("to replace it, import again with `--target {}`", target.name),
                 .place = Place{file}});
        }
    }
    return remarks;
}

} // namespace lockstep::interop
