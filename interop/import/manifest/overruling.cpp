#include "interop/import/manifest/overruling.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/python_setting.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

constexpr std::size_t most_overruled_names = 8;

/// Lists what one target does not get. What the import itself gave that target does not count.
class Overruling {
public:
    Overruling(const Import& import, const TargetSpec& shared, const TargetSpec& target)
        : imported_(import.shared), shared_(shared), target_(target) {
        if (const auto own = import.targets.find(target.name); own != import.targets.end()) {
            own_ = own->second;
        }
        requests(&ImportedSettings::pypi, shared.requests.pypi, target.requests.pypi);
        requests(&ImportedSettings::conda, shared.requests.conda, target.requests.conda);
        entries(&ImportedSettings::pypi_pins, shared.policy.pypi_pins, target.policy.pypi_pins);
        entries(&ImportedSettings::conda_pins, shared.policy.conda_pins, target.policy.conda_pins);
        entries(&ImportedSettings::variables, shared.environment.variables,
                target.environment.variables);
        choices();
    }

    const std::vector<std::string>& names() const { return names_; }

private:
    void add(bool is_hidden, const std::string& name) {
        if (is_hidden) {
            add_once(names_, "`" + name + "`");
        }
    }

    template <typename Request>
    void requests(std::vector<Request> ImportedSettings::* given,
                  const std::vector<Request>& shared, const std::vector<Request>& kept) {
        for (const Request& request : shared) {
            const auto is_namesake = [&](const Request& one) { return one.name == request.name; };
            const auto is_same = [&](const Request& one) {
                return is_namesake(one) && one.str() == request.str();
            };
            add(request.str() != request.name &&
                    std::ranges::any_of(imported_.*given, is_namesake) &&
                    std::ranges::none_of(own_.*given, is_namesake) &&
                    std::ranges::none_of(kept, is_same),
                request.name);
        }
    }

    template <typename Map>
    void entries(Map ImportedSettings::* given, const Map& shared, const Map& kept) {
        for (const auto& [name, value] : shared) {
            const auto found = kept.find(name);
            add((imported_.*given).contains(name) && !(own_.*given).contains(name) &&
                    (found == kept.end() || found->second != value),
                name);
        }
    }

    void choices() {
        add(own_.python.empty() && target_.python != shared_.python &&
                python_after_import(target_.python, imported_.python) != target_.python,
            "python");
        add(!imported_.torch_backend.empty() && own_.torch_backend.empty() &&
                target_.policy.torch_backend != shared_.policy.torch_backend,
            "torch-backend");
        add(imported_.index_strategy && !own_.index_strategy &&
                target_.sources.index_strategy != shared_.sources.index_strategy,
            "index-strategy");
        add(imported_.prerelease && !own_.prerelease &&
                target_.policy.prerelease != shared_.policy.prerelease,
            "prerelease");
        add(imported_.exclude_newer && !own_.exclude_newer &&
                target_.policy.exclude_newer != shared_.policy.exclude_newer,
            "exclude-newer");
    }

    const ImportedSettings& imported_;
    ImportedSettings own_;
    const TargetSpec& shared_;
    const TargetSpec& target_;
    std::vector<std::string> names_;
};

} // namespace

std::vector<Diagnostic> overruled_parts(const Import& import, const Manifest& merged,
                                        const std::string& file) {
    std::vector<Diagnostic> remarks;
    for (const TargetSpec& target : merged.targets) {
        std::vector<std::string> names = Overruling(import, merged.shared, target).names();
        if (const std::size_t all = names.size(); all > most_overruled_names) {
            names.resize(most_overruled_names);
            names.back() = fmt::format("{} more", all - most_overruled_names + 1);
        }
        if (!names.empty()) {
            remarks.push_back(
                {.message = fmt::format("target `{}` keeps its own choice of {}, not the import's",
                                        target.name, list_in_words(names)),
                 .hint = fmt::format("to replace it, import again with `--target {}`", target.name),
                 .place = Place{file}});
        }
    }
    return remarks;
}

} // namespace lockstep::interop
