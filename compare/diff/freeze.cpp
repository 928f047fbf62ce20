#include "compare/diff/freeze.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/specs/requirement_lines.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::diff {
namespace {

void reject_environment_file(const std::vector<std::string_view>& lines, const std::string& file) {
    if (std::ranges::any_of(lines, [](auto line) { return line.starts_with("dependencies:"); })) {
        throw Error(ErrorCode::invalid_input, fmt::format("`{}` is an environment.yml", file),
                    {"it holds requests, and not the files that were chosen for them"},
                    "compare the folder of the environment that was made from it");
    }
}

LockedPackage frozen_url(const std::string& name, const std::string& url) {
    const std::string address = without_credentials(without_fragment(url));
    LockedPackage package{
        .name = PackageName::of_project(name), .source = SourceName("url"), .url = address};
    LockedFile file;
    if (const std::size_t hash = url.find("#sha256="); hash != std::string::npos) {
        file.sha256 = Sha256::parse(url.substr(hash + 8, 64));
    }
    if (const auto wheel = pypi::WheelName::try_parse(Url(address).filename())) {
        file.name = Url(address).filename();
        package.version = wheel->version;
        package.details = LockedWheel{file};
    } else if (const auto version = pypi::sdist_version(Url(address).filename(), name)) {
        package.version = *version;
        package.details = LockedSdist{file};
    } else if (address.starts_with("git+")) {
        package.details = LockedGit{.file = file};
    } else if (file.sha256) {
        package.details = LockedSdist{file};
    } else {
        package.details = LockedFolder{};
    }
    return package;
}

/// pip names an editable project in `#egg=`, or in the comment above it as `(name==version)`.
std::optional<LockedPackage> frozen_editable(std::string_view place, std::string_view comment) {
    if (const std::size_t egg = place.find("#egg="); egg != std::string_view::npos) {
        return frozen_url(pypi::normalize_name(split(place.substr(egg + 5), '&')[0]),
                          std::string(place));
    }
    const std::size_t open = comment.rfind('(');
    const std::size_t equals = comment.rfind("==");
    if (open == std::string_view::npos || equals == std::string_view::npos || equals < open) {
        return std::nullopt;
    }
    LockedPackage package = frozen_url(
        pypi::normalize_name(comment.substr(open + 1, equals - open - 1)), std::string(place));
    package.version = {Ecosystem::pypi, std::string(split(comment.substr(equals + 2), ')')[0])};
    return package;
}

LockedPackage frozen_package(const pypi::Requirement& requirement) {
    if (!requirement.url.empty()) {
        return frozen_url(requirement.name, requirement.url);
    }
    const auto& clauses = requirement.specifiers.clauses();
    if (clauses.size() != 1 || !requirement.specifiers.is_pin()) {
        throw Error(
            ErrorCode::invalid_input,
            fmt::format("`{}` is a request, and not one installed version", requirement.str()));
    }
    const bool is_arbitrary = clauses[0].op == pypi::Specifier::Operator::arbitrary;
    return {.name = PackageName::of_project(requirement.name),
            .version = is_arbitrary ? PackageVersion(Ecosystem::pypi, clauses[0].arbitrary_text)
                                    : clauses[0].version};
}

void add_frozen(Snapshot& side, const interop::PipLine& line, std::string_view comment) {
    if (line.requirement.empty()) {
        for (const interop::PipOption& option : line.options) {
            if (option.name == "--requirement") {
                throw Error(ErrorCode::invalid_input, "it includes another file");
            }
            if (const auto package = option.name == "--editable"
                                         ? frozen_editable(option.value, comment)
                                         : std::nullopt) {
                side.target.packages.push_back(*package);
            } else if (option.name == "--editable") {
                side.has_nameless_folder = true;
            }
        }
        return;
    }
    if (line.requirement.starts_with('.') || line.requirement.starts_with('/')) {
        const std::string place(split_words(line.requirement)[0]);
        if (const auto wheel = pypi::WheelName::try_parse(Url(place).filename())) {
            side.target.packages.push_back(frozen_url(wheel->name, place));
        } else {
            side.has_nameless_folder = true;
        }
        return;
    }
    const auto requirement = pypi::Requirement::parse(line.requirement);
    LockedPackage package = frozen_package(requirement);
    if (!requirement.marker.empty() && side.target.python &&
        !requirement.marker.evaluate(
            marker_environment(side.target.spec.facts, *side.target.python))) {
        return;
    }
    for (const interop::PipOption& option : line.options) {
        if (option.name == "--hash" && to_lower(option.value).starts_with("sha256:")) {
            side.allowed[package.name].insert(Sha256::parse(option.value.substr(7)));
        }
    }
    side.target.packages.push_back(std::move(package));
}

} // namespace

Snapshot parse_freeze(const std::string& text, const std::string& file, const TargetSpec* target) {
    Snapshot side{
        .label = file, .origin = Snapshot::Origin::freeze, .knows_platform = target != nullptr};
    if (target != nullptr) {
        side.target.spec = {.name = target->name, .facts = target->facts, .python = target->python};
        take_python(side, target->python);
        side.notes = {fmt::format("read for {} with Python {}", to_string(target->facts.platform),
                                  target->python)};
    }
    const auto written = split(text, '\n');
    reject_environment_file(written, file);
    for (const interop::RequirementLine& line : interop::requirement_lines(text)) {
        std::string_view comment;
        for (std::size_t above = line.number - 1; above > 0 && comment.empty(); --above) {
            comment = trim(written.at(above - 1));
        }
        try {
            add_frozen(side, interop::PipLine::parse(line.text),
                       comment.starts_with('#') ? comment : "");
        } catch (const Error& error) {
            throw error
                .within(fmt::format("{}:{}: this is no line of `pip freeze`", file, line.number))
                .with_code(ErrorCode::invalid_input)
                .with_hint(readable_sides);
        }
    }
    if (side.has_nameless_folder) {
        side.notes.push_back("left out a folder in `" + file +
                             "`, which does not name its project");
    }
    finish_foreign(side);
    return side;
}

} // namespace lockstep::diff
