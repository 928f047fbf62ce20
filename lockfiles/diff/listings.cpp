#include "lockfiles/diff/listings.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/diff/installed.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::diff {
namespace {

constexpr const char* readable =
    "`diff` reads lockstep's locks, environments, `pip freeze` and `pip install --report`";

/// The part of an address that stays the same from file to file.
std::string host_of(const std::string& url) {
    const auto parts = split(url, '/');
    return parts.size() > 2 && !parts[2].empty() ? std::string(parts[2]) : "file";
}

LockedPackage reported_package(const Json& item) {
    const Json& metadata = item.at("metadata");
    LockedPackage package{.name = pypi::normalize_name(metadata.at("name").as_string()),
                          .version = metadata.at("version").as_string(),
                          .extras = texts_in(item["requested_extras"]),
                          .requirements = texts_in(metadata["requires_dist"]),
                          .requires_python = text_in(metadata["requires_python"])};
    take_direct_url(package, item["download_info"]);
    if (item["is_direct"] != Json(true) && !package.url.empty()) {
        package.source = host_of(package.url);
        package.url.clear();
    }
    return package;
}

Snapshot parse_report(const Json& report) {
    if (const std::string version = text_in(report["version"]); version != "1" && version != "0") {
        throw Error(ErrorCode::invalid_input, "it is not version 1 of pip's report", {}, readable);
    }
    Snapshot side{.origin = Snapshot::Origin::report, .knows_platform = false};
    const Json& environment = report["environment"];
    take_python(side, text_in(environment["python_full_version"]));
    take_platform(side, text_in(environment["sys_platform"]) + " " +
                            to_lower(text_in(environment["platform_machine"])));
    for (const Json& item : report.at("install").as_array()) {
        side.target.packages.push_back(reported_package(item));
        if (item["requested"] == Json(true)) {
            const LockedPackage& package = side.target.packages.back();
            side.target.spec.pypi.push_back({.name = package.name, .extras = package.extras});
        }
    }
    finish_foreign(side);
    return side;
}

LockedPackage frozen_url(const std::string& name, const std::string& url) {
    const std::string address = without_credentials(url.substr(0, url.find('#')));
    LockedPackage package{.name = name, .source = "url", .url = address};
    if (const auto wheel = pypi::WheelName::try_parse(url_filename(address))) {
        package.file = url_filename(address);
        package.version = wheel->version.str();
    } else if (const auto version = pypi::sdist_version(url_filename(address), name)) {
        package.kind = PackageKind::sdist;
        package.version = version->str();
    } else {
        package.kind = address.starts_with("git+") ? PackageKind::git : PackageKind::path;
    }
    if (const std::size_t hash = url.find("#sha256="); hash != std::string::npos) {
        package.sha256 = Sha256::parse(url.substr(hash + 8, 64));
    }
    return package;
}

/// pip names an editable project in `#egg=`, or in the comment above it as `(name==version)`.
LockedPackage frozen_editable(std::string_view place, std::string_view comment) {
    if (const std::size_t egg = place.find("#egg="); egg != std::string_view::npos) {
        return frozen_url(pypi::normalize_name(split(place.substr(egg + 5), '&')[0]),
                          std::string(place));
    }
    const std::size_t open = comment.rfind('(');
    const std::size_t equals = comment.rfind("==");
    if (open == std::string_view::npos || equals == std::string_view::npos || equals < open) {
        throw Error(ErrorCode::invalid_input, "the editable project has no name");
    }
    LockedPackage package = frozen_url(
        pypi::normalize_name(comment.substr(open + 1, equals - open - 1)), std::string(place));
    package.version = split(comment.substr(equals + 2), ')')[0];
    return package;
}

LockedPackage frozen_package(std::string_view line, std::string_view comment) {
    if (line.starts_with("-e ")) {
        return frozen_editable(trim(line.substr(3)), comment);
    }
    const auto requirement = pypi::Requirement::parse(line);
    if (!requirement.url.empty()) {
        return frozen_url(requirement.name, requirement.url);
    }
    const auto& clauses = requirement.specifiers.clauses();
    if (clauses.size() != 1 || !requirement.specifiers.is_pin() || !requirement.marker.empty()) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` is a request, and not one installed version", line));
    }
    const bool is_arbitrary = clauses[0].op == pypi::Specifier::Operator::arbitrary;
    return {.name = requirement.name,
            .version = is_arbitrary ? clauses[0].arbitrary_text : clauses[0].version.str()};
}

Snapshot parse_freeze(const std::string& text, const std::string& file) {
    Snapshot side{.origin = Snapshot::Origin::listing, .knows_platform = false};
    std::string_view comment;
    std::size_t number = 0;
    for (std::string_view line : split(text, '\n')) {
        ++number;
        line = trim(line);
        if (line.starts_with('#')) {
            comment = line;
            continue;
        }
        line = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
        if (line.empty() || line.starts_with("--") || line.starts_with("-i ") ||
            line.starts_with("-f ")) {
            continue;
        }
        try {
            side.target.packages.push_back(frozen_package(line, comment));
        } catch (const Error& error) {
            throw error.within(fmt::format("{}:{}: this is no line of `pip freeze`", file, number))
                .with_code(ErrorCode::invalid_input)
                .with_hint(readable);
        }
    }
    finish_foreign(side);
    return side;
}

/// A lock starts with its version, after any comments or the marks of a merge.
bool is_lock(const std::string& text) {
    const auto lines = split(text, '\n');
    return std::any_of(lines.begin(), lines.end(), [](std::string_view line) {
        const std::string packed = replace_all(line, " ", "");
        return packed.starts_with("version=") && !packed.starts_with("version==");
    });
}

/// uv, Poetry and PEP 751 list packages at the top level, and lockstep under a target.
bool is_other_tools_lock(const std::string& text) {
    return text.find("\n[[package]]") != std::string::npos ||
           text.find("\n[[packages]]") != std::string::npos;
}

} // namespace

std::vector<Snapshot> parse_snapshots(std::string_view bytes, const std::string& file) {
    const std::string text = decode_text(bytes);
    std::vector<Snapshot> sides;
    if (trim(text).starts_with('{')) {
        try {
            sides.push_back(parse_report(Json::parse(text)));
        } catch (const Error& error) {
            throw error.within("cannot read `" + file + "` as a report of pip");
        }
    } else if (is_other_tools_lock(text)) {
        throw Error(ErrorCode::unsupported, fmt::format("`{}` is another tool's lock", file),
                    {readable}, "install it with that tool, and compare the environment's folder");
    } else if (is_lock(text)) {
        for (LockedTarget& target : parse_lock(bytes, file).targets) {
            sides.push_back({.target = std::move(target)});
        }
    } else {
        sides.push_back(parse_freeze(text, file));
    }
    for (Snapshot& side : sides) {
        side.label = file;
    }
    return sides;
}

} // namespace lockstep::diff
