#include "install/store/maintenance.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "install/store/store.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace lockstep {
namespace {

constexpr std::size_t hex_size = 64;

/// The archive that an entry was made from. Nothing for a name that lockstep did not give.
std::optional<Sha256> archive_of(const std::string& name) {
    const std::string hex = name.substr(0, hex_size);
    return hex.size() == hex_size && is_lower_hex(hex) ? std::optional(Sha256::parse(hex))
                                                       : std::nullopt;
}

CacheUsage measure_entries(const Store& store, const std::vector<std::string>& names) {
    std::vector<CacheUsage> parts(names.size());
    parallel_for(names.size(), [&](std::size_t i) { parts[i] = usage_of(store.entry(names[i])); });
    CacheUsage usage;
    for (std::size_t i = 0; i < names.size(); ++i) {
        usage.packages += names[i].size() == hex_size ? 1 : 0;
        usage += parts[i];
    }
    return usage;
}

/// What builds have left besides the last wheel for each of their settings, such as the earlier
/// wheels of a local folder. Such entries are named `ANCHOR-SETTINGS-STATE-...`.
std::set<std::string> superseded_builds(const Store& store, const std::vector<std::string>& names) {
    using Parts = std::vector<std::string_view>;
    const auto is_build = [](const Parts& parts) { return parts.size() >= 4 && parts[1] != "pyc"; };
    std::map<std::string_view, std::pair<fs::file_time_type, std::string_view>> latest;
    for (const std::string& name : names) {
        if (const Parts parts = split(name, '-'); is_build(parts) && parts.back() == "wheel") {
            std::error_code gone;
            const std::pair made(fs::last_write_time(store.entry(name), gone), parts[2]);
            auto& known = latest.emplace(parts[1], made).first->second;
            known = std::max(known, made);
        }
    }
    std::set<std::string> superseded;
    for (const std::string& name : names) {
        if (const Parts parts = split(name, '-');
            is_build(parts) && latest[parts[1]].second != parts[2]) {
            superseded.insert(name);
        }
    }
    return superseded;
}

/// The first file whose bytes are not the listed ones, in words; empty if there is none.
std::string find_changed_file(const fs::path& folder, const PackageContents& contents,
                              Reporter& reporter) {
    std::vector<std::string> problems(contents.files.size());
    parallel_for_in_runs(contents.files.size(), 16, [&](std::size_t i) {
        const StoredFile& file = contents.files[i];
        try {
            if (file.kind == StoredFile::Kind::file &&
                (!fs::is_regular_file(folder / file.path) ||
                 Sha256::of_file(folder / file.path) != file.sha256)) {
                problems[i] = fs::exists(folder / file.path) ? "has changed" : "is missing";
            }
        } catch (const std::runtime_error&) {
            problems[i] = "cannot be read";
        }
        reporter.advance(file.size);
    });
    for (std::size_t i = 0; i < problems.size(); ++i) {
        if (!problems[i].empty()) {
            return fmt::format("`{}` {}", contents.files[i].path, problems[i]);
        }
    }
    return {};
}

std::optional<DamagedPackage> check_entry(const Store& store, const std::string& name,
                                          StoreCheck& check, Reporter& reporter) {
    DamagedPackage damage{.sha256 = archive_of(name).value()};
    const SharedContents contents = store.read_contents(name);
    if (!contents) {
        damage.problem = "its listing is missing or damaged";
        return damage;
    }
    for (const StoredFile& file : contents->files) {
        check.bytes += file.size;
    }
    damage.file = contents->archive;
    damage.problem = find_changed_file(store.files(name), *contents, reporter);
    if (damage.problem.empty() && !store.load(name)) {
        damage.problem = "the mode of a file has changed";
    }
    return damage.problem.empty() ? std::nullopt : std::optional(damage);
}

} // namespace

CacheUsage store_usage(const Cache& cache) {
    const Store store(cache);
    return measure_entries(store, names_in(store.root()));
}

std::size_t count_stored_packages(const Cache& cache) {
    return static_cast<std::size_t>(
        std::ranges::count_if(names_in(cache.store()), [](const std::string& name) {
            return name.size() == hex_size && archive_of(name);
        }));
}

StoreCheck check_store(const Cache& cache, const std::optional<std::set<Sha256>>& only,
                       Reporter& reporter, CacheChange change) {
    const Store store(cache);
    const Progress progress(reporter, "checking the cache", 0, Reporter::Unit::bytes);
    StoreCheck check;
    for (const std::string& name : names_in(store.root())) {
        const std::optional<Sha256> archive = archive_of(name);
        if (!archive || (only && !only->contains(*archive))) {
            continue;
        }
        check.packages += name.size() == hex_size ? 1 : 0;
        if (std::optional<DamagedPackage> damage = check_entry(store, name, check, reporter)) {
            check.damaged.push_back(std::move(*damage));
            if (change == CacheChange::apply) {
                EntryLock(store, name, reporter).evict();
            }
        }
    }
    return check;
}

CacheUsage prune_store(const Cache& cache, const std::set<Sha256>& keep, Reporter& reporter,
                       CacheChange change) {
    const Store store(cache);
    std::vector<std::string> names = names_in(store.root());
    const std::set<std::string> superseded = superseded_builds(store, names);
    std::erase_if(names, [&](const std::string& name) {
        const std::optional<Sha256> archive = archive_of(name);
        return !archive || (keep.contains(*archive) && !superseded.contains(name)) ||
               !may_remove(store.entry(name));
    });
    const CacheUsage usage = measure_entries(store, names);
    if (change == CacheChange::apply) {
        const Progress progress(reporter, "pruning", names.size(), Reporter::Unit::items);
        parallel_for(names.size(), [&](std::size_t i) {
            EntryLock(store, names[i], reporter).evict();
            reporter.advance(1);
        });
    }
    return usage;
}

CacheUsage clear_store_leftovers(const Cache& cache, Reporter& reporter) {
    const Store store(cache);
    std::map<std::string, std::vector<std::string>> by_entry;
    for (const std::string& name : names_in(store.work())) {
        if (archive_of(name)) {
            by_entry[EntryLock::owner_of(name)].push_back(name);
        }
    }
    CacheUsage usage;
    for (const auto& [entry, names] : by_entry) {
        try {
            std::optional<FileLock> lock =
                FileLock::try_acquire(EntryLock::lock_file(store, entry));
            if (!lock) {
                continue;
            }
            for (const std::string& name : names) {
                if (!name.starts_with(entry + ".lock")) {
                    usage += usage_of(store.work() / name);
                    remove_tree(store.work() / name);
                }
            }
            lock->release_and_remove();
        } catch (const Error& error) {
            // A cache that is read-only, or another user's, still serves installs.
            reporter.detail(error.what());
        }
    }
    return usage;
}

} // namespace lockstep
