#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/pack_delivery.hpp"
#include "project/sync_repair.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr std::size_t problems_shown = 40;

constexpr const char* verify_details =
    R"(Hashes every installed file, names those that are changed, missing or extra, and prints a digest of
the environment. Equal digests mean equal files, wherever they are installed. Exits with 1 if
anything is damaged.

Examples:
  lockstep verify
  lockstep verify --repair                 mend the environment and the cache
  lockstep verify --prefix $SCRATCH/env    needs no project)";

const char* word_for(TreeProblem::Kind kind) {
    constexpr std::array words{"changed", "missing", "extra", "edited"};
    return words.at(static_cast<std::size_t>(kind));
}

Json to_json(const std::vector<TreeProblem>& problems) {
    Json::Array list;
    for (const TreeProblem& problem : problems) {
        list.emplace_back(
            Json::Object{{"path", problem.path},
                         {"problem", word_for(problem.kind)},
                         {"package", problem.package.empty() ? Json() : Json(problem.package)}});
    }
    return list;
}

void print_problems(Invocation& invocation, const std::vector<TreeProblem>& problems) {
    const std::size_t shown =
        invocation.has("--verbose") ? problems.size() : std::min(problems.size(), problems_shown);
    for (std::size_t i = 0; i < shown; ++i) {
        const TreeProblem& problem = problems[i];
        invocation.console().print(
            fmt::format("{:8} {}{}", word_for(problem.kind), problem.path,
                        problem.package.empty() ? "" : " (" + problem.package + ")"),
            Console::Style::red);
    }
    if (shown < problems.size()) {
        invocation.console().print(
            fmt::format("and {} more; `-v` lists them all", problems.size() - shown));
    }
}

Prefix prefix_to_verify(Invocation& invocation) {
    Prefix prefix = installed_prefix(invocation);
    const auto project = Project::try_find(fs::current_path());
    if (project && !invocation.has("--prefix") && lags_behind(*project, prefix)) {
        invocation.console().warning("the lock has changed since this environment was installed; "
                                     "checking it against the old one",
                                     "`lockstep sync` installs the new one");
    }
    return prefix;
}

void repair(Invocation& invocation, const Prefix& prefix,
            const std::vector<TreeProblem>& problems) {
    std::optional<PackDelivery> pack;
    if (invocation.has("--from")) {
        pack.emplace(invocation);
    }
    const RepairOutcome outcome =
        repair_environment(prefix, problems, invocation, pack ? &*pack : nullptr);
    Console& console = invocation.console();
    console.end();
    if (!outcome.evicted.empty()) {
        console.status(fmt::format("Removed {} from the cache",
                                   count_of(outcome.evicted.size(), "damaged package")));
    }
    if (!problems.empty()) {
        console.status(fmt::format("Repaired {}", count_of(problems.size(), "file")));
    }
    for (const fs::path& other : outcome.also_damaged) {
        console.warning(fmt::format("`{}` shares a damaged file", other.string()),
                        fmt::format("mend it with `lockstep verify --repair --prefix {}`",
                                    shell_quote(other.string())));
    }
}

bool is_edit(const TreeProblem& problem) {
    return problem.kind == TreeProblem::Kind::edited;
}

void report_verdict(Invocation& invocation, const Prefix& prefix, const TreeReport& report) {
    Console& console = invocation.console();
    const std::string place = shown_path(prefix.path());
    const std::vector<std::string> edited(report.edited.begin(), report.edited.end());
    const std::string undo =
        command_for_same_environment(invocation, "edit --undo " + join(edited, " "));
    if (!edited.empty()) {
        console.note(fmt::format("open for editing: {}", list_in_words(edited)));
    }
    if (report.problems.empty()) {
        console.status(fmt::format("Verified {} at `{}` in {}", count_of(report.files, "file"),
                                   place, console.elapsed()));
        return;
    }
    if (std::ranges::all_of(report.problems, is_edit)) {
        console.error(Error(ErrorCode::hash_mismatch,
                            fmt::format("`{}` differs from its lock in {}", place,
                                        count_of(report.problems.size(), "edited file")),
                            {}, fmt::format("`{}` restores the locked files", undo)));
        return;
    }
    const std::string again = command_for_same_environment(invocation, "verify --repair");
    const bool repaired = invocation.has("--repair") && !invocation.dry_run;
    console.error(Error(
        ErrorCode::hash_mismatch,
        fmt::format("`{}` is damaged in {}", place, count_of(report.problems.size(), "place")), {},
        repaired ? "something is changing it, or the disk is failing"
                 : fmt::format("mend it with `{}`", again)));
}

int verify(Invocation& invocation) {
    Console& console = invocation.console();
    if (invocation.has("--from") && !invocation.has("--repair")) {
        throw Error(ErrorCode::usage, "`--from` needs `--repair`", {},
                    "to check a pack, run `lockstep sync --dry-run --from FILE`");
    }
    const Prefix prefix = prefix_to_verify(invocation);
    TreeReport report = verify_environment(prefix, console);
    console.end();
    if (!invocation.json()) {
        print_problems(invocation, report.problems);
    }
    std::vector<TreeProblem> repaired;
    if (invocation.has("--repair") && !invocation.dry_run) {
        repaired = report.problems;
        std::erase_if(repaired, is_edit);
        repair(invocation, prefix, repaired);
        if (!repaired.empty()) {
            report = verify_environment(prefix, console);
        }
    }
    const bool has_digest = report.digest != Sha256();
    if (invocation.json()) {
        console.print_json(Json::Object{
            {"digest", has_digest ? Json(report.digest.hex()) : Json()},
            {"prefix", prefix.path().string()},
            {"files", report.files},
            {"problems", to_json(report.problems)},
            {"edited", std::vector<std::string>(report.edited.begin(), report.edited.end())},
            {"repaired", to_json(repaired)}});
    } else if (has_digest) {
        console.print(fmt::format("{:8} {}", "digest", report.digest.hex()));
    }
    report_verdict(invocation, prefix, report);
    return report.problems.empty() ? exit_done : exit_no;
}

} // namespace

Command verify_command() {
    return {
        .name = "verify",
        .summary = "Check every installed file",
        .details = verify_details,
        .options = {{"--prefix", "the environment to check, instead of .lockstep/TARGET",
                     Option::Takes::one, "DIR"},
                    {"--repair", "reinstall what is damaged, in the environment and in the cache"},
                    {"--from", "with --repair, take the packages from this pack",
                     Option::Takes::one, "FILE"}},
        .run = verify};
}

} // namespace lockstep::cli
