#include "fetch/pypi/sdist_metadata.hpp"

#include "base/archive/tar.hpp"
#include "base/archive/zip.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/http/limits.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

/// requires.txt has a requirement on each line, under headings such as `[EXTRA:MARKER]`.
std::string headers_for_egg_requirements(std::string_view text) {
    std::string headers;
    std::vector<std::string> conditions;
    for (const std::string_view raw : split(text, '\n')) {
        const std::string_view line = trim(raw.substr(0, raw.find(" #")));
        if (line.starts_with('[') && line.ends_with(']')) {
            const std::string_view heading = line.substr(1, line.size() - 2);
            const std::size_t colon = std::min(heading.find(':'), heading.size());
            conditions.clear();
            if (colon < heading.size()) {
                conditions.push_back(fmt::format("({})", heading.substr(colon + 1)));
            }
            if (colon > 0) {
                conditions.push_back(fmt::format("extra == '{}'", heading.substr(0, colon)));
                headers += fmt::format("Provides-Extra: {}\n", heading.substr(0, colon));
            }
        } else if (!line.empty() && !line.starts_with('#')) {
            const std::size_t semicolon = std::min(line.find(';'), line.size());
            std::vector<std::string> all = conditions;
            if (semicolon < line.size()) {
                all.push_back(fmt::format("({})", line.substr(semicolon + 1)));
            }
            headers += fmt::format("Requires-Dist: {}{}{}\n", line.substr(0, semicolon),
                                   all.empty() ? "" : " ; ", join(all, " and "));
        }
    }
    return headers;
}

struct SdistMembers {
    std::optional<std::string> pkg_info;
    std::optional<std::string> egg_requirements;
    std::size_t egg_depth = std::string::npos; ///< the shallowest counts, since tests hold others

    /// Where the text of this member belongs, or null. An sdist may hold other projects too.
    std::optional<std::string>* place_of(std::string_view member, const std::string& filename) {
        constexpr std::string_view ending = ".egg-info";
        const auto parts = split(member.substr(member.starts_with("./") ? 2 : 0), '/');
        if (parts.size() == 2 && parts.back() == "PKG-INFO") {
            return &pkg_info;
        }
        if (parts.size() < 3 || parts.back() != "requires.txt") {
            return nullptr;
        }
        const std::string_view folder = parts[parts.size() - 2];
        const auto project = pypi::normalize_name(folder.substr(0, folder.size() - ending.size()));
        if (!folder.ends_with(ending) || !pypi::sdist_version(filename, project) ||
            parts.size() > egg_depth) {
            return nullptr;
        }
        egg_depth = parts.size();
        return &egg_requirements;
    }
};

SdistMembers members_of_sdist(const ByteSource& sdist, const std::string& filename) {
    SdistMembers members;
    if (to_lower(filename).ends_with(".zip")) {
        for (const ZipEntry& entry : read_zip_directory(sdist)) {
            if (auto* place = members.place_of(entry.name, filename)) {
                check_limit(entry.size, limits::metadata, "its metadata");
                std::string& text = place->emplace();
                read_zip_entry(sdist, entry, [&](std::string_view piece) { text += piece; });
            }
        }
        return members;
    }
    TarReader reader(sdist, 0, sdist.size());
    while (const auto entry = reader.next()) {
        if (auto* place = members.place_of(entry->name, filename)) {
            check_limit(entry->size, limits::metadata, "its metadata");
            *place = read_all(reader);
        }
    }
    return members;
}

} // namespace

std::string read_sdist_metadata(const ByteSource& sdist, const std::string& filename) {
    const SdistMembers members = members_of_sdist(sdist, filename);
    if (!members.pkg_info) {
        throw Error(ErrorCode::invalid_source, "the sdist has no `PKG-INFO`");
    }
    const std::string& text = *members.pkg_info;
    const std::string headers = text.substr(0, std::min(text.find("\n\n"), text.find("\r\n\r\n")));
    // An old description may run on in lines that end the headers, so the new ones come first.
    const bool has_requirements = headers.find("\nRequires-Dist:") != std::string::npos;
    if (!has_requirements && !members.egg_requirements) {
        throw Error(ErrorCode::invalid_source, "the sdist does not list its requirements");
    }
    return headers_for_egg_requirements(has_requirements ? ""
                                                         : members.egg_requirements.value_or("")) +
           headers + '\n';
}

} // namespace lockstep::fetch
