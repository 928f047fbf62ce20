#include "project/lock/changed_files.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "project/lock/build_needs.hpp"
#include "resolver/candidates/rules.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <set>

namespace lockstep {
namespace {

constexpr std::size_t most_files_told = 8;

/// A git source's archive follows its commit, and a folder has no hash.
bool is_published_file(const LockedPackage& package) {
    return package.file() != nullptr && package.git() == nullptr;
}

/// Whether both were found under one name in one place, whatever their bytes.
bool share_location(const LockedPackage& a, const LockedPackage& b) {
    return a.kind() == b.kind() && a.source == b.source && a.url == b.url &&
           a.file()->name == b.file()->name &&
           (!a.is_conda() || a.conda()->subdir == b.conda()->subdir);
}

/// An entry of the previous lock, with the settings of its section.
struct EarlierFile {
    const LockedPackage* package = nullptr;
    const TargetSpec* spec = nullptr;
};

class EarlierFiles {
public:
    explicit EarlierFiles(const Lock& lock) {
        for (const LockedTarget& target : lock.targets) {
            for (const LockedPackage* package : with_build_packages(target.packages)) {
                if (is_published_file(*package)) {
                    for (const std::string& name : names_of(*package)) {
                        by_name_[name].push_back({package, &target.spec});
                    }
                }
            }
        }
    }

    /// What the target had in the package's place, else what the others had.
    std::vector<EarlierFile> replaced_by(const LockedPackage& now, const TargetSpec& target) {
        std::vector<EarlierFile> own;
        std::vector<EarlierFile> others;
        for (const std::string& name : names_of(now)) {
            for (const EarlierFile& earlier : by_name_[name]) {
                if (takes_same_place(*earlier.package, now)) {
                    (earlier.spec->name == target.name ? own : others).push_back(earlier);
                }
            }
        }
        return own.empty() ? others : own;
    }

private:
    static std::set<std::string> names_of(const LockedPackage& package) {
        return {package.name.str(),
                (package.project() != nullptr ? *package.project() : package.name).str()};
    }

    std::map<std::string, std::vector<EarlierFile>> by_name_;
};

/// Whether the solve that chose `now` looked at the earlier file's source. A source that the
/// manifest has dropped, moved or put behind another owes nothing.
bool was_consulted(const EarlierFile& earlier, const LockedPackage& now, const TargetSpec& spec) {
    const LockedPackage& old = *earlier.package;
    const auto address_in = [&](const TargetSpec& each) {
        const std::string* address = find_in(each.sources.addresses, old.source.str());
        return address != nullptr ? *address : "";
    };
    if (old.url || now.url || address_in(*earlier.spec) != address_in(spec)) {
        return false;
    }
    if (old.is_conda() && (spec.interpreter != Interpreter::conda ||
                           (old.conda()->subdir != "noarch" &&
                            old.conda()->subdir != to_string(spec.facts.platform)))) {
        return false;
    }
    if (old.source == now.source) {
        return true;
    }
    std::vector<std::string> order = spec.sources.channels;
    if (!old.is_conda()) {
        if (spec.sources.package_index.contains(old.name.str())) {
            return false;
        }
        order = resolver::find_links_sources(spec.sources);
        append_all(order, spec.sources.indexes);
    }
    const auto place_of = [&](const LockedPackage& package) {
        return std::ranges::find_if(
            order, [&](const std::string& source) { return SourceName(source) == package.source; });
    };
    if (old.is_conda() != now.is_conda()) {
        return place_of(old) != order.end() && (old.is_conda() || now.conda()->stands_in);
    }
    return place_of(old) < place_of(now) && place_of(now) != order.end();
}

/// How a source lists a locked file.
struct Listing {
    bool is_listed = false;
    std::optional<Sha256> sha256{};
};

Listing listing_of(const LockedPackage& package, Sources& sources) {
    const std::string& name = package.file()->name;
    if (const LockedConda* build = package.conda()) {
        CondaChannel& channel = sources.channel(package.source);
        // The second may take a large download.
        for (const auto list : {&CondaChannel::records, &CondaChannel::records_in_full}) {
            for (const conda::Record& record : (channel.*list)(build->subdir, package.name)) {
                // A build is listed in one format only, though the channel may have both.
                if (record.build == build->build && record.version.str() == package.version.str()) {
                    return {true, record.filename == name ? record.sha256 : std::nullopt};
                }
            }
        }
        // Only the channel that once had the file would list it as removed.
        return {channel.has_removed(build->subdir, package.name, name)};
    }
    for (const pypi::IndexFile& file : sources.index(package.source).files(package.name)) {
        if (file.filename == name) {
            return {true, file.sha256};
        }
    }
    return {};
}

/// What speaks against putting `now` in the place of `old`, or "".
std::string objection_to_change(const LockedPackage& old, const LockedPackage& now,
                                const Listing& listing) {
    const LockedFile& file = *old.file();
    if (!listing.is_listed) {
        return fmt::format("`{}` does not list the locked `{}`, and {} {} from `{}` would take its "
                           "place",
                           old.source, file.name, now.name, now.version, now.source);
    }
    if (listing.sha256 && listing.sha256 != file.sha256) {
        return fmt::format(
            "`{}` on `{}` has changed since it was locked: its SHA-256 was {} and is now {}",
            file.name, old.source, file.hash().hex(), listing.sha256->hex());
    }
    return "";
}

/// By the name of the package.
using FileObjections = std::map<std::string, std::string>;

void compare_files(const LockedTarget& target, EarlierFiles& earlier_files,
                   const ResolveRequest& asked, Sources& sources, FileObjections& objections) {
    for (const LockedPackage* now : with_build_packages(target.packages)) {
        if (!is_published_file(*now) || asked.upgrades(now->name) ||
            (now->project() != nullptr && asked.upgrades(*now->project()))) {
            continue;
        }
        const std::vector<EarlierFile> replaced = earlier_files.replaced_by(*now, target.spec);
        if (std::ranges::any_of(replaced, [&](const EarlierFile& each) {
                return share_location(*each.package, *now) &&
                       each.package->file()->sha256 == now->file()->sha256;
            })) {
            continue;
        }
        for (const EarlierFile& earlier : replaced) {
            const LockedPackage& old = *earlier.package;
            const bool is_in_place = share_location(old, *now);
            if (asked.upgrades(old.name) ||
                !(is_in_place || was_consulted(earlier, *now, target.spec))) {
                continue;
            }
            const Listing listing =
                is_in_place ? Listing{true, now->file()->sha256} : listing_of(old, sources);
            if (std::string why = objection_to_change(old, *now, listing); !why.empty()) {
                objections.try_emplace(now->name.str(), std::move(why));
            }
        }
    }
}

Error changed_files_error(const FileObjections& objections, const LockOptions& options) {
    std::vector<std::string> names;
    std::vector<std::string> causes;
    for (const auto& [name, why] : objections) {
        names.push_back(name);
        if (causes.size() < most_files_told) {
            causes.push_back(why);
        }
    }
    std::string command = options.upgrade ? "lockstep lock --upgrade" : "lockstep lock";
    command += options.target.empty() ? "" : " --target " + options.target;
    for (const auto& list : {options.upgrade_packages, names}) {
        for (const std::string& name : list) {
            command += " --upgrade-package " + shell_quote(name);
        }
    }
    return {ErrorCode::hash_mismatch,
            fmt::format("the sources do not have what was locked for {}",
                        list_first_in_words(each_in_backticks(names), most_files_told)),
            std::move(causes),
            fmt::format("the publisher may have changed that, or the lock was made with another "
                        "source of the same name, such as a private index\n"
                        "if you trust what is there now, run `{}`",
                        command)};
}

} // namespace

void reject_changed_files(const Lock& lock, const Lock& earlier, const LockOptions& options,
                          const Project& project, const Session& session) {
    const ResolveRequest asked = upgrades_of(options);
    std::optional<EarlierFiles> earlier_files;
    FileObjections objections;
    for (const LockedTarget& target : lock.targets) {
        const LockedTarget* before = earlier.find(target.spec.name);
        if (before != nullptr && before->packages == target.packages) {
            continue;
        }
        if (!earlier_files) {
            earlier_files.emplace(earlier);
        }
        compare_files(target, *earlier_files, asked,
                      session.sources(target.spec, project.directory()), objections);
    }
    if (!objections.empty()) {
        throw changed_files_error(objections, options);
    }
}

} // namespace lockstep
