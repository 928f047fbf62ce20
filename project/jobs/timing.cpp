#include "project/jobs/timing.hpp"

#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/speed/measuring.hpp"
#include "project/environment/programs.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

Error mixed_reports(const std::vector<std::string>& timed, const std::vector<std::string>& others) {
    const auto command = [](const std::vector<std::string>& files) {
        return fmt::format("`lockstep bench compare {}`",
                           join(transformed(files, shell_quote), " "));
    };
    return {ErrorCode::usage,
            "reports of `bench speed` and of `bench` cannot be compared with each other",
            {fmt::format("`{}` holds times by threads, and `{}` holds what torch computed",
                         timed[0], others[0])},
            fmt::format("run {}{}", command(timed),
                        others.size() > 1 ? " and " + command(others) : "")};
}

} // namespace

void check_speed_options(const Measuring& measuring, const std::vector<std::string>& threads) {
    speed::parse_threads(threads);
    if (!measuring.script) {
        speed::chosen_workloads(only_patterns(measuring.only));
        if (!measuring.arguments.empty()) {
            throw Error(ErrorCode::usage,
                        fmt::format("`bench speed` did not expect `{}`", measuring.arguments[0]),
                        {}, "write `--threads 1,2,4` with commas, or `--script FILE -- ARG...`");
        }
        return;
    }
    if (!measuring.only.empty()) {
        throw Error(ErrorCode::usage, "`--only` does not go with `--script`",
                    {"a script is timed as a whole"}, "leave `--only` out");
    }
    read_text_file(*measuring.script);
}

SpeedOutcome time_environment(const SpeedRequest& request, const Session& session) {
    check_speed_options(request.measuring, request.threads);
    const bench::BenchOptions options = bench_options(request);
    const bool writes = request.needs_file || !request.out.empty();
    if (writes) {
        check_writable(request.out.empty() ? "speed-HOST.json" : request.out);
    }
    check_launcher_and_image(request.measuring, request.choice);
    if (session.dry_run) {
        return {.place = planned_place(request.choice, session)};
    }
    const auto [environment, variables] =
        enter_environment(request.choice, session, {request.out, options.script});
    speed::Report report = speed::measure(subject_of(environment, variables), options,
                                          speed::parse_threads(request.threads), session.reporter);
    const std::string file = writes && request.out.empty()
                                 ? default_report_file("speed", report.label, report.fact("host"))
                                 : request.out;
    if (writes) {
        write_file_atomically(file, report_json(report).dump() + '\n');
    }
    return {std::move(report), file};
}

std::optional<speed::Comparison> compare_speed_files(const std::vector<ReportFile>& files,
                                                     const std::vector<std::string>& only) {
    std::vector<speed::NamedReport> reports;
    std::vector<const ReportFile*> others;
    for (const ReportFile& given : files) {
        const auto& [file, text] = given;
        if (!speed::is_report(text)) {
            others.push_back(&given);
            continue;
        }
        speed::Report report = speed::parse_report(text, file);
        if (const auto* same = first_where(
                reports, [&report](const auto& each) { return each.report.id == report.id; })) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` and `{}` are the same report", same->name, file), {},
                        "name each report once");
        }
        reports.push_back({file, std::move(report)});
    }
    if (reports.empty()) {
        return std::nullopt;
    }
    const std::vector<std::string> timed = transformed(reports, &speed::NamedReport::name);
    if (!others.empty()) {
        throw mixed_reports(timed, transformed(others, [](const ReportFile* other) {
                                bench::parse_report(other->text, other->name);
                                return other->name;
                            }));
    }
    const auto label_of = [](const speed::NamedReport& each) {
        return each.report.label.empty() ? each.report.fact("host") : each.report.label;
    };
    const std::vector<std::string> names =
        bench::distinct_names(transformed(reports, label_of), timed);
    for (std::size_t i = 0; i < reports.size(); ++i) {
        reports[i].name = names[i];
    }
    return speed::compare(std::move(reports), only_patterns(only));
}

} // namespace lockstep
