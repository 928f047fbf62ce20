#include "cli/render/alignment.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

/// Statements about packages, gathered under their causes.
class CausedNotes {
public:
    void add(const std::string& name, bool is_major, const std::string& statement,
             const std::string& cause) {
        if (!is_major) {
            add_once(minor_names_, name);
            details_.push_back(fmt::format("{}, because {}", statement, cause));
        } else if (auto* known =
                       first_where(notes_, [&](auto& each) { return each.first == cause; })) {
            known->second.push_back(statement);
        } else {
            notes_.push_back({cause, {statement}});
        }
    }

    /// A conda environment has many libraries, which only `-v` lists with their causes.
    void print(Console& console, std::string_view minor_heading) const {
        for (const auto& [cause, statements] : notes_) {
            console.note(statements.size() == 1
                             ? fmt::format("{}, because {}", statements[0], cause)
                             : fmt::format("because {}:\n  {}", cause, join(statements, "\n  ")));
        }
        if (!minor_names_.empty()) {
            console.note(
                fmt::format("{}: {}; `-v` says why", minor_heading, list_in_words(minor_names_)));
        }
        for (const std::string& detail : details_) {
            console.detail(detail);
        }
    }

private:
    std::vector<std::pair<std::string, std::vector<std::string>>> notes_;
    std::vector<std::string> minor_names_;
    std::vector<std::string> details_;
};

/// "1.0 on `a`; 2.0 on `b` and `c`".
std::string versions_by_target(const VersionDifference& difference) {
    std::map<std::string, std::vector<std::string>> targets;
    for (const auto& [target, version] : difference.versions) {
        targets[version].push_back(target);
    }
    return join(transformed(targets,
                            [](const auto& each) {
                                return fmt::format("{} on {}", each.first,
                                                   list_in_words(each_in_backticks(each.second)));
                            }),
                "; ");
}

} // namespace

void print_alignment(Console& console, const AlignmentReport& report, Differences shown) {
    CausedNotes held;
    for (const HeldBackVersion& each : report.held_back) {
        held.add(each.name, each.is_major,
                 fmt::format("{} is held back from {} to {} on {}", each.name, each.alone,
                             each.version, list_in_words(each_in_backticks(each.targets))),
                 each.cause);
    }
    held.print(console, "conda libraries that are held back to match other targets");
    if (std::ranges::any_of(report.held_back, &HeldBackVersion::is_major)) {
        console.note("a target with `align = false` holds no other back, and follows none");
    }
    CausedNotes differing;
    for (const VersionDifference& each : report.differences) {
        if (each.is_new || shown == Differences::all) {
            differing.add(each.name, each.is_major,
                          fmt::format("{} differs ({})", each.name, versions_by_target(each)),
                          each.cause);
        }
    }
    differing.print(console, "conda libraries that differ between targets");
}

Json differences_as_json(const AlignmentReport& report) {
    return transformed(report.differences, [](const VersionDifference& each) -> Json {
        return Json::Object{{"name", each.name},
                            {"versions", Json::Object(each.versions.begin(), each.versions.end())},
                            {"cause", each.cause}};
    });
}

Json held_back_as_json(const AlignmentReport& report) {
    return transformed(report.held_back, [](const HeldBackVersion& each) -> Json {
        return Json::Object{{"name", each.name},
                            {"version", each.version},
                            {"alone", each.alone},
                            {"targets", each.targets},
                            {"by", each.by.empty() ? Json() : Json(each.by)},
                            {"cause", each.cause}};
    });
}

} // namespace lockstep::cli
