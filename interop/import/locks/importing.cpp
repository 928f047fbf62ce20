#include "interop/import/locks/importing.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/groups/grouping.hpp"
#include "interop/import/locks/lock_parts.hpp"
#include "interop/import/locks/pinning.hpp"
#include "interop/import/locks/target_settings.hpp"
#include "lockfiles/spec/build_settings.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace lockstep::interop::locks {
namespace {

using Severity = Diagnostic::Severity;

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

/// Reads a lock for one choice of its parts.
class LockImport {
public:
    /// `chosen` gets the entries that some target installs.
    LockImport(const ForeignLock& lock, const ImportScope& scope, const ImportedSettings& unforked,
               std::set<const LockEntry*>& chosen)
        : lock_(lock), scope_(scope), unforked_(unforked), chosen_(chosen),
          import_{.format = std::string(to_string(lock.format)),
                  .remarks = {lock.remarks.begin(), lock.remarks.end()},
                  .parts = extras_and_groups(lock, scope)} {}

    Import run() {
        std::string refusal;
        for (const TargetSpec& target : scope_.targets) {
            const Selection selection = select(lock_, target, scope_with_rivals_of(target));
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
        place_pins(refusal.empty());
        return std::move(import_);
    }

private:
    void remark(unsigned line, std::string message, std::string hint = {},
                Severity severity = Severity::warning) {
        import_.remarks.emplace_back(
            Diagnostic{std::move(message), std::move(hint), Place{lock_.file, line}, severity});
    }

    /// A pyproject.toml that is the manifest has said which of uv's conflicting parts each target
    /// keeps, and the pins must be those of that part.
    ImportScope scope_with_rivals_of(const TargetSpec& target) {
        ImportScope scope = scope_;
        for (OptionalPart& part : import_.parts) {
            const Requests* kept = find_in(target.groups, part.name);
            if (target.manifest.is_pyproject() && !part.obstacle.empty() && kept != nullptr &&
                !kept->pypi.empty()) {
                add_once(part.kind == OptionalPart::Kind::extra ? scope.extras : scope.groups,
                         part.name);
                part.use = std::max(part.use, OptionalPart::Use::included);
            }
        }
        return scope;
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

    const ForeignLock& lock_;
    const ImportScope& scope_;
    const ImportedSettings& unforked_;
    std::set<const LockEntry*>& chosen_;
    Import import_;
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
    const ImportedSettings unforked = pins_without_forks(lock);
    const std::vector<OptionalPart> environments = other_environments(lock, scope);
    ImportScope whole = scope;
    for (const OptionalPart& part : environments) {
        if (part.use == OptionalPart::Use::chosen) {
            add_once(whole.groups, part.name);
        }
    }
    std::set<const LockEntry*> chosen;
    std::set<const LockEntry*> tried;
    Import import = import_with_groups(file, whole, [&](const ImportScope& parts) {
        const bool is_whole = &parts == &whole;
        Import read = LockImport(lock, parts, unforked, is_whole ? chosen : tried).run();
        if (is_whole) {
            append_all(read.parts, environments);
        }
        return read;
    });
    remark_on_unpinned(lock, scope, chosen, import);
    return import;
}

} // namespace lockstep::interop::locks
