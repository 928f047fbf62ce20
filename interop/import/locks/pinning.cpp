#include "interop/import/locks/pinning.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/locks/selection.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop::locks {
namespace {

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

class UnpinnedEntries {
public:
    UnpinnedEntries(const ForeignLock& lock, const std::set<const LockEntry*>& chosen,
                    Import& import)
        : lock_(lock), chosen_(chosen), import_(import) {
        import.for_each_settings([this](const ImportedSettings& settings) {
            const Requests requests = settings.all_requests();
            for (const pypi::Requirement& request : requests.pypi) {
                if (!request.url.empty()) {
                    addressed_.insert(request.name);
                }
            }
        });
    }

    void remark_on_lost_entries() {
        for (const LockEntry& entry : lock_.entries) {
            if (!is_kept(entry)) {
                remark(entry.line,
                       fmt::format("`{}` is not pinned: it is for another Python, platform, "
                                   "extra or group",
                                   trim(entry.name + " " + entry.version)));
            }
        }
    }

    /// A lock of many environments and platforms may lose thousands, so those are counted.
    void remark_on_lost_solves(const ImportScope& scope, bool of_other_environments) {
        const std::string environment = environment_of(lock_, scope);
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
                                         : "add a target for another platform, and import again");
        }
    }

private:
    void remark(unsigned line, std::string message, std::string hint = {}) {
        import_.remarks.emplace_back(Diagnostic{std::move(message), std::move(hint),
                                                Place{lock_.file, line},
                                                Diagnostic::Severity::note});
    }

    bool is_kept(const LockEntry& entry) const {
        const Pin own = pin_of(entry);
        const auto holds_it = [&](const ImportedSettings& settings) {
            const auto& pins = pins_for(entry, settings);
            const auto found = pins.find(entry.name);
            return found != pins.end() && found->second.version == own.version &&
                   std::ranges::includes(found->second.hashes, own.hashes);
        };
        return entry.kind == LockEntry::Kind::project || chosen_.contains(&entry) ||
               (can_be_pinned(entry) ? import_.has_settings(holds_it)
                                     : addressed_.contains(entry.name));
    }

    const ForeignLock& lock_;
    const std::set<const LockEntry*>& chosen_;
    Import& import_;
    std::set<std::string> addressed_; ///< the packages that are asked for by URL or path
};

} // namespace

bool can_be_pinned(const LockEntry& entry) {
    return !entry.version.empty() && !entry.files.empty() &&
           entry.kind != LockEntry::Kind::unusable;
}

Pin pin_of(const LockEntry& entry) {
    Pin pin{entry.version, entry.conda.build};
    add_hashes(pin, entry);
    return pin;
}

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

void remark_on_unpinned(const ForeignLock& lock, const ImportScope& scope,
                        const std::set<const LockEntry*>& chosen, Import& import) {
    UnpinnedEntries unpinned(lock, chosen, import);
    if (lock.is_universal()) {
        unpinned.remark_on_lost_entries();
    } else {
        unpinned.remark_on_lost_solves(scope, false);
        unpinned.remark_on_lost_solves(scope, true);
    }
}

} // namespace lockstep::interop::locks
