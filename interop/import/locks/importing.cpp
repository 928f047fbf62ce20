#include "interop/import/locks/importing.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/locks/target_settings.hpp"
#include "lockfiles/spec/build_settings.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace lockstep::interop::locks {
namespace {

using Severity = Diagnostic::Severity;

bool can_be_pinned(const LockEntry& entry) {
    return !entry.version.empty() && !entry.files.empty() &&
           entry.kind != LockEntry::Kind::unusable;
}

auto& pins_for(const LockEntry& entry, auto& settings) {
    return entry.is_conda() ? settings.conda_pins : settings.pypi_pins;
}

void add_hashes(Pin& pin, const LockEntry& entry) {
    for (const PackageFile& file : entry.files) {
        if (file.sha256) {
            pin.hashes.push_back("sha256:" + file.sha256->hex());
        }
        if (file.md5) {
            pin.hashes.push_back("md5:" + *file.md5);
        }
    }
    pin.hashes = sort_unique(std::move(pin.hashes));
}

Pin pin_of(const LockEntry& entry) {
    Pin pin{entry.version, entry.conda.build};
    add_hashes(pin, entry);
    return pin;
}

/// A pin for each name that has one version in the whole lock, with the hashes of all its files.
ImportedSettings pins_without_forks(const ForeignLock& lock) {
    ImportedSettings settings;
    for (const LockEntry& entry : lock.entries) {
        if (can_be_pinned(entry)) {
            Pin& pin = pins_for(entry, settings).emplace(entry.name, pin_of(entry)).first->second;
            pin.version = pin.version == entry.version ? pin.version : "";
            pin.build = pin.build == entry.conda.build ? pin.build : "";
            add_hashes(pin, entry);
        }
    }
    for (auto* pins : {&settings.pypi_pins, &settings.conda_pins}) {
        std::erase_if(*pins, [](const auto& pin) { return pin.second.version.empty(); });
    }
    return settings;
}

template <typename Item>
bool is_same_item(const Item& a, const Item& b) {
    if constexpr (requires { a.str(); }) {
        return a.str() == b.str();
    } else if constexpr (requires { a.second.editable; }) {
        return a.first == b.first &&
               write_build_settings(a.second) == write_build_settings(b.second);
    } else {
        return a == b;
    }
}

bool is_same_item(const std::vector<pypi::Requirement>& a,
                  const std::vector<pypi::Requirement>& b) {
    return std::ranges::equal(a, b, is_same_item<pypi::Requirement>);
}

/// Moves a value that every target has to the shared settings.
template <typename Value>
void share_whole(Import& import, Value ImportedSettings::* member) {
    const Value first = import.targets.begin()->second.*member;
    if (std::ranges::all_of(import.targets, [&](const auto& target) {
            return is_same_item(target.second.*member, first);
        })) {
        import.shared.*member = first;
        for (auto& target : import.targets) {
            target.second.*member = Value();
        }
    }
}

/// A target's item replaces the shared ones of its name, so a name moves whole or not at all.
template <typename Items>
void share_by_name(Import& import, Items ImportedSettings::* member) {
    const auto name_of = [](const auto& item) -> const std::string& {
        if constexpr (requires { item.name; }) {
            return item.name;
        } else {
            return item.first;
        }
    };
    using Named = std::map<std::string, std::vector<const typename Items::value_type*>>;
    std::vector<Named> targets;
    for (const auto& target : import.targets) {
        targets.emplace_back();
        for (const auto& item : target.second.*member) {
            targets.back()[name_of(item)].push_back(&item);
        }
    }
    std::set<std::string> moved;
    Items& shared = import.shared.*member;
    for (const auto& [name, items] : Named(targets[0])) {
        const auto has_them = [&name = name, &items = items](Named& other) {
            return std::equal(items.begin(), items.end(), other[name].begin(), other[name].end(),
                              [](auto* a, auto* b) { return is_same_item(*a, *b); });
        };
        const auto is_taken = [&, &name = name](const auto& one) { return name_of(one) == name; };
        if (std::ranges::all_of(targets, has_them) && std::ranges::none_of(shared, is_taken)) {
            moved.insert(name);
            for (const auto* item : items) {
                shared.insert(shared.end(), *item);
            }
        }
    }
    for (auto& target : import.targets) {
        std::erase_if(target.second.*member,
                      [&](const auto& item) { return moved.contains(name_of(item)); });
    }
}

void share_settings(Import& import) {
    using Settings = ImportedSettings;
    share_whole(import, &Settings::python);
    share_whole(import, &Settings::indexes);
    share_whole(import, &Settings::channels);
    share_whole(import, &Settings::find_links);
    share_whole(import, &Settings::sources);
    share_whole(import, &Settings::package_index);
    share_whole(import, &Settings::prerelease);
    share_whole(import, &Settings::torch_backend);
    share_by_name(import, &Settings::pypi);
    share_by_name(import, &Settings::conda);
    share_by_name(import, &Settings::builds);
    share_by_name(import, &Settings::pypi_pins);
    share_by_name(import, &Settings::conda_pins);
    share_whole(import, &Settings::constraints);
    share_whole(import, &Settings::overrides);
}

class LockImport {
public:
    LockImport(const ForeignLock& lock, const ImportScope& scope)
        : lock_(lock), scope_(scope), unforked_(pins_without_forks(lock)),
          import_{.format = std::string(to_string(lock.format)),
                  .remarks = {lock.remarks.begin(), lock.remarks.end()}} {}

    Import run() {
        std::string refusal;
        for (const TargetSpec& target : scope_.targets) {
            const Selection selection = select(lock_, target, scope_);
            if (selection.refusal.empty()) {
                add_target(target, selection);
            } else {
                refusal = selection.refusal;
                import_.remarks.push_back(ImportDiagnostic::surprise(
                    {fmt::format("the target `{}` gets nothing: {}", target.name, refusal), "",
                     Place{lock_.file}}));
                import_.remarks.back().unserved = target.name;
            }
        }
        if (import_.targets.empty()) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("`{}` fits none of the project's targets", lock_.file),
                        {refusal},
                        fmt::format("add a target that it fits to {}, or import it in a new folder",
                                    scope_.manifest().name));
        }
        drop_repeated_remarks();
        place_pins(refusal.empty());
        if (lock_.is_universal()) {
            remark_on_lost_entries();
        } else {
            remark_on_lost_solves(false);
            remark_on_lost_solves(true);
        }
        return std::move(import_);
    }

private:
    void remark(unsigned line, std::string message, std::string hint = {},
                Severity severity = Severity::warning) {
        import_.remarks.emplace_back(
            Diagnostic{std::move(message), std::move(hint), Place{lock_.file, line}, severity});
    }

    /// Several targets may give rise to the same remark.
    void drop_repeated_remarks() {
        std::set<std::string> said;
        for (ImportDiagnostic& remark : std::exchange(import_.remarks, {})) {
            if (said.insert(remark.message).second) {
                import_.remarks.push_back(std::move(remark));
            }
        }
    }

    void add_target(const TargetSpec& target, const Selection& selection) {
        ImportedSettings& settings = import_.targets[target.name] =
            settings_for(lock_, selection, target, import_);
        for (const Chosen& package : selection.packages) {
            const LockEntry& entry = *package.entry;
            chosen_.insert(&entry);
            if (can_be_pinned(entry)) {
                pins_for(entry, settings)[entry.name] = pin_of(entry);
            }
            if (package.file != nullptr && !package.file->other_hash.empty() &&
                pin_of(entry).hashes.empty()) {
                remark(entry.line, fmt::format("the {} hash of `{}` is not kept: a pin holds only "
                                               "SHA-256 and MD5",
                                               package.file->other_hash, entry.name));
            }
        }
        if (!selection.other_parts.empty()) {
            remark(0, "nothing is asked for from " + parts_in_words(selection.other_parts),
                   "`--extra NAME` and `--group NAME` add one", Severity::note);
        }
        if (lock_.exclude_newer || (selection.solve && selection.solve->exclude_newer)) {
            remark(0, "`exclude-newer` is not carried over; the pins keep what it chose", "",
                   Severity::note);
        }
    }

    /// Pins for another platform's files must not reach a target that the lock does not serve.
    void place_pins(bool serves_all) {
        for (const auto member : {&ImportedSettings::pypi_pins, &ImportedSettings::conda_pins}) {
            for (auto& target : import_.targets) {
                auto& own = target.second.*member;
                for (const auto& [name, pin] : unforked_.*member) {
                    if (own.emplace(name, pin).first->second == pin && serves_all) {
                        own.erase(name);
                    }
                }
            }
            if (serves_all) {
                import_.shared.*member = unforked_.*member;
            }
        }
        if (serves_all) {
            share_settings(import_);
        }
    }

    bool is_kept(const LockEntry& entry) {
        const Pin own = pin_of(entry);
        const auto holds_it = [&](const ImportedSettings& settings) {
            const auto& pins = pins_for(entry, settings);
            const auto found = pins.find(entry.name);
            return found != pins.end() && found->second.version == own.version &&
                   std::ranges::includes(found->second.hashes, own.hashes);
        };
        return entry.kind == LockEntry::Kind::project || chosen_.contains(&entry) ||
               (can_be_pinned(entry) && import_.has_settings(holds_it));
    }

    void remark_on_lost_entries() {
        for (const LockEntry& entry : lock_.entries) {
            if (!is_kept(entry)) {
                remark(entry.line,
                       fmt::format("`{}` is not pinned: it is for another Python, platform, "
                                   "extra or group",
                                   trim(entry.name + " " + entry.version)),
                       "", Severity::note);
            }
        }
    }

    /// A lock of many environments and platforms may lose thousands, so those are counted.
    void remark_on_lost_solves(bool of_other_environments) {
        const std::string environment = environment_of(lock_, scope_);
        std::set<std::size_t> lost;
        std::set<std::string> names;
        std::vector<std::string> places;
        unsigned first_line = 0;
        for (const PlatformSolve& solve : lock_.solves) {
            if (of_other_environments == (solve.environment == environment)) {
                continue;
            }
            const std::string& name = of_other_environments ? solve.environment : solve.name;
            for (const std::size_t place : solve.entries) {
                if (lock_.entries[place].is_recipe || is_kept(lock_.entries[place])) {
                    continue;
                }
                lost.insert(place);
                first_line = first_line == 0 ? solve.line : first_line;
                if (names.insert(name).second) {
                    places.push_back(fmt::format("`{}` (line {})", name, solve.line));
                }
            }
        }
        if (!lost.empty()) {
            remark(first_line,
                   fmt::format("a target holds one pin of each name, so there is none for {} of {}",
                               count_of(lost.size(), "package"), list_in_words(places)),
                   of_other_environments ? "`--environment NAME` imports another environment"
                                         : "add a target for another platform, and import again",
                   Severity::note);
        }
    }

    const ForeignLock& lock_;
    const ImportScope& scope_;
    ImportedSettings unforked_;
    Import import_;
    std::set<const LockEntry*> chosen_;
};

} // namespace

std::vector<TargetFacts> machines_of_lock(std::string_view text, const std::string& file,
                                          const ImportScope& scope) {
    const ForeignLock lock = read_lock(text, file);
    const std::string environment = environment_of(lock, scope);
    const auto own = platforms_of(lock, environment);
    std::vector<TargetFacts> machines;
    for (const Platform platform : own.empty() ? platforms_of(lock, "") : own) {
        for (const PlatformSolve& solve : lock.solves) {
            if (solve.subdir == to_string(platform) &&
                (own.empty() || solve.environment == environment)) {
                machines.push_back({.platform = platform, .cuda = solve.cuda});
            }
        }
    }
    return machines;
}

Import import_lock(std::string_view text, const std::string& file, const ImportScope& scope,
                   const std::optional<std::string>& project) {
    const ForeignLock lock = read_lock(text, file, project);
    return LockImport(lock, scope).run();
}

} // namespace lockstep::interop::locks
