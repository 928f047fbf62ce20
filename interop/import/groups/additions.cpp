#include "interop/import/groups/additions.hpp"

#include "base/lists.hpp"
#include "interop/import/groups/clashes.hpp"
#include "interop/import/manifest/adapting.hpp"

#include <algorithm>
#include <concepts>

namespace lockstep::interop {
namespace {

template <typename Request>
std::vector<std::string> texts_for_package(const std::vector<Request>& requests,
                                           const std::string& name) {
    std::vector<std::string> texts;
    for (const Request& request : requests) {
        if (request.name == name) {
            texts.push_back(request.str());
        }
    }
    return texts;
}

/// A target's request hides the shared ones of its name, even from outside the group. So a name is
/// shared whole or not at all.
template <typename Request>
void add_group_requests(Import& import, const std::string& group, const SettingsByTarget& added,
                        std::vector<Request> ImportedSettings::* list,
                        std::vector<Request> Requests::* grouped) {
    const auto is_shared = [&](const std::string& name) {
        const auto first = texts_for_package(added.begin()->second.*list, name);
        return std::ranges::all_of(added, [&](const auto& target) {
            const ImportedSettings* own = find_in(import.targets, target.first);
            return texts_for_package(target.second.*list, name) == first &&
                   (own == nullptr || texts_for_package(own->*list, name).empty());
        });
    };
    for (const auto& [target, settings] : added) {
        for (const Request& request : settings.*list) {
            if (!is_shared(request.name)) {
                (import.targets[target].groups[group].*grouped).push_back(request);
            } else if (target == added.begin()->first) {
                (import.shared.groups[group].*grouped).push_back(request);
            }
        }
    }
}

template <typename Value>
void add_table_entries(Import& import, const SettingsByTarget& added,
                       std::map<std::string, Value> ImportedSettings::* table) {
    for (const auto& entry : added.begin()->second.*table) {
        const auto adds_it = [&](const auto& target) {
            const Value* own = find_in(target.second.*table, entry.first);
            if constexpr (std::equality_comparable<Value>) {
                return own != nullptr && *own == entry.second;
            } else {
                return own != nullptr;
            }
        };
        const auto has_it = [&](const auto& own) { return (own.*table).contains(entry.first); };
        if (std::ranges::all_of(added, adds_it) && !import.has_settings(has_it)) {
            (import.shared.*table).insert(entry);
        }
    }
    for (const auto& [target, settings] : added) {
        for (const auto& [name, value] : settings.*table) {
            const Value* common = find_in(import.shared.*table, name);
            if constexpr (std::equality_comparable<Value>) {
                common = common != nullptr && *common == value ? common : nullptr;
            }
            if (common == nullptr) {
                (import.targets[target].*table).insert_or_assign(name, value);
            }
        }
    }
}

} // namespace

SettingsByTarget settings_by_target(const Import& import, const ImportScope& scope) {
    SettingsByTarget settings;
    for (const TargetSpec& target : scope.targets) {
        settings[target.name] = settings_of_target(import, target.name);
    }
    return settings;
}

void subtract_requests(ImportedSettings& part, const ImportedSettings& base) {
    const auto subtract = [](auto& requests, const auto& others) {
        std::erase_if(requests, [&](const auto& request) {
            return contains(texts_for_package(others, request.name), request.str());
        });
    };
    subtract(part.pypi, base.pypi);
    subtract(part.conda, base.conda);
}

void subtract_entries(ImportedSettings& part, const ImportedSettings& present) {
    for (const auto pins : {&ImportedSettings::pypi_pins, &ImportedSettings::conda_pins}) {
        std::erase_if(part.*pins, [&](const auto& entry) {
            const Pin* pin = find_in(present.*pins, entry.first);
            return pin != nullptr && narrows(*pin, entry.second);
        });
    }
    const auto subtract = [](auto& table, const auto& others) {
        std::erase_if(table, [&](const auto& entry) { return others.contains(entry.first); });
    };
    subtract(part.package_index, present.package_index);
    subtract(part.sources, present.sources);
    subtract(part.builds, present.builds);
    for (const auto limits : {&ImportedSettings::constraints, &ImportedSettings::overrides}) {
        std::erase_if(part.*limits, [&](const pypi::Requirement& limit) {
            return !texts_for_package(present.*limits, limit.name).empty();
        });
    }
    if (!present.torch_backend.empty()) {
        part.torch_backend.clear();
    }
}

void add_group(Import& import, const std::string& name, const SettingsByTarget& added) {
    add_group_requests(import, name, added, &ImportedSettings::pypi, &Requests::pypi);
    add_group_requests(import, name, added, &ImportedSettings::conda, &Requests::conda);
    if (!import.has_settings([&](const auto& own) { return own.groups.contains(name); })) {
        import.shared.groups[name];
    }
}

void add_entries(Import& import, const SettingsByTarget& added) {
    add_table_entries(import, added, &ImportedSettings::pypi_pins);
    add_table_entries(import, added, &ImportedSettings::conda_pins);
    add_table_entries(import, added, &ImportedSettings::package_index);
    add_table_entries(import, added, &ImportedSettings::sources);
    add_table_entries(import, added, &ImportedSettings::builds);
    const std::string& backend = added.begin()->second.torch_backend;
    const bool has_one_backend = std::ranges::all_of(
        added, [&](const auto& target) { return target.second.torch_backend == backend; });
    for (const auto& [target, settings] : added) {
        if (!settings.torch_backend.empty()) {
            (has_one_backend ? import.shared : import.targets[target]).torch_backend =
                settings.torch_backend;
        }
        for (const auto limits : {&ImportedSettings::constraints, &ImportedSettings::overrides}) {
            for (const pypi::Requirement& limit : settings.*limits) {
                if (texts_for_package(import.shared.*limits, limit.name).empty()) {
                    (import.shared.*limits).push_back(limit);
                }
            }
        }
    }
}

} // namespace lockstep::interop
