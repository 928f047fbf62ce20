#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/cuda_need.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/locks/readers.hpp"

#include <algorithm>

namespace lockstep::interop::locks {
namespace {

/// The member that names a package, in its definition and wherever an environment lists it.
const TomlValue& pixi_identity(const TomlValue& item) {
    for (const TomlValue& value : item.as_table()) {
        if (value.has_key("conda") || value.has_key("pypi") || value.has_key("conda-source")) {
            value.as_text();
            return value;
        }
    }
    throw item.error("a package needs `conda`, `conda_source` or `pypi`");
}

/// Version 7 writes `NAME[DIGEST] @ LOCATION`, and version 6 the location alone.
LockEntry pixi_recipe(const TomlValue& package, const TomlValue& identity) {
    const bool is_named = identity.has_key("conda-source");
    const std::string& text = identity.text;
    return {.kind = LockEntry::Kind::unusable,
            .name = to_lower(is_named ? text.substr(0, text.find_first_of("[ @"))
                                      : required(package, "name").as_text()),
            .version = text_at(package, "version"),
            .location = without_logins(is_named ? trim(text.substr(text.find('@') + 1)) : text),
            .is_recipe = true,
            .objection = "pixi builds it as a conda package, which lockstep does not do",
            .conda = {.build = text_at(package, "build")}};
}

LockEntry pixi_conda(const TomlValue& package, const TomlValue& identity) {
    const bool is_built = identity.has_key("conda") && is_conda_file(identity.text);
    LockEntry entry = is_built ? identity.parsed(conda_entry) : pixi_recipe(package, identity);
    if (const std::string subdir = text_at(package, "subdir"); !subdir.empty()) {
        entry.conda.subdir = to_lower(subdir);
    }
    entry.conda.depends = spelt_as<conda::MatchSpec>(texts_at(package, "depends"));
    entry.conda.constrains = spelt_as<conda::MatchSpec>(texts_at(package, "constrains"));
    // pixi leaves out a build number that the build string ends with.
    const std::string number = text_at(package, "build-number");
    const std::size_t digits = entry.conda.build.find_last_not_of("0123456789") + 1;
    entry.conda.build_number =
        parse_unsigned(number.empty() ? entry.conda.build.substr(digits) : number).value_or(0);
    if (is_built) {
        PackageFile& file = entry.files[0];
        take_hashes(file, package);
        file.size = parse_unsigned(text_at(package, "size")).value_or(0);
        if (const auto time = parse_unsigned(text_at(package, "timestamp")).value_or(0); time > 0) {
            constexpr std::uint64_t last_second = 253'402'300'799;
            file.upload_time = Timestamp{static_cast<std::int64_t>(
                time > last_second ? std::min(time / 1000, last_second) : time)};
        }
    }
    return entry;
}

bool is_python_archive(const std::string& name) {
    return name.ends_with(".whl") || name.ends_with(".zip") || name.ends_with(".tgz") ||
           name.find(".tar") != std::string::npos;
}

LockEntry pixi_pypi(const TomlValue& package, std::string_view location) {
    LockEntry entry{.name = project_name(required(package, "name")),
                    .version = version_at(package, "version"),
                    .source = without_logins(text_at(package, "index")),
                    .requires_python = python_range_at(package, "requires-python"),
                    .requirements = texts_at(package, "requires-dist")};
    const bool is_direct = location.starts_with("direct+");
    location.remove_prefix(is_direct ? 7 : 0);
    PackageFile file = file_at(location);
    if (location.starts_with("git+")) {
        take_git(entry, location);
    } else if (is_direct || is_python_archive(file.name)) {
        if (is_direct || (!is_url(location) && entry.source.empty())) {
            entry.kind = LockEntry::Kind::archive;
            entry.location = file.url;
        } else {
            required(package, "version");
        }
        if (const std::size_t at = location.find("subdirectory="); at != std::string::npos) {
            entry.subdirectory = percent_decode(split(location.substr(at + 13), '&')[0]);
        }
        take_hashes(file, package);
        entry.files = {std::move(file)};
    } else {
        entry.kind = LockEntry::Kind::folder;
        entry.location = file.url;
        entry.editable = to_lower(text_at(package, "editable")) == "true";
    }
    return entry;
}

/// A file's index, which version 6 leaves to be guessed from those of the environment.
std::string pixi_index(const PackageFile& file, const std::vector<std::string>& indexes) {
    if (std::string name = index_serving(file.url); !name.empty()) {
        return name;
    }
    const auto server = [](const std::string& url) {
        return url.substr(0, UrlParts::of(url).path_start());
    };
    std::vector<std::string> likely = indexes;
    std::erase_if(likely, [&](const auto& index) { return server(index) != server(file.url); });
    return likely.size() == 1 ? likely[0] : "";
}

class PixiReader {
public:
    PixiReader(const TomlValue& root, ForeignLock& lock) : root_(root), lock_(lock) {}

    void read(bool has_platforms) {
        for (const TomlValue& platform : items_at(root_, "platforms")) {
            read_platform(platform);
        }
        for (const TomlValue& package : items_at(root_, "packages")) {
            const TomlValue& identity = pixi_identity(package);
            by_identity_[identity.text].push_back(lock_.entries.size());
            lock_.entries.push_back(identity.has_key("pypi") ? pixi_pypi(package, identity.text)
                                                             : pixi_conda(package, identity));
            lock_.entries.back().line = package.begin.line;
        }
        for (const TomlValue& environment : member(root_, "environments").as_table()) {
            lock_.environments.push_back(environment.key);
            for (const TomlValue& list : member(environment, "packages").as_table()) {
                read_solve(has_platforms ? defined_platform(list) : plain_platform(list),
                           environment, list);
            }
        }
    }

private:
    static std::string checked_subdir(const std::string& name, const TomlValue& where) {
        if (!is_subdir(to_lower(name))) {
            throw where.error("`" + name + "` is not a conda platform", {},
                              "a platform is one such as `linux-64` or `osx-arm64`");
        }
        return to_lower(name);
    }

    void read_platform(const TomlValue& platform) {
        const TomlValue& name = required(platform, "name");
        const std::string& text = name.as_text();
        if (leading_word(text, "-_") != text) {
            throw name.error("`" + text + "` cannot be the name of a platform",
                             {"a name has only letters, digits, `-` and `_`"});
        }
        const TomlValue& subdir =
            text_at(platform, "subdir").empty() ? name : member(platform, "subdir");
        PlatformSolve solve{.name = text, .subdir = checked_subdir(subdir.text, subdir)};
        for (const std::string& fact : texts_at(platform, "virtual-packages")) {
            if (fact == "__cuda" || fact.starts_with("__cuda=")) {
                solve.cuda = cuda_of_version(fact.substr(fact.find('=') + 1)).value_or(usual_cuda);
            }
        }
        if (!platforms_.emplace(to_lower(text), std::move(solve)).second) {
            throw name.error("the platform `" + text + "` is defined twice");
        }
    }

    PlatformSolve defined_platform(const TomlValue& list) const {
        const auto found = platforms_.find(to_lower(list.key));
        if (found == platforms_.end()) {
            throw list.error("the platform `" + list.key + "` is not defined under `platforms`");
        }
        return found->second;
    }

    static PlatformSolve plain_platform(const TomlValue& list) {
        return {.name = to_lower(list.key), .subdir = checked_subdir(list.key, list)};
    }

    /// In version 6, further members tell apart the packages that one location gives.
    std::size_t entry_of(const TomlValue& item) const {
        const TomlValue& identity = pixi_identity(item);
        const auto found = by_identity_.find(identity.text);
        if (found != by_identity_.end()) {
            for (const std::size_t place : found->second) {
                const LockEntry& entry = lock_.entries[place];
                const auto fits = [&](const char* key, const std::string& own) {
                    return item.find(key) == nullptr ||
                           to_lower(text_at(item, key)) == to_lower(own);
                };
                const TomlValue* variants = item.find("variants");
                if (fits("name", entry.name) && fits("version", entry.version) &&
                    fits("build", entry.conda.build) && fits("subdir", entry.conda.subdir) &&
                    identity.has_key("pypi") != entry.is_conda() &&
                    (variants == nullptr ||
                     *variants == member(items_at(root_, "packages")[place], "variants"))) {
                    return place;
                }
            }
        }
        throw item.error("`" + identity.text + "` is not defined under `packages`", {},
                         "the file may have been cut or edited; `pixi lock` writes it again");
    }

    void read_solve(PlatformSolve solve, const TomlValue& environment, const TomlValue& list) {
        solve.environment = environment.key;
        solve.line = list.begin.line;
        for (const TomlValue& channel : items_at(environment, "channels")) {
            solve.channels.push_back(without_logins(required(channel, "url").as_text()));
        }
        solve.indexes = transformed(texts_at(environment, "indexes"), without_logins);
        solve.exclude_newer = time_at(member(environment, "options"), "exclude-newer");
        for (const TomlValue& item : items_at(member(environment, "packages"), list.key)) {
            solve.entries.push_back(entry_of(item));
            LockEntry& entry = lock_.entries[solve.entries.back()];
            if (entry.kind == LockEntry::Kind::indexed && entry.source.empty()) {
                entry.source = pixi_index(entry.files[0], solve.indexes);
            }
        }
        lock_.solves.push_back(std::move(solve));
    }

    const TomlValue& root_;
    ForeignLock& lock_;
    std::map<std::string, PlatformSolve> platforms_;
    std::map<std::string, std::vector<std::size_t>> by_identity_;
};

} // namespace

void read_pixi(const TomlValue& root, ForeignLock& lock) {
    const TomlValue& version = required(root, "version");
    if (version.as_count() < 6) {
        throw unknown_version(version, lock, "versions 6 and 7", "run a newer `pixi lock`");
    }
    if (version.as_count() > 7) {
        throw unknown_version(version, lock, "versions 6 and 7");
    }
    PixiReader(root, lock).read(version.as_count() == 7);
}

} // namespace lockstep::interop::locks
